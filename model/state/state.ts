/** All that a JobSet's workflow knows. It is a value, and each of its parts is changed by the file of that name alone. */
import type { Command } from '../api/commands.js';
import type { Options } from '../api/options.js';
import type { Attempt, Costs, TerminationMessage, TimeSpent } from '../api/report.js';
import type { JobSetRef, JobSetStatus, Problem, Spec } from '../api/types.js';
import type { Health } from '../detectors/symptom.js';
import type { InPlaceNews } from '../pods/in-place.js';
import type { PodsNews } from '../pods/waits.js';
import type { Culprit, Inquiry } from '../verdict/inquiry.js';
import type { Witness } from '../verdict/witness.js';
import type { JobView } from './job-view.js';
import type { JobSetView } from './jobset-view.js';
import type { Ledger } from './ledger.js';
import type { Stage } from './stage.js';
import type { Notice } from './status.js';
import type { Retry } from './steps.js';
import type { KnownSeries } from '../training/series.js';

export type Observed = Readonly<{
  /** The object as last seen. */
  view: JobSetView;
  /** By `keyOf`. */
  jobs: ReadonlyMap<string, JobView>;
  /** When the JobSet was first taken up, or when the API server was last down. */
  knownSince: number;
  gone?: true;
  /** News may have been missed, so the cluster must be read. */
  stale?: boolean;
  /** Why no news comes. */
  watchFailure?: string;
  /** Why Jobs are not ready. */
  pods?: PodsNews;
  /** Since when that has been that a pod is unschedulable. */
  unschedulableSince?: number;
  /** Likewise, that a pod waits for any reason that is not ordinary, and that it is held up by a fault. */
  troubledSince?: number;
  faultSince?: number;
  /** The pods that the watcher saw told to stop, or crash. They may be gone before anyone can ask them. */
  departures?: readonly Witness[];
  health?: Health;
  inPlace?: InPlaceNews;
  /** The Service and the claims exist. */
  prepared?: boolean;
  /** A Job has failed since the policies were last consulted. */
  newFailure?: boolean;
  /** How many old Jobs there were when their pods were last considered. */
  oldJobs?: number;
  /** How often another party has suspended our Jobs of late, and when we may resume them next. */
  contested?: Readonly<{ times: number; until: number }>;
}>;

/** `cancelSpent`: Temporal delivers one request to cancel in each run, and this run's was refused. */
export type Signals = Command & Readonly<{ suspend?: boolean; cancelSpent?: true }>;

export type Desired = Readonly<{
  /** That of `generation`, without the changes in `refusedEdit`. */
  spec: Spec;
  specDigest: string;
  generation: number;
  refusedEdit: readonly Problem[];
  /** The view's `restartedAt` when the spec was judged. */
  judgedWith?: string;
  options: Options;
  signals: Signals;
  /** How long the history of this run was when a signal or a cancellation was last taken into `signals`. */
  heardUntil?: number;
  /** For reading a history of format 1. Its runs never waited for a failure's cause, and gave up on avoiding nodes sooner. */
  format1?: true;
}>;

/** `logs` is as in a `Testimony`. */
export type AttemptLogs = Readonly<{ attempt: number; inPlace?: number; logs: string }>;

export type Result = TerminationMessage & Readonly<{ role: string }>;

/** An Event, and what it means to the metrics. `id` makes its name, so that posting it again adds nothing. */
export type Milestone = Notice & { id: string; restarted?: true; recoveredIn?: number };

export type Decided = Readonly<{
  ledger: Ledger;
  /** What the ledger holds that is not stored yet. Nothing is done on the strength of an unstored decision. */
  unstored?: 'counts' | 'decision';
  attempts: readonly Attempt[];
  /** To be posted along with the next status. */
  events: readonly Milestone[];
  culprit?: Culprit;
  inquiry?: Inquiry;
  time?: TimeSpent;
  /** As the watcher last sent it. The one on the object is newer. */
  series?: KnownSeries;
  /** What the attempts that began up to `until` have cost, since only the latest are kept. */
  tally?: Readonly<{ until: string; costs: Costs }>;
  /** Of the latest attempts that failed. */
  logs?: readonly AttemptLogs[];
  /** Of the present attempt. */
  results?: readonly Result[];
  refusedSignal?: string;
  /** The workflow id of the recovery hook that is running, and `restarts` when it started. */
  hook?: Readonly<{ workflowId: string; restarts: number }>;
}>;

export type Recorded = Readonly<{
  /** That of the ledger as we last stored it. */
  revision: number;
  /** The status as we last stored it, and the digest of what the API server made of it. */
  status: JobSetStatus;
  statusDigest: string;
  /** The cluster refuses our writes, so decisions go ahead unstored. `status` is the one that it should show. */
  unrecorded?: Readonly<{ status: JobSetStatus; why: string }>;
}>;

export type State = Readonly<{
  ref: JobSetRef;
  observed: Observed;
  desired: Desired;
  decided: Decided;
  recorded: Recorded;
  retries: readonly Retry[];
}>;

export function stageOf({ decided }: State): Stage {
  return decided.ledger.stage;
}

export function isDeleted({ observed }: State): boolean {
  return observed.gone ?? observed.view.deleting ?? false;
}

/** This workflow is to touch the JobSet no more, although it has not ended. */
export function isDismissed(state: State): boolean {
  return isDeleted(state) || state.observed.view.foreign === true;
}

/** A signal counts only where Temporal is let in. */
export function isAskedToStop({ observed: { view }, desired }: State): boolean {
  return view.command?.stop ?? (desired.signals.stop === true && !view.closed);
}

/** Gives the reason, which may be empty, if the present attempt is to be left. */
export function askedRestart({ observed: { view }, desired, decided }: State): string | undefined {
  const signals = view.closed ? undefined : desired.signals;
  const asked = [view.command, signals].find((each) => each?.restart === decided.ledger.restarts);
  return asked && (asked.reason ?? '');
}

/** What the workflow says outside of payloads, as in a failure's message, is neither sealed nor encrypted. */
export function isConfidential({ observed: { view } }: State): boolean {
  return Boolean(view.closed ?? view.encrypted);
}

export function isOver(state: State): boolean {
  return isDismissed(state) || state.recorded.status.terminalState !== undefined;
}

/** The object holds decisions that this run did not make, as after a Reset or a workflow task that was lost. */
export function isBehind({ observed: { view }, recorded, decided }: State): boolean {
  return view.revision > recorded.revision || (view.finished === true && !decided.ledger.stage.end);
}

export function isEdited({ observed, desired }: State): boolean {
  // A restart may bring in what was refused without one.
  const mayPassNow = desired.refusedEdit.length > 0 && observed.view.restartedAt !== desired.judgedWith;
  return observed.view.generation > desired.generation || mayPassNow;
}

/** The annotation `restarted-at` has a value that is yet to be acted on. */
export function isRestartAnnotated({ observed: { view }, decided }: State): boolean {
  return view.restartedAt !== undefined && view.restartedAt !== decided.ledger.restartedAt;
}

export function lastReadFailed({ retries }: State): boolean {
  return retries.some(({ step }) => step === 'read');
}
