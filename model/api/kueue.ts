/** What is different for a JobSet whose suspension and placement Kueue decides. */
import { rescheduled, sameScheduling, schedulingDigest, schedulingOf, withSchedulingOf } from '../render/scheduling.js';
import { rolesOf } from '../validation/places.js';
import { withDefaults } from './defaults.js';
import type { Metadata } from './kubernetes.js';
import { KUEUE_LABEL, KUEUE_POD_LABEL } from './names.js';
import type { JobSetSpec, Problem, Role, Spec } from './types.js';

/** Kueue can also be set to take JobSets that name no queue. Those show it once they are admitted. */
export function isUnderKueue({ labels = {} }: Metadata, { replicatedJobs }: Spec): boolean {
  const admitted = ({ template }: Role): unknown => template.spec.template.metadata?.labels?.[KUEUE_POD_LABEL];
  return KUEUE_LABEL in labels || replicatedJobs.some(admitted);
}

export function kueueProblems({ labels = {} }: Metadata, spec: Spec): Problem[] {
  if (!(KUEUE_LABEL in labels)) return [];
  const message = 'cannot be 0 under Kueue, which turns it into 1 when it admits the JobSet; leave the role out';
  return rolesOf(spec).flatMap(({ role, path }) => (role.replicas === 0 ? { path: `${path}.replicas`, message } : []));
}

export function schedulingDigests(spec: JobSetSpec): string[] {
  return withDefaults(spec, '').replicatedJobs.map(schedulingDigest);
}

/**
 * `written`, with what Kueue has set in `live`: the suspension, and the scheduling of each role in which the manifest
 * has changed nothing. `lastApplied` has the `schedulingDigests` of the manifest before, if that is known.
 */
export function withKueuesPart(written: JobSetSpec, live: JobSetSpec, lastApplied?: string[]): JobSetSpec {
  const [writtenRoles, liveRoles] = [written, live].map((spec) => withDefaults(spec, '').replicatedJobs);
  const replicatedJobs = written.replicatedJobs?.map((asWritten, i) => {
    const [role, liveRole] = [writtenRoles?.[i], liveRoles?.[i]];
    if (!role || !liveRole) return asWritten;
    const unchanged = lastApplied ? lastApplied[i] === schedulingDigest(role) : addsNothing(role, liveRole);
    return unchanged ? (withSchedulingOf(liveRole, asWritten as Role) as typeof asWritten) : asWritten;
  });
  return { ...written, replicatedJobs, suspend: live.suspend };
}

function addsNothing(role: Role, liveRole: Role): boolean {
  const present = schedulingOf(liveRole.template.spec.template);
  return sameScheduling(rescheduled(present, {}, schedulingOf(role.template.spec.template)), present);
}

/** What a report says that a JobSet is waiting for, while Kueue holds it. */
export const AWAITING_KUEUE = 'Kueue to admit it';
