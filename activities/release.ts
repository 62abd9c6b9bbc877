/** The one place where our finalizer is removed. */
import type { CallOptions, Kube } from '../kube/client.js';
import type { Job } from '../model/api/kubernetes.js';
import { FINALIZER, jobName } from '../model/api/names.js';
import { jobs } from '../model/api/resources.js';
import type { JobSetName } from '../model/api/types.js';
import type { ReleaseJobs } from '../model/plan/jobs.js';
import type { JobRef } from '../model/state/job-view.js';
import type { Reply } from '../model/state/replies.js';
import type { Result } from '../model/state/state.js';
import { forEachJob, outcomeOf } from './batch.js';
import type { Task } from './context.js';
import { readResults } from './results.js';

export type JobAddress = Pick<Job['metadata'], 'namespace' | 'name' | 'uid'>;

export function addressOf({ namespace, name }: JobSetName, { role, index, uid }: JobRef): JobAddress {
  return { namespace, name: jobName(name, role, index), uid };
}

/** Gives undefined if the Job is gone. The patch names our finalizer alone, so it cannot drop another's. */
export function releaseJob(kube: Kube, job: JobAddress, call?: CallOptions, doomed = false): Promise<Job | undefined> {
  // Keeping track of who set which field is half the API server's work on a write, and of no use on a doomed Job.
  const untrack = doomed && { managedFields: [{}] };
  const patch = { metadata: { uid: job.uid, '$deleteFromPrimitiveList/finalizers': [FINALIZER], ...untrack } };
  return kube.unlessGone(jobs, job, kube.patch(jobs, job, 'strategic', patch, call), call);
}

/** Needs no fence: once a Job may go, nothing can take that back. */
export async function releaseJobs(task: Task, input: ReleaseJobs): Promise<Reply & { results?: Result[] }> {
  const { kube, call } = task;
  const results = await readResults(task, input);
  const reply = await forEachJob(input, 'JobUpdateFailed', async (target) => {
    const outcome = outcomeOf(target, await releaseJob(kube, addressOf(input, target), call));
    return outcome.job?.tracked ? { ...outcome, stuck: true } : outcome;
  });
  return results.length > 0 ? { ...reply, results } : reply;
}
