/**
 * Learns how a JobSet stands. Its workflow knows most, but a name is reused and a run can be terminated, so the
 * object decides which JobSet is meant and whether its story goes on.
 */
import type { JobSetReport } from '../model/api/report.js';
import type { Requests, Target } from '../model/api/requests.js';
import { scopeOf, untilAborted } from './abort.js';
import { JobSetDeletedError, JobSetNotFoundError } from './errors.js';
import { missed } from './goals.js';
import { withDeletion } from '../model/state/attempts.js';
import { request } from './request.js';
import { type Run, Runs } from './runs.js';
import { Outage, type Temporal } from './temporal.js';
import { askWorker } from './worker-request.js';

export interface Subject extends Target {
  /** The run that created the JobSet, if this client started it. */
  runId?: string;
}

export interface Sighting {
  report: JobSetReport;
  /** Nothing more will change, and the object says so too, unless the cluster refuses that. */
  final: boolean;
  /** The open run that holds this JobSet, if there is one. */
  run?: Run;
  /** Of the latest run under this name, whichever JobSet it held. */
  mark?: string;
}

interface FollowOptions {
  /** Looks again only when a run closes. */
  endOnly?: boolean;
  /** Whether even the first look rides out an outage. */
  patient?: boolean;
}

const PAST_REPORTS = 10;
const SLOW_QUERY_MS = 2000;
const POLL_MS = { least: 100, most: 1000 };
/** How often the object is asked for while no workflow holds it. */
const ASK_OBJECT_MS = 5000;
const ASK_MEMO_MS = 10_000;

export function hasEnded({ state }: JobSetReport): boolean {
  return state === 'Completed' || state === 'Failed' || state === 'Deleted';
}

/** Serves one call of a handle, and keeps to the first JobSet that it sees. */
export class Observer {
  private readonly runs: Runs;
  private uid?: string;
  /** Once the JobSet is known to exist, a missing worker is waited for rather than reported. */
  private patient = false;
  private allowed = false;

  constructor(
    private readonly temporal: Temporal,
    private readonly subject: Subject,
    private readonly signal?: AbortSignal,
  ) {
    this.runs = new Runs(temporal, subject, signal);
    this.uid = subject.uid;
  }

  async look(): Promise<Sighting> {
    await this.confirmAllowed();
    const run = await this.runs.latest();
    if (run?.wedged) throw run.wedged;
    const story = run && (run.open ? await this.query() : await this.ending(run.runId));
    const final = !run?.open || (story?.unrecorded !== undefined && hasEnded(story));
    const told = story && { report: story, final, run: final ? undefined : run, mark: run.mark };
    if (told && (this.uid ? story.uid === this.uid : run.open && (final || !hasEnded(story)))) return told;

    const found = await this.object();
    if (found instanceof JobSetNotFoundError) {
      const last = this.uid ? await this.lastWord(run) : story;
      if (!last || !hasEnded(last)) throw found;
      // A TTL must not take the result from whoever comes to wait a moment late. What a user deleted is gone.
      if (!this.uid && (last.state === 'Deleted' || !(await this.runs.hadTtl(last.uid)))) throw found;
      return { report: last, final: true };
    }
    if (told && story.uid === found.report.uid) return told;
    const ended = hasEnded(found.report);
    const earlier = ended && run ? await this.earlierEnding(found.report.uid) : undefined;
    return { report: earlier ?? found.report, final: ended, mark: run?.mark };
  }

  async pastReports(): Promise<JobSetReport[]> {
    await this.confirmAllowed();
    const reports = new Map<string, JobSetReport>();
    const latest = await this.runs.latest();
    // The list lags behind a run that has just closed.
    for (const runId of new Set([...(latest && !latest.open ? [latest.runId] : []), ...(await this.runs.closed())])) {
      const report = await this.ending(runId);
      if (report?.uid && !reports.has(report.uid)) reports.set(report.uid, report);
      if (reports.size === PAST_REPORTS) break;
    }
    return [...reports.values()];
  }

  /** Looks again after each change, until the JobSet has ended. */
  async *follow({ endOnly = false, patient = this.uid !== undefined }: FollowOptions = {}): AsyncGenerator<
    Sighting,
    Sighting
  > {
    this.patient = patient;
    let sighting = await (patient ? this.next(undefined, endOnly) : this.look());
    this.uid = sighting.report.uid;
    this.patient = true;
    for (yield sighting; !sighting.final; yield sighting) sighting = await this.next(sighting, endOnly);
    return sighting;
  }

