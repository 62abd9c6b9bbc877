/** One JobSet, and all that can be done with it. */
import type { Client } from '@temporalio/client';
import { AWAITING_KUEUE } from '../model/api/kueue.js';
import { workflowId } from '../model/api/names.js';
import type { Attempt, JobSetReport } from '../model/api/report.js';
import type { Cascade, ClaimFate, Target } from '../model/api/requests.js';
import type { JobSet } from '../model/api/types.js';
import { standingOf } from '../model/api/words.js';
import { filterFields } from '../model/json.js';
import { spentUntil } from '../model/state/time-spent.js';
import { unlessMissing } from '../temporal/inspect.js';
import { restartSignal } from '../workflows/messages.js';
import { type Abortable, within } from './abort.js';
import { invalid, JobSetNotAllowedError, JobSetNotFoundError, JobSetTimeoutError, titleOf } from './errors.js';
import { GOALS, type Predicate, type WaitGoal } from './goals.js';
import { tellOfHolds } from './holds.js';
import { keptLogs, keptLogsOfDeleted } from './kept-logs.js';
import { changesSince, type Snapshot, snapshot } from './listing.js';
import type { LogLine, LogOptions } from './logs.js';
import { hasEnded, Observer, type Sighting, type Subject } from './observer.js';
import { request } from './request.js';
import { Outage, type Temporal } from './temporal.js';
import { errorOf } from './worker-request.js';
import type { Requests } from '../model/api/requests.js';
import { withSteps } from '../model/training/goodput.js';
import { seriesOn } from '../model/training/series.js';

const LAST_LOOK_MS = 1000;

export interface WaitOptions extends Abortable {
  /** After this long the call throws `JobSetTimeoutError`. The JobSet is left as it is. */
  timeoutMs?: number;
}

export interface GoalOptions extends WaitOptions {
  /** Called within about 10 s of each hold, since a held JobSet goes on only when somebody acts. */
  onHold?: (report: JobSetReport) => void;
}

export interface DeleteOptions extends WaitOptions {
  /** As in kubectl; `background` by default. */
  cascade?: Cascade;
  /** Resolve only once the object is gone. */
  wait?: boolean;
}

/**
 * A handle from `apply` keeps to the JobSet that was applied. With one from `handle`, each call goes to the JobSet
 * that has the name when the call begins.
 */
export class JobSetHandle {
  readonly namespace: string;
  readonly name: string;
  readonly uid?: string;
  readonly workflowId: string;
  readonly #temporal: Temporal;
  readonly #subject: Subject;

  constructor(temporal: Temporal, subject: Subject) {
    ({ namespace: this.namespace, name: this.name, uid: this.uid } = subject);
    this.workflowId = workflowId(temporal.taskQueue, this.namespace, this.name);
    this.#temporal = temporal;
    this.#subject = subject;
  }

  /** The object in the cluster, with its status. */
  async get({ signal }: Abortable = {}): Promise<JobSet> {
    return (await request(this.#temporal, 'get', this.#target, signal)).jobSet;
  }

  /** Its state, its Jobs, its attempts and what it is waiting for. */
  async status({ signal }: Abortable = {}): Promise<JobSetReport> {
    const { report } = await this.#observer(signal).look();
    // Kueue's reason is on its Workload, which no workflow follows.
    const isQueued = report.waitingFor === AWAITING_KUEUE;
    // The workflow hears of steps once an hour, and the object has the latest.
    const trains = report.progress && !hasEnded(report);
    const found = isQueued || trains ? await this.#liveObject(report, signal) : undefined;
    const { waitingFor = report.waitingFor } = isQueued && found ? found.report : report;
    const current = {
      ...report,
      ...(waitingFor && { waitingFor }),
      ...(report.time && { time: spentUntil(report.time, Date.now()) }),
    };
    const series = found && seriesOn(found.jobSet);
    return (series?.at ?? 0) >= Date.parse(report.progress?.at ?? '') ? withSteps(current, series) : current;
  }

  /** The workflow's answer stands without it, as when the cluster is down. */
  #liveObject({ uid }: JobSetReport, signal?: AbortSignal): Promise<Requests['get']['output'] | undefined> {
    return request(this.#temporal, 'get', { ...this.#target, uid }, signal).catch((error: unknown) => {
      if (error instanceof Outage || error instanceof JobSetNotFoundError) return undefined;
      throw error;
    });
  }

