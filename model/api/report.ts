/** What a JobSet's workflow tells of itself: the answer to the `status` query, and its result. */
import type { FailureAction, JobSetName, JobSetStatus } from './types.js';

export type JobSetState =
  'Pending' | 'Running' | 'Suspended' | 'Restarting' | 'Held' | 'Completed' | 'Failed' | 'Deleted';

export type JobState = 'waiting' | 'starting' | 'ready' | 'suspended' | 'deleting' | 'succeeded' | 'failed';

export interface RoleReport {
  name: string;
  replicas: number;
  /** The indexes of the Jobs in each state, as ranges such as `0-3,7`. */
  jobs: Partial<Record<JobState, string>>;
  /** What the lowest ranks that succeeded left in `/dev/termination-log`. */
  terminationMessages?: TerminationMessage[];
}

export interface TerminationMessage {
  pod: string;
  container: string;
  message: string;
}

/** One cause for which pods are not ready, or Jobs have no pods. */
export interface Wait {
  /** Such as `Unschedulable`, `ImagePullBackOff` or `FailedCreate`. */
  reason: string;
  message: string;
  kind: 'pod' | 'Job';
  count: number;
  /** The name of one of them. */
  example: string;
  /** If its container has crashed: the line of its log that names the error. */
  error?: string;
}

export interface KilledPod {
  attempt: number;
  pod: string;
  node?: string;
}

export type Period = 'queued' | 'starting' | 'running' | 'lost' | 'recovering' | 'suspended' | 'held';

export interface TimeSpent {
  /** Up to `asOf`. */
  seconds: Record<Period, number>;
  /** From 0 to 1. */
  shareRunning: number;
  asOf: string;
  /** What the time since then counts as; absent once the JobSet has ended. */
  period?: Period;
  /** How many its ready Jobs hold now, and that over time. Absent for a JobSet that has had none. */
  accelerators?: number;
  acceleratorSeconds?: number;
  /** The share of the time that went to steps which were kept, from 0 to 1. Absent where the steps are not known. */
  goodput?: number;
  split?: TimeSplit;
  /** If steps done again are the largest loss: how often to save, if a save takes `saveSeconds`. */
  checkpoint?: { everySeconds: number; saveSeconds: number };
}

/** In seconds. `training` is that of the steps which were kept, and `redone` that of those which were not. */
export type TimeSplit = Record<'training' | 'startUp' | 'redone' | 'stalls' | 'recovery' | 'waiting', number>;

/** As read from the logs. */
export interface Progress {
  step?: number;
  /** After a restart, `step` may be behind it. */
  bestStep?: number;
  /** JSON has no number for one that is not finite. */
  loss?: number | 'NaN';
  stepsPerSecond?: number;
  /** When the last line of progress came. */
  at: string;
  /** Up to 100 of the run's steps. `resumed`: the program went on from there after a restart. */
  series?: { at: string; step: number; loss?: number | 'NaN'; resumed?: true }[];
}

/** `hang` and `unknown` may have no culprit. */
export type FaultKind = 'program' | 'node' | 'disruption' | 'hang' | 'unknown';

/** Ranks whose Python stacks were equal just before they were killed. */
export interface StackGroup {
  /** As ranges of their `RANK`, or else of their pods' ranks. */
  ranks: string;
  /** `silent`: native code kept Python from answering. */
  state: 'stopped' | 'silent' | 'answered';
  /** The one that they had begun and not finished. */
  collective?: string;
  /** The innermost first. */
  frames: string[];
}

/** The failure that ended an attempt, with the verdict on it. Later evidence can correct any of this. */
export interface FailureCause {
  job: string;
  reason: string;
  message: string;
  /** The failure rule that matched, if one did. */
  rule?: string;
  action: FailureAction;
  /** Absent until the pods have been asked. */
  kind?: FaultKind;
  /** What the verdict rests on, in sentences. */
  evidence?: string[];
  /** The evidence points to `pod`, and does not rule out another cause. */
  likely?: true;
  /** The culprit, which may be of another Job. Absent where nothing points to one. */
  pod?: string;
  /** The pod's number within its role, counted through the role's Jobs. */
  rank?: number;
  node?: string;
  container?: string;
  exitCode?: number;
  /** The container's or the pod's own reason, such as `OOMKilled` or `Evicted`. */
  podReason?: string;
  /** What the kubelet said. */
  podMessage?: string;
  /** There is no culprit, and `error` is that of a rank which only noticed that another was gone or silent. */
  peerFailed?: true;
  /** When it began: at the container's exit or, before a timeout, at its last output. */
  at?: string;
  terminationMessage?: string;
  /** The line of the log that names the error. */
  error?: string;
  /** The error in the log or, if it has none that is known, its tail. */
  lastLines?: string[];
  /** Under the agent: the line of the program that a hung rank was at, and where all ranks were. */
  line?: string;
  stacks?: StackGroup[];
}

