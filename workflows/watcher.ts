import { makeContinueAsNewFunc, proxyActivities, workflowInfo } from '@temporalio/workflow';

const { watchCluster } = proxyActivities<{ watchCluster(): Promise<void> }>({
  summary: 'watch JobSets, Jobs and Services',
  startToCloseTimeout: '3650 days',
  // Every JobSet waits this out when the worker dies. A heartbeat goes every 2 s, and Temporal Cloud bills each.
  heartbeatTimeout: '3.5s',
  retry: { initialInterval: '100ms', maximumInterval: '500ms' },
});

/** Has one worker watch the cluster. When its heartbeats stop, the retry goes to another: that is the election. */
export async function jobSetWatcher(): Promise<never> {
  await watchCluster();
  return makeContinueAsNewFunc({ memo: workflowInfo().memo })();
}
