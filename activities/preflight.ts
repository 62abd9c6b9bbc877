/** The checks of a new JobSet that only the cluster can make. */
import pLimit from 'p-limit';
import type { CallOptions, Resource } from '../kube/client.js';
import { KubeError } from '../kube/errors.js';
import type { Draft } from '../model/api/kubernetes.js';
import { claims, jobs } from '../model/api/resources.js';
import type { Problem, Spec } from '../model/api/types.js';
import { jobRenderer, type Owner, renderClaims } from '../model/render/render.js';
import { ownerOf } from '../model/state/job-view.js';
import { clip } from '../model/text.js';
import { claimTemplatesOf, rolesOf } from '../model/validation/places.js';
import { firstProblems, mayBeSecret, withoutValues } from '../model/validation/problems.js';
import { claimConflict } from './claims.js';
import type { Caller } from './context.js';
import { optionsOf } from './read.js';

/** A request that fails or hangs, as at a webhook, is no objection. The real create will meet it. */
const BRIEFLY = { timeoutMs: 3000, tries: 1 };

export function dryRun(call: CallOptions): CallOptions {
  return { ...call, query: { dryRun: 'All', fieldValidation: 'Strict' } };
}

/** The API server's objections to an object's content, as opposed to a quota, a webhook or a policy, which can pass. */
export function problemsIn(error: unknown, root: string): Problem[] {
  if (!(error instanceof KubeError)) throw error;
  const below = (field: string): string => [root, field].filter(Boolean).join('.');
  if (error.code === 422) {
    const causes = error.status.details?.causes?.filter(({ reason }) => reason?.startsWith('FieldValue')) ?? [];
    return causes.map(({ field = '', message = '' }) => ({
      path: below(field === '<nil>' ? '' : field),
      message: clip(mayBeSecret(field) ? withoutValues(message) : message, 400),
    }));
  }
  if (error.code !== 400 || !/strict decoding error|cannot be handled as/.test(error.message)) return [];
  const unknown = [...error.message.matchAll(/unknown field "([^"]+)"/g)];
  if (unknown.length === 0) return [{ path: root, message: clip(error.message, 400) }];
  return unknown.map(([, field = '']) => ({ path: below(field), message: 'the API server does not know this field' }));
}

export async function preflight(task: Caller, owner: Owner, spec: Spec): Promise<Problem[]> {
  const [ofJobs, ofClaims] = await Promise.all([checkJobs(task, owner, spec), checkClaims(task, owner, spec)]);
  return firstProblems([...optionsOf(task, owner.annotations, spec).problems, ...ofJobs, ...ofClaims]);
}

export async function checkJobs(task: Caller, owner: Owner, spec: Spec): Promise<Problem[]> {
  const render = jobRenderer({ ...owner, uid: undefined }, spec);
  const perRole = await pLimit(10).map(rolesOf(spec), ({ role, path }) => {
    const index = Math.max(0, role.replicas - 1);
    const draft = render({ role: role.name, index, attempt: 0, jobAttempt: 0, round: 0, priority: 0 });
    return objectionsTo(task, jobs, draft, `${path}.template`);
  });
  return perRole.flat();
}

async function checkClaims(task: Caller, owner: Owner, spec: Spec): Promise<Problem[]> {
  const templates = claimTemplatesOf(spec);
  const drafts = renderClaims({ ...owner, uid: owner.uid ?? 'to-come' }, spec);
  const perClaim = await pLimit(10).map(drafts, async (draft, position): Promise<Problem[]> => {
    const path = templates[position]?.path ?? '';
    const existing = await task.kube
      .get(claims, draft.metadata, { ...task.call, ...BRIEFLY })
      .catch((error: unknown) => void problemsIn(error, path));
    const unowned = { ...draft, metadata: { ...draft.metadata, ownerReferences: undefined } };
    if (!existing) return objectionsTo(task, claims, unowned, path);
    // What is left of an earlier JobSet of this name is on its way out, and is waited for.
    if (existing.metadata.deletionTimestamp || ownerOf(existing.metadata)?.name === owner.name) return [];
    const conflict = claimConflict(draft, existing, owner);
    if (!conflict) task.call.onWarning?.(`the PVC ${draft.metadata.name} exists already, and its data is used again`);
    return conflict ? [{ path: `${path}.metadata.name`, message: `the PVC ${draft.metadata.name} ${conflict}` }] : [];
  });
  return perClaim.flat();
}

function objectionsTo(
  { kube, call }: Caller,
  kind: Resource<unknown>,
  draft: Draft<unknown>,
  path: string,
): Promise<Problem[]> {
  return kube.create(kind, { namespace: draft.metadata.namespace }, draft, dryRun({ ...call, ...BRIEFLY })).then(
    () => [],
    (error: unknown) => problemsIn(error, path),
  );
}
