/**
 * The time by which a JobSet's workflow decides. `Date.now()` will not do: when a local activity outlasts its workflow
 * task, the SDK gives the time of the next task, and a replay gives the time at which the activity ended. So this clock
 * stands still while local activities run.
 */
import type { WorkflowInterceptors } from '@temporalio/workflow';

/** Workflows share their modules, and each has its own globals. */
const own = globalThis as { clockTime?: number };

export function clock(): number {
  return own.clockTime ?? Date.now();
}

/**
 * For a timer that has fired. A replay may give a later time to the task that set it, if a local activity outlasted that
 * task. What the timer was set for must be due all the same.
 */
export function advanceClockTo(time: number): void {
  if (own.clockTime !== undefined) own.clockTime = Math.max(own.clockTime, time);
}

export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next) {
          const isNews = input.activation.jobs?.some(
            (job) => !job.resolveActivity?.isLocal && !job.queryWorkflow && !job.notifyHasPatch,
          );
          if (isNews) own.clockTime = Math.max(own.clockTime ?? 0, Date.now());
          next(input);
        },
      },
    ],
  };
}
