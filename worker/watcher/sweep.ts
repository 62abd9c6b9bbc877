/** Finds what no event reports: a workflow that was terminated or reset, or that outlived its JobSet. */
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { hasEnded } from '../../model/job-view.js';
import { ttlWorkflowId, workflowId } from '../../model/names.js';
import { JOB_SET_WORKFLOW } from '../../workflows/messages.js';
import { callTemporal, type Watch } from './context.js';
import { needsWorkflow } from './courier.js';
import type { KnownJobSet, Mirror } from './mirror.js';
import type { Post } from './post.js';

const SWEPT = `WorkflowType IN ('${JOB_SET_WORKFLOW}', 'jobSetTtl')`;

/** Run ids by workflow id. */
export type Runs = Map<string, string>;

/** Temporal's list lags, so it only says whom to ask. Asking a workflow that is well does no harm. */
export async function sweep(watch: Watch, posts: Post[], last: Runs): Promise<Runs> {
  const { taskQueue } = watch;
  const runs = await callTemporal(watch, (temporal) => runningWorkflows(temporal, taskQueue, SWEPT));
  const unclaimed = new Set(runs.keys());
  for (const post of posts) {
    if (await post.checkWatches()) {
      for (const { ref, view } of post.mirror.jobSets.values()) {
        if (needsWorkflow(view) && !runs.has(workflowId(taskQueue, ref.namespace, ref.name)))
          post.courier.ensureWorkflow(ref);
      }
      continue;
    }
    if (!post.synced) continue;
    post.janitor.considerAll();
    for (const known of post.mirror.jobSets.values()) {
      const { ref, view } = known;
      if (!runs.has(ttlWorkflowId(taskQueue, ref.uid))) post.ensureTtl(known);
      if (!needsWorkflow(view)) continue;
      const id = workflowId(taskQueue, ref.namespace, ref.name);
      unclaimed.delete(id);
      const sameRun = runs.has(id) && (last.get(id) ?? runs.get(id)) === runs.get(id);
      if (!sameRun || !statusAgrees(post.mirror, known)) post.courier.post(ref, 'soon', { census: true });
    }
  }
  await pLimit(8).map([...unclaimed], async (id) => {
    const [namespace, name] = id.slice(taskQueue.length + 1).split('/');
    const post = posts.find((post) => (post.namespace ?? namespace) === namespace);
    if (name !== undefined && (post?.synced || post?.mirror.watchFailure)) await post.courier.question(id);
  });
  return runs;
}

export async function runningWorkflows(temporal: Client, taskQueue: string, filter: string): Promise<Runs> {
  const queue = taskQueue.replace(/['\\]/g, '\\$&');
  const query = `TaskQueue = '${queue}' AND ExecutionStatus = 'Running' AND ${filter}`;
  const runs: Runs = new Map();
  for await (const { workflowId, runId } of temporal.workflow.list({ query, pageSize: 1000 }))
    runs.set(workflowId, runId);
  return runs;
}

/** A status may be wrong with no workflow knowing, as when a workflow task was lost after it had written one. */
function statusAgrees(mirror: Mirror, { ref, view, status }: KnownJobSet): boolean {
  const live = mirror
    .jobsOf(ref.uid)
    .map(({ view }) => view)
    .filter((job) => !job.deleting && !hasEnded(job));
  // Under Kueue, `ready` also counts the Jobs that succeeded.
  const counters = ['active', 'suspended', ...(view.queued ? [] : (['ready'] as const))] as const;
  return counters.every(
    (counter) =>
      live.filter((job) => job[counter]).length ===
      status?.replicatedJobsStatus?.reduce((sum, role) => sum + role[counter], 0),
  );
}
