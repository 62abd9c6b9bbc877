/** Answers what a client asks about one JobSet. */
import { KubeError } from '../kube/errors.js';
import { AWAITING_KUEUE } from '../model/api/kueue.js';
import type { Answer, Request, RequestKind, Requests } from '../model/api/requests.js';
import { jobSets } from '../model/api/resources.js';
import { reportFromObject } from '../model/state/progress.js';
import { clip } from '../model/text.js';
import { apply } from './apply.js';
import { confirmStillAwaited } from './awaited.js';
import { listJobSets, trimmed, watchJobSets } from './browse.js';
import type { Task } from './context.js';
import { notAllowed, refuseChange, refuseNamespace } from './permission.js';
import { getJobSet } from './read.js';
import { setSuspend } from './suspend.js';
import { whyQueued } from './workload.js';

export type AnyAnswer = Answer<Requests[RequestKind]['output']>;

const WRITES: RequestKind[] = ['apply', 'suspend', 'delete'];
const WARNINGS_KEPT = 20;
const PROPAGATION = { background: 'Background', foreground: 'Foreground', orphan: 'Orphan' } as const;

export async function answer(task: Task, request: Request): Promise<AnyAnswer> {
  if (WRITES.includes(request.kind)) await confirmStillAwaited();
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
    const heard = new Set<string>();
    const call = { ...task.call, onWarning: (text: string) => heard.add(clip(text, 1000)) };
    const writes = { create: false, edit: !request.input.dryRun, restartedAt: request.input.restartedAt };
    const applied = await apply({ ...task, call }, request.input.manifest, writes);
    if (applied.refusal) return applied;
    const { output } = applied;
    const warnings = [...heard].slice(0, WARNINGS_KEPT);
    if (output.verdict === 'absent') return { output: { ...output, warnings } };
    const verdict = output.verdict === 'unchanged' ? 'unchanged' : 'configured';
    return { output: { verdict, uid: output.jobSet.metadata.uid, warnings } };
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
    case 'get': {
      const report = reportFromObject(jobSet);
      const why = report.waitingFor === AWAITING_KUEUE && (await whyQueued(task, jobSet));
      return {
        output: {
          jobSet: trimmed(jobSet),
          report: why ? { ...report, waitingFor: `${AWAITING_KUEUE}: ${why}` } : report,
          locked,
        },
      };
    }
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
