/** A workflow's first step: create the object or find it, and judge it if it is new. */
import { Context } from '@temporalio/activity';
import { workflowId } from '../model/api/names.js';
import { type Answer, notAllowed, type Target } from '../model/api/requests.js';
import type { JobSet, JobSetManifest, Problem } from '../model/api/types.js';
import type { Admission, Found } from '../model/state/replies.js';
import { validate } from '../model/validation/validate.js';
import { refuseTemporal } from './answer.js';
import { apply } from './apply.js';
import { confirmStillAwaited } from './awaited.js';
import type { Task } from './context.js';
import { refuseNamespace } from './permission.js';
import { preflight } from './preflight.js';
import { describe, getJobSet, readJobs } from './read.js';

/** The output is null if there is no object to take up. */
export async function admit(
  task: Task,
  input: Target & { create?: { manifest: JobSetManifest; runId: string } },
): Promise<Answer<Admission | null>> {
  const admitted = (found: Found, problems: Problem[]): Answer<Admission> => ({ output: { ...found, problems } });

  const { taskQueue, workflowExecution } = Context.current().info;
  const expected = workflowId(taskQueue, input.namespace, input.name);
  // Under another id the watcher would not find this workflow, and would start a second one.
  if (workflowExecution?.workflowId !== expected) return { refusal: notAllowed(`the workflow id must be ${expected}`) };

  // A Reset may copy this call into a run with a new id. That never creates the object, which may have been deleted since.
  if (input.create?.runId === workflowExecution.runId) {
    const { namespace, name } = input.create.manifest?.metadata ?? {};
    if (namespace !== input.namespace || name !== input.name)
      return { refusal: notAllowed(`the manifest must be that of ${input.namespace}/${input.name}`) };
    const refusal = await refuseTemporal(task, namespace);
    if (refusal) return { refusal };
    await confirmStillAwaited();
    const answer = await apply(task, input.create.manifest, { create: true, edit: true, via: 'temporal' });
    if (answer.refusal) return answer;
    return answer.output.verdict === 'absent' ? { output: null } : admitted(describe(task, answer.output.jobSet), []);
  }
  const refusal = refuseNamespace(task, input.namespace);
  if (refusal) return { refusal };
  const jobSet = await getJobSet(task, input);
  if (!jobSet) return { output: null };
  const found = describe(task, jobSet);
  if (found.view.closed) await task.keys.provide(input.namespace);
  const isNew = found.untouched && !found.view.deleting && !found.view.foreign && !found.view.finished;
  return admitted(found, isNew ? await judge(task, jobSet, found) : []);
}

async function judge(task: Task, jobSet: JobSet, { ref, view }: Found): Promise<Problem[]> {
  const written = validate(jobSet);
  const owner = { ...ref, annotations: jobSet.metadata.annotations };
  const problems = written.length > 0 ? written : await preflight(task, owner, view.spec);
  // Validation never fails a JobSet that has Jobs already.
  return problems.length > 0 && (await readJobs(task, ref))?.jobs.length ? [] : problems;
}
