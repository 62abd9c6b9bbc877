/** Carries news to workflows in few signals, and starts a workflow for a JobSet that lacks one. */
import pLimit from 'p-limit';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { assign, putLabel, taskQueueOf } from '../activities/assignment.js';
import { postEvent } from '../activities/events.js';
import { namingFailures } from '../activities/failures.js';
import { getJobSet, inspect } from '../activities/read.js';
import { orNothing } from '../kube/errors.js';
import { JOB_SET_WORKFLOW, TASK_QUEUE_LABEL, taskQueueLabel, workflowId } from '../model/api/names.js';
import type { KilledPod } from '../model/api/report.js';
import type { JobSet, JobSetRef } from '../model/api/types.js';
import { storedLedger } from '../model/state/annotation.js';
import { censusOf, type JobView } from '../model/state/job-view.js';
import type { JobSetView } from '../model/state/jobset-view.js';
import type { News } from '../model/state/news.js';
import { unlessMissing } from '../temporal/inspect.js';
import { jobSetOptions, newsSignal } from '../workflows/messages.js';
import { BURST_MS, StartBurst } from './burst.js';
import type { Cache } from './cache.js';
import { callTemporal, warner, type Watch } from './context.js';
import { RoutineNews } from './routine.js';
import { WorkQueue } from './work-queue.js';

/** `now` cannot wait; `soon` lets something go on; `later` only changes the status; `along` is worth no signal of its own. */
export type Urgency = 'now' | 'soon' | 'later' | 'along';

interface UnsentNews {
  jobs: Map<string, JobView>;
  jobSet?: boolean;
  census?: boolean;
  noService?: boolean;
  outage?: true;
  pods?: boolean;
  health?: boolean;
  inPlace?: boolean;
  series?: boolean;
  killed?: KilledPod[];
  /** The workflow's next task would first wait for the worker that has it cached, which may be the one that died. */
  resetSticky?: boolean;
  pressing?: boolean;
  /** How long it has given way to more pressing work. */
  heldMs?: number;
}

const JOBS_PER_SIGNAL = 400;
/** With its Jobs in hand, a workflow agrees with the census without having to list them. */
const JOBS_WITH_CENSUS = 100;
const DEPARTURES_PER_SIGNAL = 20;
const KILLED_PER_SIGNAL = 1000;
const LATER_MS = 250;

export function needsWorkflow({ finished, deleting, foreign }: JobSetView): boolean {
  return !finished && !deleting && !foreign;
}

export class SignalSender {
  private readonly unsent = new Map<string, UnsentNews>();
  private readonly sentAt = new Map<string, number>();
  /** JobSets whose workflow is not known to hold their UID, with how often we have asked. */
  private readonly unconfirmed = new Map<string, number>();
  private readonly burst: StartBurst;
  private readonly queue: WorkQueue<JobSetRef>;
  private readonly lanes = pLimit(16);
  readonly routine: RoutineNews;

  constructor(
    private readonly watch: Watch,
    private readonly cache: Cache,
    /** Gives the series of steps if the workflow lacks it, or `regardless`. */
    private readonly seriesFor: (uid: string, regardless: boolean) => News['series'],
  ) {
    this.burst = new StartBurst(cache);
    this.routine = new RoutineNews(watch, (ref) => this.add(ref, 'soon', { census: true }));
    this.queue = new WorkQueue<JobSetRef>(
      (ref) => this.dispatch(ref),
      warner(watch, 'cannot reach the workflow; trying again'),
      watch.signal,
    );
  }

  add(ref: JobSetRef, urgency: Urgency, { job, killed, ...flags }: Omit<UnsentNews, 'jobs'> & { job?: JobView }): void {
    const pending = this.unsent.get(ref.uid) ?? { jobs: new Map<string, JobView>() };
    this.unsent.set(
      ref.uid,
      Object.assign(pending, flags, (urgency === 'now' || urgency === 'soon') && { pressing: true }),
    );
    // No news has come since the gap, so the workflow may still be cached on a worker that is gone.
    if (this.routine.take(ref)) Object.assign(pending, { census: true, resetSticky: urgency === 'now' });
    if (killed) (pending.killed ??= []).push(...killed);
    if (job) pending.jobs.set(job.uid, job);
    if (urgency === 'along' && !pending.census) return;
    // The more Jobs, the longer between signals, so that history grows with time and not with the Jobs.
    const gap = Math.min(this.cache.jobCount(ref.uid) * 2, 1000);
    const rest = Math.max(0, (this.sentAt.get(ref.uid) ?? -Infinity) + gap - performance.now());
    this.queue.add(ref.uid, ref, { now: 0, soon: rest, later: LATER_MS + gap, along: rest }[urgency]);
  }

  /**
   * The workflow of this name may be that of an earlier JobSet, about to close. So we keep asking until we have
   * started one, or one has written its ledger on this object.
   */
  ensureWorkflow(ref: JobSetRef, delayMs = 0): void {
    this.unconfirmed.set(ref.uid, this.unconfirmed.get(ref.uid) ?? 0);
    this.queue.add(ref.uid, ref, delayMs);
  }

