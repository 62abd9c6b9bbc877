/** A workflow on any task queue may schedule activities on ours, or continue as one of our workflows. Neither counts. */
import { ApplicationFailure, Context } from '@temporalio/activity';
import { ranOn } from '../temporal/inspect.js';

const RUNS_KEPT = 10_000;

function ranHere(runId: string): Promise<boolean> {
  const { client, info } = Context.current();
  return ranOn(client, { taskQueue: info.taskQueue, workflowId: info.workflowExecution?.workflowId ?? '', runId });
}

/** Whether an earlier run of the calling workflow was on this task queue. */
export function wasOurs(_: unknown, { runId }: { runId: string }): Promise<boolean> {
  return ranHere(runId);
}

type Activity = (input: never) => Promise<unknown>;

export function forOwnWorkflows(activities: Record<string, Activity>): Record<string, Activity> {
  const known = new Set<string>();
  const guarded = (activity: Activity) => async (input: never) => {
    const { isLocal, workflowExecution: { runId = '' } = {} } = Context.current().info;
    if (!isLocal && !known.has(runId)) {
      if (!runId || !(await ranHere(runId))) {
        throw ApplicationFailure.nonRetryable(
          'only the workflows of this task queue may run its activities',
          'NotServed',
        );
      }
      if (known.size >= RUNS_KEPT) known.clear();
      known.add(runId);
    }
    return activity(input);
  };
  return Object.fromEntries(Object.entries(activities).map(([name, activity]) => [name, guarded(activity)]));
}
