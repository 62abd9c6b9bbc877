/** Sees to what the pods need: the headless Service, the claims, and that no pod of a namesake still runs. */
import { KubeError, unless } from '../kube/errors.js';
import { withDefaults } from '../model/api/defaults.js';
import { withRetentionOf } from '../model/api/edits.js';
import type { ClaimSpec, Draft, ServiceSpec } from '../model/api/kubernetes.js';
import { claims, services } from '../model/api/resources.js';
import { same } from '../model/digest.js';
import { renderClaims, renderService } from '../model/render/render.js';
import type { Obstacle } from '../model/state/steps.js';
import { causeFrom } from './batch.js';
import { claimConflict, settleClaim, wasThereBefore } from './claims.js';
import { postEvent } from './events.js';
import type { FencedTask } from './fence.js';
import { awaitNamesakesPods } from './old-pods.js';

export async function prepare(fenced: FencedTask): Promise<{ obstacles: Obstacle[]; reusedClaims?: string[] }> {
  const reused: string[] = [];
  // The spec in force may be an earlier one, beside a refused edit.
  const spec = withRetentionOf(withDefaults(fenced.jobSet.spec, fenced.owner.name), fenced.spec);
  const service = renderService(fenced.owner, fenced.spec);
  const attempt = (reason: string, work: Promise<Obstacle | undefined>): Promise<Obstacle | undefined> =>
    work.catch((error: unknown) => {
      if (error instanceof KubeError) return { cause: causeFrom(reason, error.explanation) };
      throw error;
    });
  const obstacles = await Promise.all([
    attempt('RequestFailed', awaitNamesakesPods(fenced)),
    service && attempt('HeadlessServiceCreationFailed', ensureService(fenced, service)),
    ...renderClaims(fenced.owner, spec).map((claim) =>
      attempt('PVCCreationFailed', ensureClaim(fenced, claim, reused)),
    ),
  ]);
  const reusedClaims = reused.length > 0 ? reused.sort().slice(0, 10) : undefined;
  return { obstacles: obstacles.filter((obstacle) => obstacle !== undefined).slice(0, 5), reusedClaims };
}

async function ensureService(fenced: FencedTask, draft: Draft<ServiceSpec>): Promise<Obstacle | undefined> {
  const { kube, call, jobSet } = fenced;
  if (await unless([409], kube.create(services, { namespace: draft.metadata.namespace }, draft, call)))
    return undefined;
  const existing = await kube.get(services, draft.metadata, call);
  if (!existing) return {};
  const fault =
    existing.spec?.clusterIP !== 'None'
      ? 'is not headless'
      : !same(existing.spec.selector, draft.spec.selector) && 'selects other pods';
  if (fault) {
    const message = `the Service ${draft.metadata.name} ${fault}; it is left alone, and the pods' host names may not resolve`;
    const id = existing.metadata.uid;
    await postEvent(fenced, jobSet.metadata, { id, type: 'Warning', reason: 'HeadlessServiceConflict', message });
  }
  return undefined;
}

async function ensureClaim(
  fenced: FencedTask,
  draft: Draft<ClaimSpec>,
  reused: string[],
): Promise<Obstacle | undefined> {
  const { kube, call, owner, jobSet } = fenced;
  const { name } = draft.metadata;
  // Reading first spares a claim that exists from being refused by a quota that it has itself used up.
  const claim =
    (await kube.get(claims, draft.metadata, call)) ??
    (await unless([409], kube.create(claims, { namespace: owner.namespace }, draft, call)));
  if (!claim) return {};
  const problem = claim.metadata.deletionTimestamp ? 'is still being deleted' : claimConflict(draft, claim, owner);
  if (problem) return { cause: causeFrom('PVCCreationFailed', `the PVC ${name} ${problem}`) };
  await unless([409], settleClaim(fenced, draft, claim, jobSet.metadata.uid));
  if (!wasThereBefore(claim, jobSet)) return undefined;
  reused.push(name);
  const message = `the PVC ${name} was there before this JobSet, and its data is used again`;
  await postEvent(fenced, jobSet.metadata, { id: claim.metadata.uid, type: 'Normal', reason: 'ClaimReused', message });
  return undefined;
}
