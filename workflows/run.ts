/** A JobSet as its workflow knows it: the state, the Jobs, and the news that changes them. */
import type { Basis } from '../activities/lease.js';
import { backoffEndsAt } from '../model/clocks.js';
import { censusOf, followJob, type JobView, keyOf } from '../model/job-view.js';
import { changedUnedited, type JobSetView, jobSetWentBack, type News } from '../model/jobset-view.js';
import type { Ledger } from '../model/ledger.js';
import { lastingRefusal, retryDelay } from '../model/obstacles.js';
import { packJobs, unpackJobs } from '../model/packing.js';
import { report } from '../model/progress.js';
import type { JobSetReport } from '../model/report.js';
import { type Survey, survey } from '../model/survey.js';
import type { Spec } from '../model/types.js';
import { isOlder, type Version } from '../model/versions.js';
import { afterFormat1 } from './patches.js';
import type { Carried, State } from './state.js';

const CONTEST_FORGOTTEN_MS = 60_000;

export class Run {
  readonly state: State;
  readonly jobs: Map<string, JobView>;
  /** Something has happened since the present pass began. */
  stirred = false;
  /** A Job has failed since the policies were last consulted. */
  failureSeen = false;
  /** The last pass ended in a wait, so no local activity has run in the present workflow task. */
  rested = false;
  /** How many old Jobs there were in the pass before. */
  leftBefore = 0;
  private surveyed?: { spec: Spec; ledger: Ledger; survey: Survey };

  constructor({ jobs, ...state }: Carried) {
    this.state = state;
    this.jobs = new Map(unpackJobs(jobs).map((job) => [keyOf(job), job]));
  }

  carry(): Carried {
    // Thousands of old Jobs may each have failed with a message of its own, which no policy will read again.
    const current = new Set(this.survey.slots.map((slot) => slot.job));
    const brief = (job: JobView): JobView =>
      job.failure && !current.has(job) ? { ...job, failure: { reason: '', message: '', at: 0 } } : job;
    return { ...this.state, jobs: packJobs([...this.jobs.values()].map(brief)) };
  }

  get ledger(): Ledger {
    return this.state.ledger;
  }

  /** Notes a fact. It is stored with the next status. */
  note(ledger: Ledger): void {
    if (ledger === this.state.ledger) return;
    this.state.ledger = ledger;
    this.state.unstored ??= 'counts';
  }

  /** Notes a decision. No step is taken until it is stored. */
  decide(ledger: Ledger): void {
    this.state.ledger = ledger;
    this.state.unstored = 'decision';
  }

  get survey(): Survey {
    const { spec, ledger } = this.state;
    if (this.surveyed?.spec !== spec || this.surveyed.ledger !== ledger) {
      this.surveyed = { spec, ledger, survey: survey(spec, ledger, this.jobs) };
    }
    return this.surveyed.survey;
  }

  /** Drops Jobs that were known, so that a read can put others in their place whatever their versions. */
  forgetJobs(jobs: JobView[]): void {
    for (const job of jobs) this.jobs.delete(keyOf(job));
    this.surveyed = undefined;
    this.state.stale = true;
  }

  get basis(): Basis {
    const { ref, view, generation, revision, specDigest, spec, refusedEdit, unrecorded, ledger } = this.state;
    const unstored = { ...(refusedEdit.length > 0 && { spec }), ...(unrecorded && { ledger }) };
    return { ...ref, version: view.version, generation, revision, specDigest, ...unstored };
  }

  get deleted(): boolean {
    return this.state.gone ?? this.state.view.deleting ?? false;
  }

  /** This workflow is to touch the JobSet no more, although it has not ended. */
  get dismissed(): boolean {
    const { view, wishes, kubernetesOnly } = this.state;
    return this.deleted || view.foreign === true || (kubernetesOnly && wishes.stop === true);
  }

  get over(): boolean {
    return this.dismissed || this.state.status.terminalState !== undefined;
  }

  /** The object holds decisions that this run did not make, as after a Reset or a workflow task that was lost. */
  get behind(): boolean {
    const { view, revision, ledger } = this.state;
    return view.revision > revision || (view.finished === true && !ledger.end);
  }

