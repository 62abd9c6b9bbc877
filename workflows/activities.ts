/** The ways in which a workflow runs an activity. */
import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  condition,
  proxyActivities,
  proxyLocalActivities,
} from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import { failedRequest } from '../model/state/retries.js';
import { type Obstacle, REQUEST_FAILURES } from '../model/state/steps.js';

export type ActivityName = keyof Activities;
export type Input<Name extends ActivityName> = Parameters<Activities[Name]>[0];
export type Output<Name extends ActivityName> = Awaited<ReturnType<Activities[Name]>>;

type Call = <Name extends ActivityName>(name: Name, summary: string, input: Input<Name>) => Promise<Output<Name>>;

function invoke<Name extends ActivityName>(proxy: object, name: Name, input: Input<Name>): Promise<Output<Name>> {
  return (proxy as Record<Name, (input: Input<Name>) => Promise<Output<Name>>>)[name](input);
}

/** The heartbeat timeout is what the death of a worker costs. */
export const HEARTBEAT_TIMEOUT = '6s';

function throughQueue(nonRetryableErrorTypes: string[]): Call {
  const retry = { initialInterval: '200ms', maximumInterval: '3s', nonRetryableErrorTypes } as const;
  const options = { startToCloseTimeout: '2m', heartbeatTimeout: HEARTBEAT_TIMEOUT, retry } as const;
  return (name, summary, input) => invoke(proxyActivities({ summary, ...options }), name, input);
}

/** Through the task queue: that it was scheduled is durable before it starts. A request that fails ends it. */
export const runActivity = throughQueue([...REQUEST_FAILURES]);

/** For what nothing can go on without. */
export const runUntilDone = throughQueue([]);

/** What stands in the way, if `error` is that of an activity whose request failed. Any other is thrown. */
export function obstacleOf(error: unknown): Obstacle {
  const cause = error instanceof ActivityFailure && error.cause instanceof ApplicationFailure ? error.cause : undefined;
  const failure = REQUEST_FAILURES.find((type) => type === cause?.type);
  if (!cause || !failure) throw error;
  const [{ explanation = cause.message } = {}] = (cause.details ?? []) as { explanation?: string }[];
  return failedRequest(failure, explanation);
}

/**
 * A local activity outlasts its workflow task if it is slow, or if a query comes. Unless that task has left a command,
 * a replay takes it and the next for one, with the later time, and may then decide otherwise. This timer is that
 * command. If the activity ends within the task, the SDK drops the timer, and it costs no event.
 */
async function besideTimer<T>(summary: string, work: () => Promise<T>): Promise<T> {
  let hasEnded = false;
  condition(() => hasEnded, '1 day', { summary }).catch(() => undefined);
  try {
    return await work();
  } finally {
    hasEnded = true;
  }
}

/**
 * As a local activity, within the workflow task, which spares two round trips to the server. It holds back signals
 * while it runs, so it gets one short try and then goes through the queue. If the worker dies, the whole task runs
 * again and may decide otherwise; the ledger's revision on the object then shows the workflow that it is behind.
 */
export async function runLocally<Name extends ActivityName>(
  name: Name,
  summary: string,
  input: Input<Name>,
  fallback = runActivity,
): Promise<Output<Name>> {
  try {
    const options = { summary, scheduleToCloseTimeout: '5s', retry: { maximumAttempts: 1 } } as const;
    return await besideTimer(summary, () => invoke(proxyLocalActivities(options), name, input));
  } catch (error) {
    if (CancellationScope.current().consideredCancelled) throw error;
    return await fallback(name, summary, input);
  }
}
