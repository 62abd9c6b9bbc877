/** A program that is told to stop often saves and exits with 0. Its Job counts that as a success, and it is none. */
import { childJobsOf } from '../state/child-jobs.js';
import { refOf } from '../state/job-view.js';
import type { State } from '../state/state.js';
import type { FailedJob } from './failure-policy.js';

/** The Jobs of the present attempt that have such a pod, and that have not been counted yet. */
export function cutShortJobs(state: State, now: number): FailedJob[] {
  const { cutShort = [] } = state.observed;
  if (cutShort.length === 0) return [];
  return childJobsOf(state).roles.flatMap(({ role, slots }) =>
    slots.flatMap(({ job, outcome }) => {
      const found = job && !outcome && !job.failure && cutShort.find((each) => each.job === job.uid);
      if (!found) return [];
      const { pod, node, index, disruption } = found;
      const { completions = 1, podFailurePolicy } = role.template.spec;
      const failsJob = podFailurePolicy?.rules.some(
        ({ action, onPodConditions = [] }) =>
          action === 'FailJob' && onPodConditions.some(({ type }) => type === 'DisruptionTarget'),
      );
      return {
        ...refOf(job),
        reason: 'Disrupted',
        message: `the pod ${pod} exited with 0, but only after it was told to stop`,
        at: now,
        // The Job would have failed so, had the pod exited with any other code.
        alsoReason: disruption && failsJob ? 'PodFailurePolicy' : undefined,
        known: { pod, node, rank: job.index * completions + index, exitCode: 0, podReason: disruption },
      };
    }),
  );
}
