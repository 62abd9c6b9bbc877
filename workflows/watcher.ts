import { makeContinueAsNewFunc, proxyActivities, workflowInfo } from '@temporalio/workflow';
import { HEARTBEAT_TIMEOUT } from './activities.js';

const { watchCluster } = proxyActivities<{ watchCluster(): Promise<void> }>({
  summary: 'watch JobSets, Jobs and Services',
  startToCloseTimeout: '3650 days',
  heartbeatTimeout: HEARTBEAT_TIMEOUT,
  retry: { initialInterval: '100ms', maximumInterval: '500ms' },
});

/** Has one worker watch the cluster. When its heartbeats stop, the retry goes to another: that is the election. */
export async function jobSetWatcher(): Promise<never> {
  await watchCluster();
  return makeContinueAsNewFunc({ memo: workflowInfo().memo })();
}
