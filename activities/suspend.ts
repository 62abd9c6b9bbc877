/** Suspends or resumes a JobSet by editing its spec, which is the one desired state. */
import { unless } from '../kube/errors.js';
import type { Answer } from '../model/api/requests.js';
import { jobSets } from '../model/api/resources.js';
import type { JobSet } from '../model/api/types.js';
import type { Preconditions, Reply } from '../model/state/replies.js';
import type { Caller, Task } from './context.js';
import { viewFor, withFence } from './fence.js';
import { refuseChange, refuseSuspension } from './permission.js';

/** The output is undefined if the object has changed since it was read. */
export async function setSuspend(task: Caller, jobSet: JobSet, suspend: boolean): Promise<Answer<JobSet | undefined>> {
  const refusal = refuseChange(task, jobSet) ?? refuseSuspension(jobSet, suspend);
  if (refusal) return { refusal };
  if ((jobSet.spec.suspend ?? false) === suspend) return { output: jobSet };
  const patch = { metadata: { resourceVersion: jobSet.metadata.resourceVersion }, spec: { suspend } };
  return { output: await unless([404, 409], task.kube.patch(jobSets, jobSet.metadata, 'merge', patch, task.call)) };
}

export function obeySignal(
  task: Task,
  input: Preconditions & { suspend: boolean },
): Promise<Reply & { refused?: string }> {
  return withFence(task, input, async (fenced) => {
    const { closed } = await task.openness.check(input.namespace, task.call);
    const answer = closed ? { refusal: closed } : await setSuspend(fenced, fenced.jobSet, input.suspend);
    if (answer.refusal)
      return { refused: 'message' in answer.refusal ? answer.refusal.message : 'the edit is invalid' };
    return answer.output ? { jobSet: viewFor(task, input, answer.output) } : { obstacles: [{}] };
  });
}
