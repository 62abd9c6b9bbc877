import type { CallOptions, Kube } from '../kube/client.js';
import { KubeError } from '../kube/errors.js';
import type { Job } from '../model/api/kubernetes.js';
import { jobs } from '../model/api/resources.js';
import type { DeleteJobs } from '../model/plan/jobs.js';
import type { PodCause } from '../model/policy/pod-causes.js';
import type { Reply } from '../model/state/replies.js';
import { forEachJob, outcomeOf } from './batch.js';
import type { Task } from './context.js';
import { findCause } from './diagnose.js';
import { withFence } from './fence.js';
import { addressOf, type JobAddress, releaseJob } from './release.js';

/**
 * Deletes in the foreground. Gives undefined if the Job is gone.
 *
 * Our finalizer goes first. If it held a Job that the garbage collector is done with, a delete would put back
 * `foregroundDeletion`, and a collector that misses that change, as in a restart of the API server, never removes it.
 */
export async function deleteJob(kube: Kube, job: JobAddress, call: CallOptions): Promise<Job | undefined> {
  const remove = (): Promise<Job | object | undefined> =>
    kube.delete(jobs, job, { propagationPolicy: 'Foreground' }, call);
  const released = await releaseJob(kube, job, call, true).catch(async (error: unknown) => {
    // A Job that we may not release must stop its pods all the same.
    const live = error instanceof KubeError ? await kube.get(jobs, job, call) : undefined;
    if (live && !live.metadata.deletionTimestamp) await remove();
    throw error;
  });
  const reply = released && (await remove());
  return reply && 'spec' in reply ? reply : undefined;
}

/** The decision that dooms these Jobs is stored by now, so they need our finalizer no longer. */
export function deleteJobs(task: Task, input: DeleteJobs): Promise<Reply & { cause?: PodCause }> {
  return withFence(task, input, async ({ kube, call, view }) => {
    // Only the culprit waits for this, and its pods are the ones that are stopping already.
    const diagnosis =
      input.culprit && findCause(task, addressOf(input, input.culprit), view.finished ? 'end' : 'restart');
    const reply = await forEachJob(input, 'JobDeletionFailed', async (target) => {
      if (target.uid === input.culprit?.uid) await diagnosis;
      return outcomeOf(target, await deleteJob(kube, addressOf(input, target), call));
    });
    return { ...reply, cause: await diagnosis };
  });
}
