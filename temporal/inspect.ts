/** Questions that Temporal answers without a worker. */
import {
  type Client,
  type WorkflowExecutionDescription,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { clip } from '../model/text.js';
import { promptly } from './connect.js';
import { Grpc, hasGrpcCode } from './errors.js';

export type Event = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];

/** A poll may last a minute, and Temporal goes on listing a poller that died for five. */
const POLLER_SILENCE_MS = 75_000;

/** Run ids by workflow id. */
export type Runs = Map<string, string>;

export async function unlessMissing<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

export type RunOnQueue = Readonly<{ taskQueue: string; workflowId: string; runId: string }>;

/** Whether the run is known, and is or was on that task queue. */
export async function ranOn(client: Client, { taskQueue, ...execution }: RunOnQueue): Promise<boolean> {
  try {
    const { namespace } = client.options;
    const { executionConfig } = await client.workflowService.describeWorkflowExecution({ namespace, execution });
    return executionConfig?.taskQueue?.name === taskQueue;
  } catch (error) {
    if (hasGrpcCode(error, Grpc.notFound)) return false;
    throw error;
  }
}

/** As a value in a query of the visibility store. */
export function quoted(text: string): string {
  return `'${text.replace(/['\\]/g, '\\$&')}'`;
}

export async function runningWorkflows(temporal: Client, taskQueue: string, filter: string): Promise<Runs> {
  const query = `TaskQueue = ${quoted(taskQueue)} AND ExecutionStatus = 'Running' AND ${filter}`;
  const runs: Runs = new Map();
  for await (const { workflowId, runId } of temporal.workflow.list({ query, pageSize: 1000 }))
    runs.set(workflowId, runId);
  return runs;
}

/** The identities of the workers that have polled the task queue lately. */
export async function workersOf(client: Client, name: string): Promise<string[]> {
  const { pollers } = await promptly(client, () =>
    client.workflowService.describeTaskQueue({ namespace: client.options.namespace, taskQueue: { name } }),
  );
  return pollers
    .filter(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds ?? 0) * 1000 < POLLER_SILENCE_MS)
    .map(({ identity }) => identity ?? 'unnamed');
}

export type Execution = Readonly<{ workflowId: string; runId: string }>;

/** The latest first. */
export async function lastEvents(
  { workflowService, options: { namespace } }: Client,
  { workflowId, runId }: Execution,
  maximumPageSize?: number,
): Promise<Event[]> {
  const request = { namespace, execution: { workflowId, runId }, maximumPageSize };
  return (await workflowService.getWorkflowExecutionHistoryReverse(request)).history?.events ?? [];
}

/** Of the last workflow task that a worker answered, if that one failed. */
export async function lastTaskFailure(
  client: Client,
  execution: Execution,
  pageSize?: number,
): Promise<Event['workflowTaskFailedEventAttributes']> {
  return (await lastEvents(client, execution, pageSize)).find(
    (event) => event.workflowTaskCompletedEventAttributes ?? event.workflowTaskFailedEventAttributes,
  )?.workflowTaskFailedEventAttributes;
}

/**
 * Why the run's workflow task keeps failing, in the words of the worker that last tried. Each signal sets the count of
 * attempts back to 1, and a worker's death raises it too, so the history has to tell.
 */
export async function whyWedged(client: Client, run: WorkflowExecutionDescription): Promise<string | undefined> {
  const attempt = run.raw.pendingWorkflowTask?.attempt ?? 0;
  if (attempt < 2) return undefined;
  // The server fails a task too, as when a signal comes while the workflow closes, and that passes.
  const failure = (await lastTaskFailure(client, run))?.failure;
  if (failure && !failure.serverFailureInfo) return clip(failure.message ?? '', 300);
  return attempt > 3 ? 'its task times out' : undefined;
}

const WORKFLOW_TASKS = 1;

/** The workflow tasks that wait for a worker, and for how long the oldest has. */
export async function backlogOf(client: Client, name: string): Promise<{ tasks: number; seconds: number }> {
  const request = {
    namespace: client.options.namespace,
    taskQueue: { name },
    taskQueueType: WORKFLOW_TASKS,
    reportStats: true,
  };
  const { stats } = await promptly(client, () => client.workflowService.describeTaskQueue(request));
  const tasks = Number(stats?.approximateBacklogCount ?? 0);
  return { tasks, seconds: tasks > 0 ? Number(stats?.approximateBacklogAge?.seconds ?? 0) : 0 };
}
