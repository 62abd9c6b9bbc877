/** A failure in few words, the same wherever it surfaces. */
import type { FailureCause, JobSetReport } from './report.js';

/** The reasons for which a JobSet fails because a Job did. */
const FOR_A_JOB = ['FailedJobs', 'ReachedMaxRestarts', 'FailJobSetFailurePolicyAction'];

/** Begins the part of a condition's message that names the Job. */
export const FIRST_FAILED_JOB = 'first failed Job: ';

export function howItEnded({ reason, exitCode, podReason }: FailureCause): string {
  const detail = podReason && podReason !== 'Error' ? podReason : undefined;
  return exitCode === undefined ? (detail ?? reason) : `exit code ${exitCode}${detail ? ` (${detail})` : ''}`;
}

/** Such as `train-workers-2-0-x7k2p: exit code 137 (OOMKilled)`. */
export function briefCause(cause: FailureCause): string {
  return `${cause.pod ?? cause.job}: ${howItEnded(cause)}`;
}

/** Such as `is Held (FailedJobs), and waits for someone to mend it`. */
export function standingOf({ state, conditions, waitingFor }: JobSetReport): string {
  const held = conditions.find(({ type, status }) => type === 'Held' && status === 'True');
  return `is ${state}${held ? ` (${held.reason})` : ''}${waitingFor ? `, and waits for ${waitingFor}` : ''}`;
}

/** The failure that ended the JobSet, if one did. */
export function fatalCause({ conditions, lastFailure, attempts }: JobSetReport): FailureCause | undefined {
  const failed = conditions.some(({ type, reason }) => type === 'Failed' && FOR_A_JOB.includes(reason));
  return failed ? (attempts.at(-1)?.cause ?? lastFailure) : undefined;
}

/**
 * What to append to the message of the `Failed` condition, which is written before the pods are read. It has nothing
 * from the log, since no codec encrypts the message of a workflow's failure.
 */
export function culpritClause(report: JobSetReport): string {
  const cause = fatalCause(report);
  return cause?.pod ? `; pod ${briefCause(cause)}` : '';
}