  /** Something must be attended to before the next step. */
  get interrupted(): boolean {
    const { view, generation, stale, unstored, wishes, ledger, holds } = this.state;
    if (this.dismissed || this.behind || unstored === 'decision' || view.generation > generation) return true;
    if (ledger.end) return false;
    const toSuspend = wishes.suspend !== undefined && !lastingRefusal(holds, 'signal');
    const wished = toSuspend || wishes.stop === true || wishes.restart === ledger.restarts;
    return this.failureSeen || stale === true || wished;
  }

  report(): JobSetReport {
    const { ref, spec, ledger, attempts, options, holds, unrecorded } = this.state;
    const { status } = unrecorded ?? this.state;
    const failure = holds.find((hold) => hold.failure)?.cause;
    const backoffUntil = backoffEndsAt(ledger, options);
    const deleted = this.deleted && !status.terminalState;
    const backoff = backoffUntil > Date.now() && { backoffUntil };
    const { queued } = this.state.view;
    const { survey } = this;
    const told = report({ ref, spec, ledger, status, attempts, deleted, queued, failure, survey, ...backoff });
    return unrecorded && !deleted ? { ...told, unrecorded: unrecorded.why } : told;
  }

  /** Takes in what the watcher or an activity tells. Either may be late, so versions decide. */
  absorb({ jobSet, jobs = [], vanished = [], census, censusVersion, noService }: Omit<News, 'uid'>): void {
    if (census !== undefined) this.afterGap(jobSet, censusVersion);
    if (jobSet === null) this.state.gone = true;
    if (jobSet) this.seeJobSet(jobSet);
    for (const job of jobs) this.seeJob(job);
    for (const ref of vanished) {
      const held = this.jobs.get(keyOf(ref));
      if (held?.uid === ref.uid) this.jobs.set(keyOf(ref), { ...held, gone: true });
    }
    if (census !== undefined && census !== censusOf(this.jobs.values())) this.state.stale = true;
    if (noService) this.state.prepared = false;
    if (jobs.length + vanished.length > 0) this.surveyed = undefined;
    this.stirred = true;
  }

  /** The watcher has listed anew, as it does after an outage of the API server and after a restore. */
  private afterGap(jobSet: JobSetView | null | undefined, version: Version | undefined): void {
    const { state } = this;
    state.holds = state.holds.map((hold) => (hold.failure === 'Outage' ? { ...hold, retryAt: 0 } : hold));
    const wentBack =
      (jobSet && isOlder(jobSet.version, state.view.version)) ||
      (version !== undefined && [...this.jobs.values()].some((job) => isOlder(version, job.version)));
    if (wentBack && afterFormat1()) state.stale = true;
  }

  private seeJobSet(seen: JobSetView): void {
    const { state } = this;
    const late = isOlder(seen.version, state.view.version);
    const { kubernetesOnly, maxHistoryEvents } = seen.settings ?? state;
    if ((kubernetesOnly !== state.kubernetesOnly || maxHistoryEvents !== state.maxHistoryEvents) && afterFormat1()) {
      Object.assign(state, { kubernetesOnly, maxHistoryEvents });
    }
    // The view stays as it is, for the read to be held against.
    if (!late && (jobSetWentBack(state.view, seen) || changedUnedited(state.view, seen)) && afterFormat1()) {
      state.stale = true;
      return;
    }
    const [older, newer] = late ? [seen, state.view] : [state.view, seen];
    this.state.view = {
      ...newer,
      spec: newer.spec ?? (older.generation === newer.generation ? older.spec : undefined),
    };
  }

  private seeJob(seen: JobView): void {
    const held = this.jobs.get(keyOf(seen));
    if (held && isOlder(seen.version, held.version)) return;
    const job = followJob(held, seen);
    this.jobs.set(keyOf(job), job);
    if (job.failure && !held?.failure && job.attempt === this.ledger.restarts) this.failureSeen = true;
    if (job.suspended && held?.uid === job.uid && !held.suspended && !this.state.view.suspend) this.contest();
  }

  /** We resume a Job that another party suspends, but ever more slowly, so that the two do not spin. */
  private contest(): void {
    const { times = 0, until = 0 } = this.state.contested ?? {};
    const now = Date.now();
    if (now < until) return;
    const before = now - until > CONTEST_FORGOTTEN_MS ? 0 : times;
    this.state.contested = { times: before + 1, until: before === 0 ? now : now + retryDelay(2 * before) };
  }
}
