/** What a JobSet's workflow tells of itself: the answer to the `status` query, and its result. */
import type { FailureAction, JobSetName, JobSetStatus } from './types.js';

export type JobSetState = 'Pending' | 'Running' | 'Suspended' | 'Restarting' | 'Completed' | 'Failed' | 'Deleted';

export type JobState = 'waiting' | 'starting' | 'ready' | 'suspended' | 'deleting' | 'succeeded' | 'failed';

export interface RoleReport {
  name: string;
  replicas: number;
  /** The indexes of the Jobs in each state, as ranges such as `0-3,7`. */
  jobs: Partial<Record<JobState, string>>;
}

/** The first Job to fail in an attempt and, as far as it could be read in time, the container behind it. */
export interface FailureCause {
  job: string;
  reason: string;
  message: string;
  /** The failure rule that matched, if one did. */
  rule?: string;
  action: FailureAction;
  pod?: string;
  node?: string;
  container?: string;
  exitCode?: number;
  /** The container's or the pod's own reason, such as `OOMKilled` or `Evicted`. */
  podReason?: string;
  lastLines?: string[];
}

/** Times are in ISO 8601. */
export interface Attempt {
  /** The value of `restarts` while it ran, as in the `restart-attempt` label: the first attempt is 0. */
  attempt: number;
  startedAt: string;
  readyAt?: string;
  endedAt?: string;
  outcome?: 'Completed' | 'Failed' | 'Restarted' | 'Suspended' | 'Stopped';
  cause?: FailureCause;
  /** From the failure until all Jobs were ready again. */
  secondsLost?: number;
}

export interface JobSetReport extends JobSetName, JobSetStatus {
  uid: string;
  state: JobSetState;
  maxRestarts: number;
  /** What must happen next, in words; absent once the JobSet has ended. */
  waitingFor?: string;
  /** Why the cluster does not take the status. While this is set, the report is ahead of the object. */
  unrecorded?: string;
  roles: RoleReport[];
  /** The latest attempts, oldest first. */
  attempts: Attempt[];
  /** The latest failure, without its log lines. */
  lastFailure?: FailureCause;
}