  /** Follows the JobSet until `done` says so. Throws if it ends first. */
  async until(done: (sighting: Sighting) => boolean | Promise<boolean>, how?: FollowOptions): Promise<JobSetReport> {
    for (const sightings = this.follow(how); ;) {
      const { value: sighting } = await sightings.next();
      if (await done(sighting)) return sighting.report;
      if (sighting.final) throw missed(sighting.report);
    }
  }

  private async next(last: Sighting | undefined, endOnly: boolean): Promise<Sighting> {
    try {
      return await this.temporal.patiently(async () => {
        const runId = last ? last.run?.runId : this.subject.runId;
        if (endOnly && runId && !last?.report.unrecorded) {
          const report = await this.endingUnlessUnrecorded(runId);
          if (report && report.uid === this.uid && hasEnded(report)) return { report, final: true };
        } else if (last) {
          await this.untilChanged(last);
        }
        return this.look();
      }, this.signal);
    } catch (error) {
      throw error instanceof JobSetNotFoundError ? new JobSetDeletedError(this.subject) : error;
    }
  }

  private async untilChanged({ run, mark }: Sighting): Promise<void> {
    const until = run ? Infinity : performance.now() + ASK_OBJECT_MS;
    for (let ms = POLL_MS.least; performance.now() < until; ms = Math.min(ms * 1.2, POLL_MS.most)) {
      await this.temporal.sleep(ms, this.signal);
      if ((await this.runs.latest())?.mark !== mark) return;
    }
  }

  /** What was last said of our JobSet, now that its object is gone. */
  private async lastWord(seen: Run | undefined): Promise<JobSetReport | undefined> {
    // A whole run may have come and gone since `seen`, and a later JobSet may have taken the name.
    const latest = await this.runs.latest();
    const runIds = [
      latest && !latest.open && latest.mark !== seen?.mark ? latest.runId : undefined,
      latest?.open && latest.firstRunId === this.subject.runId ? undefined : this.subject.runId,
    ];
    for (const runId of runIds) {
      const report = runId ? await this.ending(runId) : undefined;
      if (report?.uid === this.uid) return report;
    }
    return undefined;
  }

  /** A run that was refused the name of a finished JobSet hides the one that ran it. */
  private async earlierEnding(uid: string): Promise<JobSetReport | undefined> {
    for (const runId of await this.runs.closed().catch(() => [])) {
      const report = await this.ending(runId);
      if (report?.uid === uid) return report;
    }
    return undefined;
  }

  /** A run whose end the cluster does not take stays open, so its result cannot be waited for. */
  private endingUnlessUnrecorded(runId: string): Promise<JobSetReport | undefined> {
    const scope = scopeOf(this.signal);
    const unrecorded = async (): Promise<undefined> => {
      do await this.temporal.sleep(ASK_MEMO_MS, scope.signal);
      while (!(await this.runs.latest())?.unrecorded);
    };
    return Promise.race([this.ending(runId, scope.signal), unrecorded()]).finally(() => scope.abort());
  }

  private async ending(runId: string, signal = this.signal): Promise<JobSetReport | undefined> {
    const report = await this.runs.outcome(runId, signal);
    if (report?.state !== 'Deleted' || !report.time) return report && hasEnded(report) ? report : undefined;
    // A report of format 1 leaves its last attempt open.
    return { ...report, attempts: [...withDeletion(report.attempts, Date.parse(report.time.asOf))] };
  }

  private async query(): Promise<JobSetReport | undefined> {
    if (this.patient) return this.runs.query(this.signal);
    const scope = scopeOf(this.signal);
    // A query cannot tell a missing worker from a slow one. A request can.
    const checkWorker = async (): Promise<never> => {
      await this.temporal.sleep(SLOW_QUERY_MS, scope.signal);
      await askWorker(this.temporal, 'installation', { namespace: this.subject.namespace }, scope.signal);
      return untilAborted(scope.signal);
    };
    return Promise.race([this.runs.query(scope.signal), checkWorker()]).finally(() => scope.abort());
  }

  /** Temporal would answer anyone. It alone answers while the cluster is down, and then has only what is public. */
  private async confirmAllowed(): Promise<void> {
    if (this.allowed || !this.temporal.cluster) return;
    await this.object().catch((error: unknown) => {
      if (!(error instanceof Outage)) throw error;
    });
    this.allowed = true;
  }

  private async object(): Promise<Requests['get']['output'] | JobSetNotFoundError> {
    const { namespace, name } = this.subject;
    try {
      return await request(this.temporal, 'get', { namespace, name, uid: this.uid }, this.signal);
    } catch (error) {
      if (error instanceof JobSetNotFoundError) return error;
      throw error;
    }
  }
}
