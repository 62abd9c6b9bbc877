import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { clip } from '../model/text.js';

/**
 * Why the run's workflow task keeps failing, in the words of the worker that last tried. Each signal sets the count of
 * attempts back to 1, and a worker's death raises it too, so the history has to tell.
 */
export async function whyWedged(client: Client, run: WorkflowExecutionDescription): Promise<string | undefined> {
  const attempt = run.raw.pendingWorkflowTask?.attempt ?? 0;
  if (attempt < 2) return undefined;
  const { history } = await client.workflowService.getWorkflowExecutionHistoryReverse({
    namespace: client.options.namespace,
    execution: { workflowId: run.workflowId, runId: run.runId },
  });
  const last = history?.events?.find(
    (event) => event.workflowTaskCompletedEventAttributes ?? event.workflowTaskFailedEventAttributes,
  );
  // The server fails a task too, as when a signal comes while the workflow closes, and that passes.
  const failure = last?.workflowTaskFailedEventAttributes?.failure;
  if (failure && !failure.serverFailureInfo) return clip(failure.message ?? '', 300);
  return attempt > 3 ? 'its task times out' : undefined;
}