  /** The latest attempts, oldest first, each with the cause of its failure. They outlast the JobSet. */
  async history(options?: Abortable): Promise<Attempt[]> {
    return (await this.status(options).catch((error: unknown) => this.#deleted(error, options))).attempts;
  }

  /** The final reports of the last few JobSets of this name that have ended or were deleted, latest first. */
  pastReports({ signal }: Abortable = {}): Promise<JobSetReport[]> {
    return this.#observer(signal).pastReports();
  }

  /** The final report once it has completed. Throws `JobSetFailedError` or `JobSetDeletedError` if it never will. */
  result(options: GoalOptions = {}): Promise<JobSetReport> {
    return this.wait({ ...options, for: 'Completed' });
  }

  /** Waits for a goal, `Completed` by default, and throws as soon as it can no longer be met. A timeout of 0 looks once. */
  wait(options: GoalOptions & { for: 'Deleted' }): Promise<void>;
  wait(options?: GoalOptions & { for?: WaitGoal | Predicate }): Promise<JobSetReport>;
  async wait(options: GoalOptions & { for?: WaitGoal | Predicate | 'Deleted' } = {}): Promise<JobSetReport | void> {
    const { for: goal = 'Completed', onHold } = options;
    const lookOnce = options.timeoutMs === 0;
    const limits = lookOnce ? { signal: options.signal } : options;
    if (goal === 'Deleted') return this.#within(limits, (signal) => this.#untilGone(this.uid, signal, lookOnce));
    if (typeof goal !== 'function' && !Object.hasOwn(GOALS, goal)) {
      throw invalid(`cannot wait for "${goal}"; the goals are ${Object.keys(GOALS).join(', ')} and Deleted`);
    }
    const { met, endOnly } = typeof goal === 'function' ? { met: goal, endOnly: false } : GOALS[goal];
    const done = ({ report, final }: Sighting): boolean => {
      // An end counts once it is stored, so that whoever reads the object next finds it there.
      if ((final || !hasEnded(report)) && met(report)) return true;
      if (lookOnce && !final) throw this.#late(report);
      return false;
    };
    if (lookOnce) return this.#within(limits, (signal) => this.#observer(signal).until(done, { patient: false }));
    const untilMet = (signal: AbortSignal): Promise<JobSetReport> => {
      const waited = this.#observer(signal).until(done, { endOnly });
      return onHold ? Promise.race([waited, tellOfHolds(this.#temporal, this.#subject, onHold, signal)]) : waited;
    };
    return this.#within(limits, untilMet).catch(async (error: unknown) => {
      throw error instanceof JobSetTimeoutError ? this.#late(await this.#lastLook(options.signal)) : error;
    });
  }

  async #lastLook(signal?: AbortSignal): Promise<JobSetReport | undefined> {
    const look = (signal: AbortSignal): Promise<Sighting> => this.#observer(signal).look();
    return (await this.#within({ timeoutMs: LAST_LOOK_MS, signal }, look).catch(() => undefined))?.report;
  }

  /** The report as it is now and after each change. The last one is Completed, Failed or Deleted. */
  async *watch({ signal }: Abortable = {}): AsyncGenerator<JobSetReport, void> {
    let last = '';
    for await (const { report } of this.#observer(signal).follow()) {
      const text = JSON.stringify(report);
      if (text !== last) yield report;
      last = text;
    }
  }

  /** Sets `spec.suspend`. To see it take effect, wait for `Suspended`. */
  async suspend({ signal }: Abortable = {}): Promise<void> {
    await request(this.#temporal, 'suspend', { ...this.#target, suspend: true }, signal);
  }

  async resume({ signal }: Abortable = {}): Promise<void> {
    await request(this.#temporal, 'suspend', { ...this.#target, suspend: false }, signal);
  }

  /** Begins a new attempt that does not count towards `maxRestarts`. Resolves once `restarts` has risen. */
  restart({ reason, ...options }: WaitOptions & { reason?: string } = {}): Promise<JobSetReport> {
    let asked: { restarts: number; firstRunId?: string } | undefined;
    return this.#command(options, false, async ({ report, run }, signal, stored) => {
      if (asked && report.restarts > asked.restarts) return true;
      // The workflow may not have heard of a resume yet.
      if (report.state === 'Suspended' && !(await this.get({ signal })).spec.suspend) return false;
      if (hasEnded(report) || report.state === 'Suspended') {
        const advice = hasEnded(report) ? 'delete it and apply it again' : 'resume it first';
        throw new JobSetNotAllowedError(`${titleOf(this)} is ${report.state} and cannot be restarted; ${advice}`);
      }
      if (this.#asksOnObject ? asked : !run || (asked && asked.firstRunId === run.firstRunId)) return false;
      // The workflow's report trails the object by a moment, and the caller may have seen the object.
      const restarts = Math.max(report.restarts, stored?.restarts ?? 0);
      asked = { restarts, firstRunId: run?.firstRunId };
      if (this.#asksOnObject) {
        await request(
          this.#temporal,
          'command',
          { ...this.#target, uid: report.uid, restart: restarts, reason },
          signal,
        );
        return false;
      }
      const send = ({ workflow }: Client) =>
        workflow.getHandle(this.workflowId).signal(restartSignal, restarts, reason);
      await unlessMissing(this.#temporal.call(send, { signal }));
      return false;
    });
  }

  /** Ends it as Failed with the reason `Stopped`, and keeps its record. One that has ended stays as it is. */
  stop(options: WaitOptions = {}): Promise<JobSetReport> {
    return this.#command(options, true, async ({ report, run, final }, signal) => {
      if (this.#asksOnObject && !final) {
        await request(this.#temporal, 'command', { ...this.#target, uid: report.uid, stop: true }, signal);
        return false;
      }
      if (!run) return final;
      const chain = { firstExecutionRunId: run.firstRunId };
      const cancel = ({ workflow }: Client) => workflow.getHandle(this.workflowId, undefined, chain).cancel();
      await unlessMissing(this.#temporal.call(cancel, { signal }));
      return false;
    });
  }

  /** Gives the JobSet's claims, and whether each is kept. */
  delete({ cascade = 'background', wait = false, ...options }: DeleteOptions = {}): Promise<{ claims: ClaimFate[] }> {
    return this.#within(options, async (signal) => {
      const { uid, claims = [] } = await request(this.#temporal, 'delete', { ...this.#target, cascade }, signal);
      if (wait) await this.#untilGone(uid, signal);
      return { claims };
    });
  }

  /** The output of its pods. Unless it is what was kept of an attempt, it is read from the cluster, with a kubeconfig. */
  async *logs(options: LogOptions = {}): AsyncGenerator<LogLine, void> {
    const jobSet = await this.get(options).catch((error: unknown) => {
      if (options.attempt === undefined) throw error;
      return this.#deleted(error, options);
    });
    if (!('metadata' in jobSet)) return yield* await keptLogsOfDeleted(this.#temporal, jobSet, options);
    const kept = await keptLogs(this.#temporal, jobSet, options);
    if (kept) return yield* kept;
    const { readLogs } = await import('./logs.js');
    const pinned = new JobSetHandle(this.#temporal, { ...this.#target, uid: jobSet.metadata.uid });
    yield* readLogs(
      jobSet,
      { ...this.#temporal.cluster?.source, ...filterFields(options, (value) => value !== undefined) },
      (signal) => pinned.wait({ for: 'Finished', signal }),
    );
  }

  /** The final report of a JobSet that was not found, for as long as Temporal has it. */
  async #deleted(error: unknown, options?: Abortable): Promise<JobSetReport> {
    const past = error instanceof JobSetNotFoundError ? await this.pastReports(options) : [];
    const last = past.find(({ uid }) => uid === (this.uid ?? uid));
    if (!last) throw error;
    return last;
  }

  get #target(): Target {
    return { namespace: this.namespace, name: this.name, uid: this.uid };
  }

  /** A signal or a Cancel bears no name that RBAC knows, and Cancel shows no codec's key. */
  get #asksOnObject(): boolean {
    return this.#temporal.cluster !== undefined || this.#temporal.hasCodec;
  }

  #observer(signal?: AbortSignal): Observer {
    return new Observer(this.#temporal, this.#subject, signal);
  }

  /** A run may close before it is told, so `step` sees each run that holds the JobSet until it is done. */
  #command(
    options: WaitOptions,
    endOnly: boolean,
    step: (sighting: Sighting, signal: AbortSignal, stored?: JobSetReport) => Promise<boolean>,
  ): Promise<JobSetReport> {
    return this.#within(options, (signal) => {
      let asked = false;
      let stored: JobSetReport | undefined;
      const done = async (sighting: Sighting): Promise<boolean> => {
        // A signal or a cancellation has no answer, so a refusal would look like an endless wait.
        if (!asked && !sighting.final) {
          asked = true;
          const target = { ...this.#target, uid: sighting.report.uid };
          // The workflow takes the command even while the object cannot be read.
          const found = await request(this.#temporal, 'get', target, signal).catch((error: unknown) => {
            if (!(error instanceof Outage && sighting.run)) throw error;
          });
          if (found?.locked) throw errorOf(found.locked);
          stored = found?.report;
        }
        return step(sighting, signal, stored);
      };
      return this.#observer(signal).until(done, { endOnly, patient: false });
    });
  }

  #within<T>({ timeoutMs, signal }: WaitOptions, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return within(timeoutMs, signal, () => this.#late(), work);
  }

  #late(report?: JobSetReport): Error {
    const stands = report ? `, which ${standingOf(report)}` : '';
    return new JobSetTimeoutError(`timed out waiting for ${titleOf(this)}${stands}`);
  }

  async #untilGone(uid: string | undefined, signal: AbortSignal, lookOnce = false): Promise<void> {
    const selection = { namespace: this.namespace, name: this.name };
    const look = (): Promise<Snapshot> => snapshot(this.#temporal, selection, signal);
    const now = await (uid ? this.#temporal.patiently(look, signal) : look());
    if (uid ? !now.jobSets.has(uid) : now.jobSets.size === 0) return;
    if (lookOnce) throw this.#late();
    for await (const { type } of changesSince(this.#temporal, selection, now, signal)) if (type === 'DELETED') return;
  }
}
