import { setTimeout as sleep } from 'node:timers/promises';
import type { CallOptions, Kube } from '../kube/client.js';
import { KubeError } from '../kube/errors.js';
import type { Job } from '../model/api/kubernetes.js';
import { jobs } from '../model/api/resources.js';
import type { DeleteJobs } from '../model/plan/jobs.js';
import type { Reply } from '../model/state/replies.js';
import type { Testimony } from '../model/verdict/inquiry.js';
import { forEachJob, outcomeOf } from './batch.js';
import type { Task } from './context.js';
import { findSuspects, testify } from './diagnose.js';
import { withFence } from './fence.js';
import { addressOf, type JobAddress, releaseJob } from './release.js';

/** A failed pod goes at once with its Job, so the pods are listed first, if that is quick. */
const SUSPECTS_WAIT_MS = 500;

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
export function deleteJobs(task: Task, input: DeleteJobs): Promise<Reply & { testimony?: Testimony }> {
  return withFence(task, input, async (fenced) => {
    const { kube, call } = fenced;
    const { question } = input;
    const suspects = question && findSuspects(fenced, question);
    const testimony = question && suspects?.then((found) => testify(fenced, question, found));
    testimony?.catch(() => undefined);
    // In a hang any pod may be the cause. Otherwise only the Jobs of suspects wait, whose pods are stopping already.
    if (question?.reason === 'NoProgress') await testimony;
    const known = (suspects && (await Promise.race([suspects, sleep(SUSPECTS_WAIT_MS)]))) || [];
    const waiting = [question?.culprit.uid, ...known.map(({ witness }) => witness.job)];
    const reply = await forEachJob(input, 'JobDeletionFailed', async (target) => {
      if (waiting.includes(target.uid)) await testimony;
      return outcomeOf(target, await deleteJob(kube, addressOf(input, target), call));
    });
    return { ...reply, testimony: await testimony };
  });
}
