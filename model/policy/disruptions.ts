/**
 * The Jobs that fail for a pod that was told to stop. A program then often saves and exits with 0, which its Job counts
 * as a success. And under `unattended` an eviction ends the attempt at once, so that all ranks can save together.
 */
import { childJobsOf } from '../state/child-jobs.js';
import { refOf } from '../state/job-view.js';
import type { State } from '../state/state.js';
import { reasonsOfEviction } from './apply-verdict.js';
import type { FailedJob } from './failure-policy.js';

/** The Jobs of the present attempt that have such a pod, and that have not been counted yet. */
export function disruptedJobs(state: State, now: number): FailedJob[] {
  const pods = new Map(
    state.observed.departures?.flatMap((each) => ((each.cutShort ?? each.stopsAll) ? [[each.job, each]] : [])),
  );
  if (pods.size === 0) return [];
  return childJobsOf(state).slots.flatMap(({ job, outcome }) => {
    const found = job && !outcome && !job.failure && pods.get(job.uid);
    if (!found) return [];
    const what = found.cutShort
      ? 'exited with 0, but only after it was told to stop'
      : `was told to stop (${found.podReason})`;
    const message = `the pod ${found.pod} ${what}`;
    return {
      ...refOf(job),
      reason: 'Disrupted',
      message,
      at: now,
      alsoReasons: reasonsOfEviction(found, state.desired.spec),
    };
  });
}
