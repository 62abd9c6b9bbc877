/** A program that is told to stop often saves and exits with 0. Its Job counts that as a success, and it is none. */
import { childJobsOf } from '../state/child-jobs.js';
import { refOf } from '../state/job-view.js';
import type { State } from '../state/state.js';
import { reasonsOfEviction } from './apply-verdict.js';
import type { FailedJob } from './failure-policy.js';

/** The Jobs of the present attempt that have such a pod, and that have not been counted yet. */
export function cutShortJobs(state: State, now: number): FailedJob[] {
  const pods = new Map(state.observed.departures?.flatMap((each) => (each.cutShort ? [[each.job, each]] : [])));
  if (pods.size === 0) return [];
  return childJobsOf(state).slots.flatMap(({ job, outcome }) => {
    const found = job && !outcome && !job.failure && pods.get(job.uid);
    if (!found) return [];
    const message = `the pod ${found.pod} exited with 0, but only after it was told to stop`;
    return {
      ...refOf(job),
      reason: 'Disrupted',
      message,
      at: now,
      alsoReasons: reasonsOfEviction(found, state.desired.spec),
    };
  });
}
