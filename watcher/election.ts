/** Keeps one watcher going for the task queue. Its memo also records what the queue serves. */
import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { watcherWorkflowId } from '../model/api/names.js';
import { same } from '../model/digest.js';
import { SetupError } from '../model/setup-error.js';
import { unlessMissing } from '../temporal/inspect.js';

export interface Scope {
  /** The UID of `kube-system`. */
  cluster: string;
  namespaces?: string[];
}

export async function ensureWatcher(temporal: Client, taskQueue: string, scope: Scope): Promise<void> {
  const workflowId = watcherWorkflowId(taskQueue);
  const ours = { cluster: scope.cluster, namespaces: scope.namespaces && [...new Set(scope.namespaces)].sort() };
  const last = await unlessMissing(temporal.workflow.getHandle(workflowId).describe());
  // A watcher that was terminated still speaks for the queue, or a stray worker could claim it in the gap.
  const served = last?.memo?.scope as Scope | undefined;
  if (served && !same(served, ours)) {
    throw new SetupError(
      `the task queue "${taskQueue}" serves ${difference(served, ours)}. Use another --task-queue or, to change what ` +
        `this one serves, stop its workers and run: temporal workflow delete --workflow-id ${workflowId}`,
    );
  }
  if (last?.status.name === 'RUNNING') return;
  try {
    const staticSummary = 'Watches the cluster for all JobSets of this task queue';
    await temporal.workflow.start('jobSetWatcher', { workflowId, taskQueue, memo: { scope: ours }, staticSummary });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    await ensureWatcher(temporal, taskQueue, scope);
  }
}

function difference(served: Scope, ours: Scope): string {
  if (served.cluster !== ours.cluster)
    return `another cluster (its kube-system has the UID ${served.cluster}, ours ${ours.cluster})`;
  const list = ({ namespaces }: Scope): string =>
    namespaces ? `the namespaces ${namespaces.join(', ')}` : 'all namespaces';
  return `${list(served)}, but this worker is set to ${list(ours)}`;
}
