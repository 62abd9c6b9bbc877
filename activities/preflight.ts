/** The checks of a new JobSet that only the cluster can make. */
import pLimit from 'p-limit';
import { KubeError } from '../kube/errors.js';
import { claims, jobs } from '../model/api/resources.js';
import type { Problem, Spec } from '../model/api/types.js';
import { jobRenderer, type Owner, renderClaims } from '../model/render/render.js';
import { ownerOf } from '../model/state/job-view.js';
import { clip } from '../model/text.js';
import { firstProblems } from '../model/validation/problems.js';
import type { Task } from './context.js';
import { claimConflict } from './prepare.js';

export const DRY_RUN = { dryRun: 'All', fieldValidation: 'Strict' };

/** The API server's objections to an object's content, as opposed to a quota, a webhook or a policy, which can pass. */
export function problemsIn(error: unknown, root: string): Problem[] {
  if (!(error instanceof KubeError)) throw error;
  const below = (field: string): string => [root, field].filter(Boolean).join('.');
  if (error.code === 422) {
    const causes = error.status.details?.causes?.filter(({ reason }) => reason?.startsWith('FieldValue')) ?? [];
    return causes.map(({ field = '', message = '' }) => ({
      path: below(field === '<nil>' ? '' : field),
      message: clip(message, 400),
    }));
  }
  if (error.code !== 400 || !/strict decoding error|cannot be handled as/.test(error.message)) return [];
  const unknown = [...error.message.matchAll(/unknown field "([^"]+)"/g)];
  if (unknown.length === 0) return [{ path: root, message: clip(error.message, 400) }];
  return unknown.map(([, field = '']) => ({ path: below(field), message: 'the API server does not know this field' }));
}

export async function preflight(task: Task, owner: Owner, spec: Spec): Promise<Problem[]> {
  const [ofJobs, ofClaims] = await Promise.all([checkJobs(task, owner, spec), checkClaims(task, owner, spec)]);
  return firstProblems([...ofJobs, ...ofClaims]);
}

export async function checkJobs({ kube, call }: Task, owner: Owner, spec: Spec): Promise<Problem[]> {
  const render = jobRenderer({ ...owner, uid: undefined }, spec);
  const perRole = await pLimit(10).map(spec.replicatedJobs, async (role, position) => {
    const index = Math.max(0, role.replicas - 1);
    const draft = render({ role: role.name, index, attempt: 0, jobAttempt: 0, round: 0, priority: 0 });
    try {
      // An answer that does not come, as from a webhook that hangs, is no objection. The real create will meet it.
      await kube.create(jobs, { namespace: owner.namespace }, draft, {
        ...call,
        query: DRY_RUN,
        timeoutMs: 3000,
        tries: 1,
      });
      return [];
    } catch (error) {
      return problemsIn(error, `spec.replicatedJobs[${position}].template`);
    }
  });
  return perRole.flat();
}

async function checkClaims({ kube, call }: Task, owner: Owner, spec: Spec): Promise<Problem[]> {
  const paths = spec.volumeClaimPolicies.flatMap(({ templates = [] }, i) =>
    templates.map((_, j) => `spec.volumeClaimPolicies[${i}].templates[${j}]`),
  );
  const brief = { ...call, timeoutMs: 3000, tries: 1 };
  const drafts = renderClaims({ ...owner, uid: owner.uid ?? 'to come' }, spec);
  const perClaim = await pLimit(10).map(drafts, async (draft, position): Promise<Problem[]> => {
    const path = paths[position] ?? '';
    // As with Jobs, a request that fails is no objection. The real create will meet it.
    const existing = await kube
      .get(claims, draft.metadata, brief)
      .catch((error: unknown) => void problemsIn(error, path));
    if (!existing) {
      const unowned = { ...draft, metadata: { ...draft.metadata, ownerReferences: undefined } };
      return kube.create(claims, { namespace: owner.namespace }, unowned, { ...brief, query: DRY_RUN }).then(
        () => [],
        (error: unknown) => problemsIn(error, path),
      );
    }
    // What is left of an earlier JobSet of this name is on its way out, and is waited for.
    if (existing.metadata.deletionTimestamp || ownerOf(existing.metadata)?.name === owner.name) return [];
    const conflict = claimConflict(draft, existing, owner.uid);
    return conflict ? [{ path: `${path}.metadata.name`, message: `the PVC ${draft.metadata.name} ${conflict}` }] : [];
  });
  return perClaim.flat();
}
