/** Suspends or resumes a JobSet by editing its spec, which is the one desired state. */
import { unless } from '../kube/errors.js';
import type { Answer } from '../model/requests.js';
import { jobSets } from '../model/resources.js';
import type { JobSet } from '../model/types.js';
import type { Task } from './context.js';
import { type Basis, type Reply, viewFor, withLease } from './lease.js';
import { refuseChange, refuseSuspension } from './permission.js';

/** The output is undefined if the object has changed since it was read. */
export async function setSuspend(task: Task, jobSet: JobSet, suspend: boolean): Promise<Answer<JobSet | undefined>> {
  const refusal = refuseChange(task, jobSet) ?? refuseSuspension(jobSet, suspend);
  if (refusal) return { refusal };
  if ((jobSet.spec.suspend ?? false) === suspend) return { output: jobSet };
  const patch = { metadata: { resourceVersion: jobSet.metadata.resourceVersion }, spec: { suspend } };
  return { output: await unless([404, 409], task.kube.patch(jobSets, jobSet.metadata, 'merge', patch, task.call)) };
}

export function obeySignal(task: Task, input: Basis & { suspend: boolean }): Promise<Reply & { refused?: string }> {
  return withLease(task, input, async (lease) => {
    const answer = await setSuspend(lease, lease.jobSet, input.suspend);
    if (answer.refusal)
      return { refused: 'message' in answer.refusal ? answer.refusal.message : 'the edit is invalid' };
    return answer.output ? { jobSet: viewFor(task, input, answer.output) } : { obstacles: [{}] };
  });
}
