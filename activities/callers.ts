/** A workflow on any task queue may schedule activities on ours, or continue as one of our workflows. Neither counts. */
import { ApplicationFailure, Context } from '@temporalio/activity';
import { Grpc, hasGrpcCode } from '../temporal/errors.js';

const RUNS_KEPT = 10_000;

async function ranHere(runId: string): Promise<boolean> {
  const { client, info } = Context.current();
  const execution = { workflowId: info.workflowExecution?.workflowId, runId };
  try {
    const { namespace } = client.options;
    const { executionConfig } = await client.workflowService.describeWorkflowExecution({ namespace, execution });
    return executionConfig?.taskQueue?.name === info.taskQueue;
  } catch (error) {
    if (hasGrpcCode(error, Grpc.notFound)) return false;
    throw error;
  }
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
