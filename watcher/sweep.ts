/** Finds what no event reports: a workflow that was terminated or reset, or that outlived its JobSet. */
import pLimit from 'p-limit';
import { JOB_SET_WORKFLOW, ttlWorkflowId, workflowId } from '../model/api/names.js';
import { runningWorkflows, type Runs } from '../temporal/inspect.js';
import type { Cache, CachedJobSet } from './cache.js';
import { callTemporal, type Watch } from './context.js';
import type { Informer } from './informer.js';
import { needsWorkflow } from './signals.js';

const SWEPT = `WorkflowType IN ('${JOB_SET_WORKFLOW}', 'jobSetTtl')`;

/** Temporal's list lags, so it only says whom to ask. Asking a workflow that is well does no harm. */
export async function sweep(watch: Watch, informers: Informer[], last: Runs): Promise<Runs> {
  const { taskQueue } = watch;
  const runs = await callTemporal(watch, (temporal) => runningWorkflows(temporal, taskQueue, SWEPT));
  const unclaimed = new Set(runs.keys());
  for (const informer of informers) {
    if (await informer.checkWatches()) {
      // News that finds no workflow starts one, which then names the refusal.
      for (const { ref, view } of informer.cache.jobSets.values()) {
        if (needsWorkflow(view) && !runs.has(workflowId(taskQueue, ref.namespace, ref.name)))
          informer.signals.add(ref, 'soon', {});
      }
      continue;
    }
    if (!informer.synced) continue;
    informer.cleanup.considerAll();
    for (const known of informer.cache.jobSets.values()) {
      const { ref, view } = known;
      if (!runs.has(ttlWorkflowId(taskQueue, ref.uid))) informer.ensureTtl(known);
      if (!needsWorkflow(view)) continue;
      informer.workloads.consider(known);
      const id = workflowId(taskQueue, ref.namespace, ref.name);
      unclaimed.delete(id);
      // A status may be wrong with no workflow knowing, as when a workflow task was lost after it had written one.
      const sameRun = runs.has(id) && (last.get(id) ?? runs.get(id)) === runs.get(id);
      if (!sameRun || !informer.cache.statusAgrees(known) || awaitsAnswer(informer.cache, known))
        informer.signals.add(ref, 'soon', { census: true });
    }
  }
  await pLimit(8).map([...unclaimed], async (id) => {
    const [namespace, name] = id.slice(taskQueue.length + 1).split('/');
    const informer = informers.find((informer) => (informer.namespace ?? namespace) === namespace);
    if (name !== undefined && (informer?.synced || informer?.cache.watchFailure)) await informer.signals.question(id);
  });
  return runs;
}

/** The news may have been overtaken by older news, from a watcher that has been replaced. */
function awaitsAnswer({ inPlace }: Cache, { ref, status }: CachedJobSet): boolean {
  const { attempt = 0, complete } = inPlace.get(ref.uid)?.gathering ?? {};
  return complete !== undefined || attempt - 1 > (status?.previousInPlaceRestartAttempt ?? -1);
}