  /** Drops what is held for a JobSet that has finished. */
  forget(ref: JobSetRef): void {
    this.routine.take(ref);
    for (const map of [this.unsent, this.sentAt, this.unconfirmed]) map.delete(ref.uid);
  }

  /** Has a workflow read the cluster itself: the watcher knows no JobSet for it, or cannot watch. */
  async question(id: string): Promise<void> {
    const { watchFailure } = this.cache;
    await (watchFailure ? this.signal(id, { uid: '', watchFailure }) : this.signal(id));
  }

  private async dispatch(ref: JobSetRef): Promise<void> {
    const pending = this.unsent.get(ref.uid);
    if (pending && !pending.pressing && !this.unconfirmed.has(ref.uid)) {
      // While there is a queue, counters wait, and so are overtaken by newer ones at no cost.
      pending.heldMs = (pending.heldMs ?? 0) + LATER_MS;
      const givesWay = this.lanes.pendingCount > 0 || (this.burst.isOn() && pending.heldMs <= BURST_MS);
      if (givesWay) return this.queue.add(ref.uid, ref, LATER_MS);
    }
    await this.lanes(() => this.deliver(ref));
  }

  private async deliver(ref: JobSetRef): Promise<void> {
    const { uid } = ref;
    const known = this.cache.jobSets.get(uid);
    const view = known?.view;
    const pending = this.unsent.get(uid);
    this.unsent.delete(uid);
    if (!view || !needsWorkflow(view) || view.revision > 0) this.unconfirmed.delete(uid);
    if (!pending && !this.unconfirmed.has(uid)) return;
    // Noted first, so that news that comes during the delivery waits its turn.
    if (view && needsWorkflow(view)) this.sentAt.set(uid, performance.now());
    else this.sentAt.delete(uid);

    try {
      // A JobSet that has only just appeared is unlikely to have a workflow to ask.
      const isNew = !pending && !known?.applied && this.unconfirmed.get(uid) === 0;
      if (view?.closed) await this.watch.keys.provide(ref.namespace);
      const heard = !isNew && (await this.send(ref, pending ?? { jobs: new Map() }));
      if (heard && known && !known.assigned && needsWorkflow(known.view)) await this.assign(ref);
      if (!heard && view && needsWorkflow(view)) await this.start(ref, isNew);
    } catch (error) {
      const since = this.unsent.get(uid);
      if (pending)
        this.unsent.set(uid, { ...pending, ...since, jobs: new Map([...pending.jobs, ...(since?.jobs ?? [])]) });
      throw error;
    }
    const asked = this.unconfirmed.get(uid);
    if (asked === undefined) return;
    this.unconfirmed.set(uid, asked + 1);
    this.queue.add(uid, ref, Math.min(250 * 2 ** asked, 30_000));
  }

  private async send({ namespace, name, uid }: JobSetRef, pending: UnsentNews): Promise<boolean> {
    const id = workflowId(this.watch.taskQueue, namespace, name);
    if (pending.resetSticky) await this.resetSticky(id);
    for (const news of this.pack(uid, pending)) {
      if (!(await this.signal(id, news))) return false;
    }
    return true;
  }

  /** It only saves time, so a failure is left for the signal to meet. */
  private async resetSticky(workflowId: string): Promise<void> {
    await callTemporal(this.watch, ({ workflowService, options: { namespace } }) =>
      workflowService.resetStickyTaskQueue({ namespace, execution: { workflowId } }),
    ).catch(() => undefined);
  }

