/** Answers what a client asks about one JobSet. */
import { KubeError } from '../kube/errors.js';
import type { Answer, Request, RequestKind, Requests } from '../model/api/requests.js';
import { jobSets } from '../model/api/resources.js';
import { reportFromObject } from '../model/state/progress.js';
import { apply } from './apply.js';
import { listJobSets, trimmed, watchJobSets } from './browse.js';
import type { Task } from './context.js';
import { notAllowed, refuseChange, refuseNamespace } from './permission.js';
import { getJobSet } from './read.js';
import { setSuspend } from './suspend.js';

export type AnyAnswer = Answer<Requests[RequestKind]['output']>;

const PROPAGATION = { background: 'Background', foreground: 'Foreground', orphan: 'Orphan' } as const;

export async function answer(task: Task, request: Request): Promise<AnyAnswer> {
  try {
    return await dispatch(task, request);
  } catch (error) {
    if (!(error instanceof KubeError) || error.passing || error.code === 409) throw error;
    if (error.code === 400) return { refusal: { kind: 'invalid', problems: [{ path: '', message: error.message }] } };
    return { refusal: { kind: 'cluster', message: error.explanation } };
  }
}

async function dispatch(task: Task, request: Request): Promise<AnyAnswer> {
  if (request.kind === 'apply') {
    const applied = await apply(task, request.input.manifest, { create: false, edit: !request.input.dryRun });
    if (applied.refusal) return applied;
    const { output } = applied;
    if (output.verdict === 'absent') return { output };
    const verdict = output.verdict === 'unchanged' ? 'unchanged' : 'configured';
    return { output: { verdict, uid: output.jobSet.metadata.uid } };
  }
  const refusal = request.input.namespace === undefined ? undefined : refuseNamespace(task, request.input.namespace);
  if (refusal) return { refusal };
  if (request.kind === 'list') return { output: await listJobSets(task, request.input) };
  if (request.kind === 'watch') return { output: await watchJobSets(task, request.input) };
  return aboutOne(task, request);
}

async function aboutOne(task: Task, request: Request<'get' | 'suspend' | 'delete'>): Promise<AnyAnswer> {
  const { namespace, name } = request.input;
  const jobSet = await getJobSet(task, request.input);
  if (!jobSet)
    return { refusal: { kind: 'notFound', message: `there is no JobSet ${name} in the namespace ${namespace}` } };
  const { uid } = jobSet.metadata;
  const locked = refuseChange(task, jobSet);

  switch (request.kind) {
    case 'get':
      return { output: { jobSet: trimmed(jobSet), report: reportFromObject(jobSet), locked } };
    case 'suspend': {
      const ended = jobSet.status?.terminalState;
      if (ended) return { refusal: notAllowed(`the JobSet ${name} has ${ended.toLowerCase()} already`) };
      const edited = await setSuspend(task, jobSet, request.input.suspend);
      if (edited.refusal) return edited;
      return edited.output ? { output: { uid } } : aboutOne(task, request);
    }
    case 'delete': {
      if (locked) return { refusal: locked };
      const propagationPolicy = PROPAGATION[request.input.cascade];
      await task.kube.delete(jobSets, jobSet.metadata, { propagationPolicy }, task.call);
      return { output: { uid } };
    }
  }
}
