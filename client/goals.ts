/** What `wait` can wait for. */
import type { JobSetReport } from '../model/api/report.js';
import { JobSetDeletedError, JobSetError, JobSetFailedError, titleOf } from './errors.js';

export type WaitGoal = 'Completed' | 'Failed' | 'Finished' | 'Running' | 'Ready' | 'Suspended';

export type Predicate = (report: JobSetReport) => boolean;

/** A JobSet that completed was running and ready on its way, even if nobody looked just then. */
export const GOALS: Record<WaitGoal, { met: Predicate; endOnly?: true }> = {
  Completed: { met: ({ state }) => state === 'Completed', endOnly: true },
  Failed: { met: ({ state }) => state === 'Failed', endOnly: true },
  Finished: { met: ({ state }) => state === 'Completed' || state === 'Failed', endOnly: true },
  Running: { met: ({ state }) => state === 'Running' || state === 'Completed' },
  Ready: { met: (report) => report.state === 'Completed' || (report.state === 'Running' && allReady(report)) },
  Suspended: {
    met: ({ state, replicatedJobsStatus: roles }) => state === 'Suspended' && roles.every(({ active }) => active === 0),
  },
};

function allReady({ roles, replicatedJobsStatus }: JobSetReport): boolean {
  return roles.every(({ name, replicas }) => {
    const counts = replicatedJobsStatus.find((role) => role.name === name);
    return (counts ? counts.ready + counts.succeeded : 0) >= replicas;
  });
}

/** Why a JobSet that has ended will never meet the goal. */
export function missed(report: JobSetReport): JobSetError {
  if (report.state === 'Failed') return new JobSetFailedError(report);
  if (report.state === 'Deleted') return new JobSetDeletedError(report);
  return new JobSetError(`${titleOf(report)} has completed, so what was awaited cannot happen any more`);
}
