/** Carries out what a client asks: on a worker for Temporal's clients, and in the client itself with a kubeconfig. */
import { KubeError, unless } from '../kube/errors.js';
import type { Via } from '../model/api/apply.js';
import { type Command, commandOn, encodeCommand } from '../model/api/commands.js';
import { AWAITING_KUEUE } from '../model/api/kueue.js';
import { REQUEST_ANNOTATION } from '../model/api/names.js';
import {
  type Answer,
  notAllowed,
  type Refusal,
  type Request,
  type RequestKind,
  type Requests,
} from '../model/api/requests.js';
import { jobSets } from '../model/api/resources.js';
import type { JobSet } from '../model/api/types.js';
import { clip } from '../model/text.js';
import { apply } from './apply.js';
import { listJobSets, trimmed, watchJobSets } from './browse.js';
import { settleClaims } from './claims.js';
import type { Caller } from './context.js';
import { refuseChange, refuseNamespace } from './permission.js';
import { getJobSet, reportOn } from './read.js';
import { setSuspend } from './suspend.js';
import { whyQueued } from './workload.js';

export type AnyAnswer = Answer<Requests[RequestKind]['output']>;
export type ClusterRequest = Request<Exclude<RequestKind, 'installation'>>;

const WARNINGS_KEPT = 20;
const PROPAGATION = { background: 'Background', foreground: 'Foreground', orphan: 'Orphan' } as const;

/** Throws what may pass by itself. */
export function refusalOf(error: unknown): Refusal {
  if (!(error instanceof KubeError) || error.passing || error.code === 409) throw error;
  if (error.code === 400) return { kind: 'invalid', problems: [{ path: '', message: error.message }] };
  return { kind: 'cluster', message: error.explanation };
}

/** `isShown` picks from a list or a watch. */
export async function answerRequest(
  task: Caller,
  request: ClusterRequest,
  via: Via,
  isShown: (jobSet: JobSet) => boolean = () => true,
): Promise<AnyAnswer> {
  try {
    if (request.kind === 'apply') return await applyFor(task, request.input, via);
    const refusal = request.input.namespace === undefined ? undefined : refuseNamespace(task, request.input.namespace);
    if (refusal) return { refusal };
    if (request.kind === 'list') {
      const page = await listJobSets(task, request.input);
      return { output: { ...page, items: page.items.filter(isShown) } };
    }
    if (request.kind !== 'watch') return await aboutOne(task, request);
    const batch = await watchJobSets(task, request.input);
    return { output: { ...batch, changes: batch.changes.filter(({ jobSet }) => isShown(jobSet)) } };
  } catch (error) {
    const isForbidden = via === 'kubernetes' && error instanceof KubeError && error.code === 403;
    return { refusal: isForbidden ? notAllowed(error.message) : refusalOf(error) };
  }
}

async function applyFor(
  task: Caller,
  { manifest, dryRun, restartedAt }: Requests['apply']['input'],
  via: Via,
): Promise<AnyAnswer> {
  const heard = new Set<string>();
  const call = { ...task.call, onWarning: (text: string) => heard.add(clip(text, 1000)) };
  const writes = { create: !dryRun && via === 'kubernetes', edit: !dryRun, restartedAt, via };
  const applied = await apply({ ...task, call }, manifest, writes);
  if (applied.refusal) return applied;
  const { output } = applied;
  const warnings = [...heard].slice(0, WARNINGS_KEPT);
  if (output.verdict === 'absent') return { output: { ...output, warnings } };
  return { output: { verdict: output.verdict, uid: output.jobSet.metadata.uid, warnings } };
}

/** Gives false if the object has changed since it was read. Nothing takes back a stop. */
async function writeCommand({ kube, call }: Caller, { metadata }: JobSet, command: Command): Promise<boolean> {
  if (commandOn(metadata)?.stop) return true;
  const annotations = { [REQUEST_ANNOTATION]: encodeCommand(metadata.uid, command) };
  const patch = { metadata: { resourceVersion: metadata.resourceVersion, annotations } };
  return Boolean(await unless([404, 409], kube.patch(jobSets, metadata, 'merge', patch, call)));
}

async function aboutOne(task: Caller, request: Request<'get' | 'suspend' | 'command' | 'delete'>): Promise<AnyAnswer> {
  const { namespace, name } = request.input;
  const jobSet = await getJobSet(task, request.input);
  if (!jobSet)
    return { refusal: { kind: 'notFound', message: `there is no JobSet ${name} in the namespace ${namespace}` } };
  const { uid } = jobSet.metadata;
  const locked = refuseChange(task, jobSet);

  switch (request.kind) {
    case 'get': {
      const report = reportOn(task, jobSet);
      const why = report.waitingFor === AWAITING_KUEUE && (await whyQueued(task, jobSet));
      return {
        output: {
          jobSet: trimmed(jobSet),
          report: why ? { ...report, waitingFor: `${AWAITING_KUEUE}: ${why}` } : report,
          locked,
          encrypted: task.settings.encrypted,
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
    case 'command': {
      if (locked) return { refusal: locked };
      const isDone = jobSet.status?.terminalState ?? (await writeCommand(task, jobSet, request.input));
      return isDone ? { output: { uid } } : aboutOne(task, request);
    }
    case 'delete': {
      if (locked) return { refusal: locked };
      const fates = await settleClaims(task, jobSet);
      const claims = fates.map(({ name, kept }) => ({ name, kept: kept || request.input.cascade === 'orphan' }));
      const propagationPolicy = PROPAGATION[request.input.cascade];
      await task.kube.delete(jobSets, jobSet.metadata, { propagationPolicy }, task.call);
      return { output: { uid, claims } };
    }
  }
}
