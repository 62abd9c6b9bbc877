/** The question of why a Job failed, as the workflow holds it, and what an activity answers. */
import type { FailureCause, StackGroup } from '../api/report.js';
import type { Budget, Streak } from '../state/ledger.js';
import type { JobRef } from '../state/job-view.js';
import type { Evidence } from './verdict.js';
import type { Witness } from './witness.js';

/** The failed Job whose pods are yet to be asked. With a `pod`, the Job's others are known to have followed that one. */
export type Culprit = JobRef & Readonly<{ pod?: string; failedAt?: number; budget?: Budget }>;

export type Question = Readonly<{
  culprit: Culprit;
  reason: string;
  at: number;
  /** For a hang: since when there has been no progress. */
  began?: number;
  /** Absent if the Job restarts alone, so that the failure cannot have begun in another. */
  attempt?: number;
}>;

/** `logs` is a list of `KeptLog`, as JSON, gzipped, in Base64. */
export type Testimony = Readonly<{
  witnesses: readonly Witness[];
  complete?: true;
  stacks?: StackGroup[];
  logs?: string;
}>;

/** That of the latest failure. */
export type Inquiry = Evidence &
  Readonly<{
    job: JobRef;
    message: string;
    /** No node is looked at after this, and no decision waits any longer. */
    until: number;
    heard?: true;
    stacks?: StackGroup[];
    /** Once the failure policy has decided: on what cause, in the attempt that began at `startedAt`, and at what cost. */
    decision?: Readonly<{ cause: FailureCause; startedAt: string; budget?: Budget }>;
    /** What the verdict has put on a node's record, so that a later one can take it back. */
    blamed?: Readonly<{ node?: string; streakBefore?: Streak }>;
  }>;
