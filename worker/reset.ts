/** Resets a JobSet's run that this build cannot replay, so that a new run can carry on from its checkpoint. */
import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import type { InjectedSinks } from '@temporalio/worker';
import type { Logger } from 'pino';
import { promptly } from '../temporal/connect.js';
import { reasonOf } from '../temporal/errors.js';
import { type Execution, lastEvents, lastTaskFailure, unlessMissing } from '../temporal/inspect.js';
import type { BuildSinks } from '../workflows/build.js';
import { newsSignal } from '../workflows/messages.js';

/** `ResetReapplyExcludeType` SIGNAL and UPDATE. The new run reads those that are still due from the old one's history. */
const NOT_DELIVERED_AGAIN = [1, 2];

/** Of `WorkflowTaskFailedCause`. */
const NON_DETERMINISTIC_ERROR = 24;

/** The SDK waits for a sink before it answers the task. So no other worker has that task meanwhile. */
export function buildSinks(temporal: Client, log: Logger): InjectedSinks<BuildSinks> {
  const sink = (what: string, level: 'info' | 'warn', isDue: typeof isHeld) => ({
    callDuringReplay: true,
    async fn({ workflowId, runId }: Execution): Promise<void> {
      const resetIfDue = async (): Promise<void> => {
        if (!(await isDue(temporal, { workflowId, runId }))) return;
        await reset(temporal, { workflowId, runId }, `temporal-jobset carries on ${what}`);
        log[level]({ workflowId, runId }, `reset ${what}`);
      };
      // One deadline for all calls keeps a worker that was frozen from resetting a run which has been replaced since.
      await promptly(temporal, resetIfDue, 8000).catch((error) =>
        log.warn({ workflowId, fault: reasonOf(error) }, `cannot reset ${what}`),
      );
    },
  });
  return {
    build: {
      isAnothers: sink('a run of another release', 'info', isHeld),
      isReplayed: sink('a run that may not replay', 'warn', hasDiverged),
    },
  };
}

/**
 * Temporal would carry out a second reset too, and so end the run that the first began. Only the worker that holds
 * the run's workflow task may reset it. A query is no such task, so a worker that has one signals the run instead.
 */
async function isHeld(temporal: Client, execution: Execution): Promise<boolean> {
  const [last] = await lastEvents(temporal, execution, 1);
  // The retries of a failed task are not in the history. No query is sent out meanwhile, so we hold the task.
  if (last?.workflowTaskFailedEventAttributes ?? last?.workflowTaskTimedOutEventAttributes) return true;
  const holder = last?.workflowTaskStartedEventAttributes?.identity;
  if (!holder)
    await unlessMissing(temporal.workflow.getHandle(execution.workflowId, execution.runId).signal(newsSignal));
  return holder === temporal.options.identity;
}

/** Whether the last task failed because its replay did not match the history. Every later one would fail alike. */
async function hasDiverged(temporal: Client, execution: Execution): Promise<boolean> {
  const cause: number | null | undefined = (await lastTaskFailure(temporal, execution, 10))?.cause;
  return cause === NON_DETERMINISTIC_ERROR && isHeld(temporal, execution);
}

async function reset(
  { workflowService: service, options }: Client,
  execution: Execution,
  reason: string,
): Promise<void> {
  const { namespace, identity } = options;
  const { history } = await service.getWorkflowExecutionHistory({ namespace, execution, maximumPageSize: 200 });
  const firstTask = history?.events?.find((event) => event.workflowTaskStartedEventAttributes);
  await service.resetWorkflowExecution({
    namespace,
    workflowExecution: execution,
    workflowTaskFinishEventId: firstTask?.eventId,
    resetReapplyExcludeTypes: NOT_DELIVERED_AGAIN,
    reason,
    requestId: randomUUID(),
    identity,
  });
}
