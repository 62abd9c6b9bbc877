/**
 * The time by which a JobSet's workflow decides. `Date.now()` will not do: when a local activity outlasts its workflow
 * task, the SDK gives the time of the next task, and a replay gives the time at which the activity ended. So this clock
 * stands still while local activities run.
 */
import type { WorkflowInterceptors } from '@temporalio/workflow';

let time: number | undefined;

export function clock(): number {
  return time ?? Date.now();
}

export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next) {
          const isNews = input.activation.jobs?.some(
            (job) => !job.resolveActivity?.isLocal && !job.queryWorkflow && !job.notifyHasPatch,
          );
          if (isNews) time = Date.now();
          next(input);
        },
      },
    ],
  };
}