/** Times are in ISO 8601. */
export interface Attempt {
  /** The value of `restarts` while it ran, as in the `restart-attempt` label: the first attempt is 0. */
  attempt: number;
  /** How often those pods had restarted in place before; absent for their first start. */
  inPlace?: number;
  startedAt: string;
  readyAt?: string;
  endedAt?: string;
  outcome?: 'Completed' | 'Failed' | 'Restarted' | 'Suspended' | 'Held' | 'Stopped' | 'Deleted';
  /** Its pods were kept, so the next entry may have the same `attempt`. */
  restartedInPlace?: true;
  /** Why the restart in place that followed it became a blocking one. */
  newPodsFor?: string;
  cause?: FailureCause;
  /** From its last kept step to the next step. Where steps are not known, from the failure until all Jobs were ready. */
  secondsLost?: number;
  stepsRedone?: number;
  /** Why it was restarted by hand; empty if no reason was given. */
  restartReason?: string;
  /** The first few of its pods that outlasted their grace period, and how many more did. */
  killed?: Omit<KilledPod, 'attempt'>[];
  moreKilled?: number;
  /** The latest suspensions since it started. */
  suspensions?: { from: string; until?: string }[];
  /** Of its duration. A suspension that still lasts is not in it. */
  secondsSuspended?: number;
  /** What the recovery hook answered after it, or why it did not. */
  hook?: RecoveryHookAnswer & { name: string; error?: string };
}

/** The argument of a recovery hook. */
export interface RecoveryHookInput extends JobSetName {
  uid: string;
  /** The one that failed, with its `cause`. */
  attempt: Attempt;
  restartsUsed: number;
  maxRestarts: number;
  avoidedNodes: string[];
}

/** The result of a recovery hook. None means `continue`. */
export interface RecoveryHookAnswer {
  action?: 'continue' | 'hold' | 'fail';
  /** Later pods keep off these. */
  avoidNodes?: string[];
  /** For the history, and for the condition `Held` or `Failed`. */
  message?: string;
}

export interface JobSetReport extends JobSetName, JobSetStatus {
  uid: string;
  state: JobSetState;
  maxRestarts: number;
  /** What must happen next, in words; absent once the JobSet has ended. */
  waitingFor?: string;
  /** Why the cluster does not take the status. While this is set, the report is ahead of the object. */
  unrecorded?: string;
  /** Why Jobs are not ready. */
  notReady?: Wait[];
  /** The last signal that was not obeyed, and why. */
  refusedSignal?: string;
  /** These are not among `restarts`, which counts new Jobs. */
  inPlaceRestarts?: number;
  /** Of `maxRestarts`. Under `restart-window` it is less than the status counts. */
  restartsUsed?: number;
  /** The nodes that new pods keep off. */
  avoidedNodes?: string[];
  /** The claims that were there before it, such as an earlier JobSet's. */
  reusedClaims?: string[];
  /** Since the workflow took the JobSet up. */
  time?: TimeSpent;
  progress?: Progress;
  roles: RoleReport[];
  /** The latest attempts, oldest first. */
  attempts: Attempt[];
  /** The latest failure, without what its container wrote. */
  lastFailure?: FailureCause;
}

/** The failures of one kind, on one node, or with one error. */
export interface Cost {
  name: string;
  incidents: number;
  secondsLost: number;
}

export type Costs = Record<'kinds' | 'nodes' | 'errors', Cost[]>;

/** What a report over many runs knows of each. A run of an earlier release has only its name, state and times. */
export interface RunSummary extends JobSetName {
  uid?: string;
  state: JobSetState;
  startedAt: string;
  endedAt?: string;
  restarts: number;
  labels?: Record<string, string>;
  /** Of all its Jobs together. */
  accelerators?: number;
  acceleratorHours?: number;
  goodput?: number;
  step?: number;
  time?: TimeSpent;
  costs?: Costs;
}
