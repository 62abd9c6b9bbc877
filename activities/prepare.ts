/** Creates what the pods need: the headless Service and the claims. */
import { KubeError, unless } from '../kube/errors.js';
import type { Claim, ClaimSpec, Draft, ServiceSpec } from '../model/api/kubernetes.js';
import { claims, services } from '../model/api/resources.js';
import { same } from '../model/digest.js';
import { claimsAgree } from '../model/render/claims.js';
import { renderClaims, renderService } from '../model/render/render.js';
import { ownerOf } from '../model/state/job-view.js';
import type { Obstacle } from '../model/state/retries.js';
import { causeFrom } from './batch.js';
import { postEvent } from './events.js';
import type { FencedTask } from './fence.js';

export async function prepare(fenced: FencedTask): Promise<Obstacle[]> {
  const service = renderService(fenced.owner, fenced.spec);
  const attempt = (reason: string, work: Promise<Obstacle | undefined>): Promise<Obstacle | undefined> =>
    work.catch((error: unknown) => {
      if (error instanceof KubeError) return { cause: causeFrom(reason, error.explanation) };
      throw error;
    });
  const obstacles = await Promise.all([
    service && attempt('HeadlessServiceCreationFailed', ensureService(fenced, service)),
    ...renderClaims(fenced.owner, fenced.spec).map((claim) => attempt('PVCCreationFailed', ensureClaim(fenced, claim))),
  ]);
  return obstacles.filter((obstacle) => obstacle !== undefined).slice(0, 5);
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

async function ensureClaim({ kube, call, owner }: FencedTask, draft: Draft<ClaimSpec>): Promise<Obstacle | undefined> {
  // Reading first spares a claim that exists from being refused by a quota that it has itself used up.
  const existing =
    (await kube.get(claims, draft.metadata, call)) ??
    (await unless([409], kube.create(claims, { namespace: owner.namespace }, draft, call)));
  if (!existing) return {};
  const problem = existing.metadata.deletionTimestamp
    ? 'is still being deleted'
    : claimConflict(draft, existing, owner.uid);
  return problem ? { cause: causeFrom('PVCCreationFailed', `the PVC ${draft.metadata.name} ${problem}`) } : undefined;
}

/** Why a claim that exists cannot serve as the one wanted. A draft has an owner unless it is to be retained. */
export function claimConflict(draft: Draft<ClaimSpec>, existing: Claim, uid?: string): string | undefined {
  if (uid !== undefined && ownerOf(existing.metadata)?.uid === uid) return undefined;
  if (draft.metadata.ownerReferences) return 'exists already, and only the retention policy Retain uses a PVC again';
  return claimsAgree(draft.spec, existing.spec ?? {}) ? undefined : 'exists already, with another spec';
}
