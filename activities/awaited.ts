/** The fence for a client's writes, which have no precondition on the object. */
import { Context } from '@temporalio/activity';

/**
 * A worker that was frozen or cut off receives tasks that another has long since done, or that the client has
 * withdrawn. Doing one then would undo later edits, or bring back a deleted JobSet.
 */
export async function confirmStillAwaited(): Promise<void> {
  const { client, info } = Context.current();
  const { workflowId = '', runId } = info.workflowExecution ?? {};
  const { status, raw } = await client.workflow.getHandle(workflowId, runId).describe();
  const isPending = info.isLocal || raw.pendingActivities?.some(({ activityId }) => activityId === info.activityId);
  if (status.name !== 'RUNNING' || !isPending) throw new Error('nobody waits for this task any more');
}
