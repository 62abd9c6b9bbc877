/** The two ways in which a workflow runs an activity. */
import { CancellationScope, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';

type Input<Name extends keyof Activities> = Parameters<Activities[Name]>[0];
type Output<Name extends keyof Activities> = Awaited<ReturnType<Activities[Name]>>;

export type Call = <Name extends keyof Activities>(
  name: Name,
  summary: string,
  input: Input<Name>,
) => Promise<Output<Name>>;

function invoke<Name extends keyof Activities>(proxy: object, name: Name, input: Input<Name>): Promise<Output<Name>> {
  return (proxy as Record<Name, (input: Input<Name>) => Promise<Output<Name>>>)[name](input);
}

/** The heartbeat timeout is what the death of a worker costs. */
export const HEARTBEAT_TIMEOUT = '6s';

/** Through the task queue: that it was scheduled is durable before it starts, and it is retried until it succeeds. */
export const queued: Call = (name, summary, input) =>
  invoke(
    proxyActivities({
      summary,
      startToCloseTimeout: '2m',
      heartbeatTimeout: HEARTBEAT_TIMEOUT,
      retry: { initialInterval: '200ms', maximumInterval: '3s' },
    }),
    name,
    input,
  );

/**
 * As a local activity, within the workflow task, which spares two round trips to the server. It holds back signals
 * while it runs, so it gets one short try and then goes through the queue. If the worker dies, the whole task runs
 * again and may decide otherwise; the ledger's revision on the object then shows the workflow that it is behind.
 */
export async function quick<Name extends keyof Activities>(
  name: Name,
  summary: string,
  input: Input<Name>,
): Promise<Output<Name>> {
  try {
    const options = { summary, scheduleToCloseTimeout: '5s', retry: { maximumAttempts: 1 } } as const;
    return await invoke(proxyLocalActivities(options), name, input);
  } catch (error) {
    if (CancellationScope.current().consideredCancelled) throw error;
    return await queued(name, summary, input);
  }
}
