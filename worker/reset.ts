/** Resets a JobSet's run that another build began, so that this one can carry on from its checkpoint. */
import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import type { InjectedSinks } from '@temporalio/worker';
import type { Logger } from 'pino';
import { promptly } from '../temporal/connect.js';
import { reasonOf } from '../temporal/errors.js';
import { unlessMissing } from '../temporal/inspect.js';
import type { BuildSinks } from '../workflows/build.js';
import { newsSignal } from '../workflows/messages.js';

type Execution = Readonly<{ workflowId: string; runId: string }>;

/** `ResetReapplyExcludeType` SIGNAL and UPDATE. The new run reads those that are still due from the old one's history. */
const NOT_DELIVERED_AGAIN = [1, 2];

/** The SDK waits for a sink before it fails the task. So no other worker has that task meanwhile. */
export function buildSinks(temporal: Client, log: Logger): InjectedSinks<BuildSinks> {
  const fn = ({ workflowId, runId }: Execution): Promise<void> =>
    // One deadline for all calls keeps a worker that was frozen from resetting a run which has been replaced since.
    promptly(temporal, () => resetIfHeld(temporal, { workflowId, runId }), 8000).then(
      (done) => void (done && log.info({ workflowId }, 'reset a run of another release')),
      (error) => log.warn({ workflowId, fault: reasonOf(error) }, 'cannot reset a run of another release'),
    );
  return { build: { isAnothers: { fn, callDuringReplay: true } } };
}

/**
 * Temporal would carry out a second reset too, and so end the run that the first began. Only the worker that holds
 * the run's workflow task may reset it. A query is no such task, so a worker that has one signals the run instead.
 */
async function resetIfHeld(temporal: Client, execution: Execution): Promise<boolean> {
  const {
    workflowService: service,
    options: { namespace, identity },
  } = temporal;
  const latest = await service.getWorkflowExecutionHistoryReverse({ namespace, execution, maximumPageSize: 1 });
  const [last] = latest.history?.events ?? [];
  const holder = last?.workflowTaskStartedEventAttributes?.identity;
  // The retries of a failed task are not in the history. No query is sent out meanwhile, so we hold the task.
  const isRetry = last?.workflowTaskFailedEventAttributes ?? last?.workflowTaskTimedOutEventAttributes;
  if (holder !== identity && !isRetry) {
    if (!holder)
      await unlessMissing(temporal.workflow.getHandle(execution.workflowId, execution.runId).signal(newsSignal));
    return false;
  }
  const { history } = await service.getWorkflowExecutionHistory({ namespace, execution, maximumPageSize: 200 });
  const firstTask = history?.events?.find((event) => event.workflowTaskStartedEventAttributes);
  await service.resetWorkflowExecution({
    namespace,
    workflowExecution: execution,
    workflowTaskFinishEventId: firstTask?.eventId,
    resetReapplyExcludeTypes: NOT_DELIVERED_AGAIN,
    reason: 'another release of temporal-jobset carries this run on',
    requestId: randomUUID(),
    identity,
  });
  return true;
}
