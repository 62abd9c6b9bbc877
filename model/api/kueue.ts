/** What is different for a JobSet whose suspension and placement Kueue decides. */
import { filterFields, isEmpty, isObject, parseJson } from '../json.js';
import {
  rescheduled,
  type Scheduling,
  sameScheduling,
  schedulingDigest,
  schedulingOf,
  withSchedulingOf,
} from '../render/scheduling.js';
import { rolesOf } from '../validation/places.js';
import { withDefaults } from './defaults.js';
import type { Metadata } from './kubernetes.js';
import { KUEUE_LABEL, KUEUE_POD_LABEL, MULTIKUEUE_LABEL } from './names.js';
import type { JobSetSpec, Problem, Role, Spec } from './types.js';

const TOPOLOGY_GATE = 'kueue.x-k8s.io/topology';

/** Kueue can also be set to take JobSets that name no queue. Those show it once they are admitted. */
export function isUnderKueue({ labels = {} }: Metadata, { replicatedJobs }: Spec): boolean {
  const admitted = ({ template }: Role): unknown => template.spec.template.metadata?.labels?.[KUEUE_POD_LABEL];
  return KUEUE_LABEL in labels || replicatedJobs.some(admitted);
}

/** With topology-aware scheduling Kueue picks each pod's host, by the Workload and not by the Job. */
export function isPinnedByKueue({ replicatedJobs }: Spec): boolean {
  return replicatedJobs.some(({ template }) => {
    const { schedulingGates } = template.spec.template.spec ?? {};
    return (
      Array.isArray(schedulingGates) && schedulingGates.some((gate) => isObject(gate) && gate.name === TOPOLOGY_GATE)
    );
  });
}

export function isMultiKueueCopy({ labels = {} }: Metadata): boolean {
  return MULTIKUEUE_LABEL in labels;
}

export const MENDED_COPY: Problem = {
  path: 'spec.replicatedJobs',
  message:
    "cannot change in MultiKueue's copy, which Kueue would undo; on the manager cluster, deactivate its Workload, edit the JobSet, and activate the Workload again",
};

export const MENDED_PLACEMENT: Problem = {
  path: 'spec.replicatedJobs',
  message:
    'has lost the placement that Kueue admitted; undo that, and mend it with `jobset apply --restart`, which queues it again',
};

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
    // Kueue takes its part out again when it suspends.
    if (!role || !liveRole || live.suspend) return asWritten;
    const unchanged = lastApplied ? lastApplied[i] === schedulingDigest(role) : addsNothing(role, liveRole);
    return unchanged ? (withSchedulingOf(liveRole, asWritten as Role) as typeof asWritten) : asWritten;
  });
  return { ...written, replicatedJobs, suspend: live.suspend };
}

function addsNothing(role: Role, liveRole: Role): boolean {
  const present = schedulingOf(liveRole.template.spec.template);
  return sameScheduling(rescheduled(present, {}, schedulingOf(role.template.spec.template)), present);
}

/** For the annotation `placement`: each role's scheduling. */
export function encodePlacement(spec: JobSetSpec): string {
  return JSON.stringify(
    withDefaults(spec, '').replicatedJobs.map(({ template }) => schedulingOf(template.spec.template)),
  );
}

/** The templates as they are to be. */
export const NO_PLACEMENT = '[]';

export function withPlacement(spec: JobSetSpec, annotation: string): JobSetSpec {
  const placement = parseJson(annotation);
  const replicatedJobs = spec.replicatedJobs?.map((role, i) => {
    const wanted: unknown = Array.isArray(placement) ? placement[i] : undefined;
    if (!isObject(wanted)) return role;
    const { labels, annotations, ...podSpec } = filterFields(wanted as Scheduling, (value) => !isEmpty(value));
    const source = { template: { spec: { template: { metadata: { labels, annotations }, spec: podSpec } } } };
    return withSchedulingOf(source as Role, role as Role) as typeof role;
  });
  return { ...spec, replicatedJobs };
}

/** What a report says that a JobSet is waiting for, while Kueue holds it. */
export const AWAITING_KUEUE = 'Kueue to admit it';
