import type { JobRef } from '../model/job-view.js';
import type { PodCause } from '../model/pod-causes.js';
import { jobs } from '../model/resources.js';
import { forEachJob, outcomeOf } from './batch.js';
import type { Task } from './context.js';
import { findCause } from './diagnose.js';
import { type Basis, type Reply, withLease } from './lease.js';
import { addressOf, releaseJob } from './release.js';

export interface DeleteJobs extends Basis {
  jobs: JobRef[];
  /** The Job whose failure is to be explained, before its pods go. */
  culprit?: JobRef;
}

/** The decision that dooms these Jobs is stored by now, so they need our finalizer no longer. */
export function deleteJobs(task: Task, input: DeleteJobs): Promise<Reply & { cause?: PodCause }> {
  return withLease(task, input, async ({ kube, call, view }) => {
    // Only the culprit waits for this, and its pods are the ones that are stopping already.
    const inquest =
      input.culprit && findCause(task, addressOf(input, input.culprit), view.finished ? 'end' : 'restart');
    const reply = await forEachJob(input, 'JobDeletionFailed', async (target) => {
      if (target.uid === input.culprit?.uid) await inquest;
      const address = addressOf(input, target);
      const existed = await kube.delete(jobs, address, { propagationPolicy: 'Foreground' }, call);
      return outcomeOf(target, existed ? await releaseJob(kube, address, call, true) : undefined);
    });
    return { ...reply, cause: await inquest };
  });
}
