/** A JobSet's PersistentVolumeClaims. One that it owns goes with it, so ownership must follow the retention policy. */
import { hasCode, unless } from '../kube/errors.js';
import type { Claim, ClaimSpec, Draft } from '../model/api/kubernetes.js';
import { Label, USED_BY_ANNOTATION } from '../model/api/names.js';
import type { ClaimFate } from '../model/api/requests.js';
import { claims } from '../model/api/resources.js';
import type { JobSet } from '../model/api/types.js';
import { withDefaults } from '../model/api/defaults.js';
import { claimsAgree } from '../model/render/claims.js';
import { type Owner, renderClaims } from '../model/render/render.js';
import { ownerOf } from '../model/state/job-view.js';
import type { Caller } from './context.js';

function isUsedBy({ metadata }: Claim, uid: string | undefined): boolean {
  const user =
    ownerOf(metadata)?.uid ?? metadata.annotations?.[USED_BY_ANNOTATION] ?? metadata.labels?.[Label.jobSetUid];
  return uid !== undefined && user === uid;
}

/** Why a claim that exists cannot serve as the one wanted. A draft has an owner unless it is to be retained. */
export function claimConflict(draft: Draft<ClaimSpec>, existing: Claim, { name, uid }: Owner): string | undefined {
  if (isUsedBy(existing, uid)) return undefined;
  const owner = ownerOf(existing.metadata);
  // <template>-<jobset> is the same for `a` of `b-c` and `a-b` of `c`.
  const other = owner?.name ?? existing.metadata.labels?.[Label.jobSetName] ?? name;
  if (other !== name) return `is that of the JobSet ${other}; give the template or the JobSet another name`;
  if (owner) return 'is yet to go with the earlier JobSet of this name';
  if (draft.metadata.ownerReferences) return 'exists already, and only the retention policy Retain uses a PVC again';
  return claimsAgree(draft.spec, existing.spec ?? {}) ? undefined : 'exists already, with another spec';
}

/** A claim of format 1 does not name the JobSet that made it. */
export function wasThereBefore({ metadata: claim }: Claim, { metadata: jobSet }: JobSet): boolean {
  const maker = claim.labels?.[Label.jobSetUid];
  return maker ? maker !== jobSet.uid : (claim.creationTimestamp ?? '') < (jobSet.creationTimestamp ?? '');
}

/** For a claim that has no conflict. The annotation lets a later change to `Delete` tell it from another's. */
export async function settleClaim(
  { kube, call }: Caller,
  draft: Draft<ClaimSpec>,
  claim: Claim,
  uid: string,
): Promise<void> {
  const { ownerReferences: wanted = [] } = draft.metadata;
  const { ownerReferences: present = [], resourceVersion } = claim.metadata;
  const others = present.filter((owner) => owner.uid !== uid);
  if (isUsedBy(claim, uid) && present.length - others.length === wanted.length) return;
  const metadata = {
    resourceVersion,
    ownerReferences: [...others, ...wanted],
    annotations: { [USED_BY_ANNOTATION]: uid },
  };
  await unless([404], kube.patch(claims, claim.metadata, 'merge', { metadata }, call));
}

/** Gives what becomes of each claim when the JobSet is deleted. Whoever may not read a claim goes by the policy. */
export async function settleClaims(caller: Caller, { metadata, spec }: JobSet): Promise<ClaimFate[]> {
  const fates: ClaimFate[] = [];
  for (const draft of renderClaims(metadata, withDefaults(spec, metadata.name))) {
    const claim = await caller.kube.get(claims, draft.metadata, caller.call).catch((error: unknown) => {
      // 400: the spec was never valid, and has no such name.
      if (!hasCode(error, 400, 403)) throw error;
      return error.code === 403 ? 'unreadable' : undefined;
    });
    if (!claim || (claim !== 'unreadable' && claimConflict(draft, claim, metadata))) continue;
    if (claim !== 'unreadable') await settleClaim(caller, draft, claim, metadata.uid);
    fates.push({ name: draft.metadata.name, kept: !draft.metadata.ownerReferences });
  }
  return fates;
}