  private pack(uid: string, pending: UnsentNews): News[] {
    const known = this.cache.jobSets.get(uid);
    if (!known) return [{ uid, jobSet: null }];
    const all = pending.census ? this.cache.jobsOf(uid).map(({ view }) => view) : [];
    const changed = new Map([
      ...pending.jobs,
      ...(all.length <= JOBS_WITH_CENSUS ? all : []).map((job) => [job.uid, job] as const),
    ]);
    // A failure is judged before a success that is seen with it, so it must not come in a later signal.
    const jobs = [...changed.values()].sort((a, b) => Number(!a.failure) - Number(!b.failure));
    const count = Math.max(1, Math.ceil(jobs.length / JOBS_PER_SIGNAL));
    const { jobsVersion: censusVersion, watchFailure } = this.cache;
    // A failure may follow from what befell a pod of another Job.
    const concerned = jobs[0]?.failure
      ? this.cache.jobsOf(uid)
      : jobs.flatMap((job) => this.cache.jobs.get(job.uid) ?? []);
    const departures = concerned
      .flatMap(({ view, departures = [] }) =>
        departures.filter(
          (each) => each.cutShort ?? (jobs[0]?.failure ? view.attempt >= jobs[0].attempt : pending.jobs.has(view.uid)),
        ),
      )
      .filter(({ cutShort }, i) => i < (cutShort ? JOBS_PER_SIGNAL : DEPARTURES_PER_SIGNAL));
    const pods = this.cache.podsNews.get(uid) ?? null;
    const health = this.cache.health.get(uid) ?? null;
    const inPlace = this.cache.inPlace.get(uid) ?? null;
    const noService = pending.noService ?? (pending.census && this.cache.lacksService(known));
    // The steps go along with what may end an attempt. So does the object's version, which storing them has changed.
    const mayEnd = pending.pressing ?? pending.health ?? pending.series ?? pending.census;
    const series = mayEnd && this.seriesFor(uid, pending.census === true);
    return Array.from({ length: count }, (_, i) => ({
      uid,
      jobs: jobs.slice(i * JOBS_PER_SIGNAL, (i + 1) * JOBS_PER_SIGNAL),
      ...(i === 0 && (pending.jobSet ?? pending.census ?? series) && { jobSet: known.view }),
      ...(i === 0 && series && { series }),
      ...(i === 0 && departures.length > 0 && { departures }),
      ...(i === 0 && pending.outage && { outage: pending.outage }),
      ...(i === 0 && noService && { noService }),
      ...(i === 0 && pending.killed && { killed: pending.killed.slice(0, KILLED_PER_SIGNAL) }),
      ...(i === count - 1 && (pending.pods ?? (pending.census && pods)) && { pods }),
      ...(i === count - 1 && (pending.health ?? (pending.census && health)) && { health }),
      ...(i === count - 1 && (pending.inPlace ?? (pending.census && inPlace)) && { inPlace }),
      ...(i === count - 1 && pending.census && { census: censusOf(all), censusVersion, watchFailure }),
    }));
  }

  /** Gives false if no such workflow is running. */
  private async signal(id: string, ...news: [News?]): Promise<boolean> {
    const sent = callTemporal(this.watch, (temporal) => temporal.workflow.getHandle(id).signal(newsSignal, ...news));
    return (await unlessMissing(sent.then(() => true))) ?? false;
  }

  /** For a JobSet that has a workflow and no label, as one has that began under format 1. */
  private async assign(ref: JobSetRef): Promise<void> {
    const live = await orNothing(getJobSet(this.watch, ref));
    if (live && !(await assign(this.watch, live))) await this.assign(ref);
  }

  /** Workers of format 1 write a ledger and no label. If this task queue has never run the JobSet, they were others. */
  private async isRunElsewhere(jobSet: JobSet): Promise<boolean> {
    const { namespace, name } = jobSet.metadata;
    if (taskQueueOf(jobSet.metadata) || !storedLedger(jobSet)) return false;
    const { taskQueue } = this.watch;
    const command = `kubectl -n ${namespace} label jobset ${name} ${TASK_QUEUE_LABEL}=${taskQueueLabel(taskQueue)}`;
    const message = `other workers seem to run it. If they are gone, hand it to the task queue "${taskQueue}": ${command}`;
    await postEvent(this.watch, jobSet.metadata, { id: taskQueue, type: 'Warning', reason: 'NotAssigned', message });
    return true;
  }

  /** The object as it is now. One that is new needs our label anyway, and the reply to that write spares a read. */
  private async latest(ref: JobSetRef): Promise<JobSet | undefined> {
    const { view, assigned } = this.cache.jobSets.get(ref.uid) ?? {};
    const isUntouched = view?.revision === 0 && !assigned && needsWorkflow(view);
    const labelled = isUntouched ? await orNothing(putLabel(this.watch, ref, view.version)) : undefined;
    return labelled ?? namingFailures(this.watch, ref, getJobSet(this.watch, ref));
  }

  /** The picture may be old, and a finished JobSet never gets another run. So the object itself comes first. */
  private async start(ref: JobSetRef, isNew: boolean): Promise<void> {
    const live = await this.latest(ref);
    if (!live || !needsWorkflow(inspect(this.watch, live).view)) return;
    const id = workflowId(this.watch.taskQueue, ref.namespace, ref.name);
    const mayHaveRun = !isNew || storedLedger(live);
    const last =
      mayHaveRun &&
      (await unlessMissing(callTemporal(this.watch, ({ workflow }) => workflow.getHandle(id).describe())));
    if (!last && (await this.isRunElsewhere(live))) return;
    if (!(await assign(this.watch, live))) return this.start(ref, isNew);
    const wasCutOff = last?.status.name === 'TERMINATED' || last?.status.name === 'TIMED_OUT';
    const options = {
      ...jobSetOptions(this.watch.taskQueue, ref),
      args: [{ takeUp: ref, ...(wasCutOff && { after: last.runId }) }],
    };
    try {
      // Never eagerly: Temporal cannot reset such a run to its first task, and an upgrade needs that.
      await callTemporal(this.watch, (temporal) => temporal.workflow.start(JOB_SET_WORKFLOW, options));
      this.unconfirmed.delete(ref.uid);
      this.burst.add(ref.uid);
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
    // A new run does not list the Jobs of a JobSet that nobody has written to.
    if (this.cache.jobCount(ref.uid) > 0) this.add(ref, 'later', { census: true });
  }
}
