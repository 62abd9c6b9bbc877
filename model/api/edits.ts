/** What may change in a JobSet that exists. */
import { digest, same } from '../digest.js';
import { filterFields } from '../json.js';
import { resourcesDigest, withResourcesOf } from '../render/resources.js';
import { schedulingDigest, withSchedulingOf } from '../render/scheduling.js';
import { firstProblems, mayBeSecret, quote } from '../validation/problems.js';
import { canonical, differences, type Difference } from './differences.js';
import { MAX_INDEXED_PARALLELISM, MAX_INT32 } from './limits.js';
import type { Problem, Role, Spec } from './types.js';

const ROLE_FIELD = String.raw`^spec\.replicatedJobs\[\d+\]\.template\.spec\.`;
const POD_COUNT = new RegExp(`${ROLE_FIELD}(parallelism|completions)$`);
const SCHEDULING = new RegExp(
  String.raw`${ROLE_FIELD}template\.(metadata\.(labels|annotations)|spec\.(nodeSelector|tolerations|schedulingGates))\b`,
);
const RESOURCES = new RegExp(
  String.raw`${ROLE_FIELD}template\.spec\.(containers|initContainers)\[\d+\]\.resources\.(requests|limits)\b`,
);

const RETENTIONS = ['Delete', 'Retain'] as const;
type Retention = (typeof RETENTIONS)[number];
/** Each policy doubles the digests to try. */
const MIXED_POLICIES = 4;

const isDefined = (value: unknown): boolean => value !== undefined;

/**
 * Returns `before` with the allowed changes of `wanted`, and a problem for each other change. If the two mean the same,
 * however they are spelled, the result equals `before`. `maybeSuspendedBetween` is for a caller that has missed
 * generations, in one of which the JobSet may have been suspended. `replacing`: all Jobs are to be made anew.
 */
export function judgeEdit(
  before: Spec,
  wanted: Spec,
  maybeSuspendedBetween = false,
  replacing = false,
): { spec: Spec; problems: Problem[] } {
  const held = replacing ? withTemplatesOf(wanted, before) : before;
  const mayReschedule = held.suspend || wanted.suspend || maybeSuspendedBetween;
  const wantedRoles = new Map(wanted.replicatedJobs.map((role) => [role.name, role]));
  const replicatedJobs = held.replicatedJobs.map((role) => {
    const edited = wantedRoles.get(role.name);
    if (!edited) return role;
    const rescheduled = mayReschedule && schedulingDigest(edited) !== schedulingDigest(role);
    const placed = rescheduled ? withSchedulingOf(edited, role) : role;
    const resized = mayReschedule && resourcesDigest(edited) !== resourcesDigest(role);
    return withPodCountOf(edited, resized ? withResourcesOf(edited, placed) : placed);
  });
  const { suspend, ttlSecondsAfterFinished, activeDeadlineSeconds } = wanted;
  const { volumeClaimPolicies } = withRetentionOf(wanted, held);
  const spec = filterFields(
    { ...held, replicatedJobs, volumeClaimPolicies, suspend, ttlSecondsAfterFinished, activeDeadlineSeconds },
    isDefined,
  );
  return { spec, problems: firstProblems([...differences(spec, wanted, 'spec')].map(refusal)) };
}

export function retentionOf({ volumeClaimPolicies }: Spec): Retention[] {
  return volumeClaimPolicies.map(({ retentionPolicy }) => retentionPolicy?.whenDeleted ?? 'Retain');
}

/** A policy is known by its templates' names, and never by its place: a refused edit may have changed the order. */
export function withRetentionOf(source: Spec, spec: Spec): Spec {
  const namesOf = ({ templates = [] }: Spec['volumeClaimPolicies'][number]): unknown[] =>
    templates.map(({ metadata }) => metadata?.name);
  const volumeClaimPolicies = spec.volumeClaimPolicies.map((policy) => {
    const { retentionPolicy } =
      source.volumeClaimPolicies.find((other) => same(namesOf(other), namesOf(policy))) ?? policy;
    return { ...policy, retentionPolicy };
  });
  return { ...spec, volumeClaimPolicies };
}

function withRetention(spec: Spec, retention: readonly Retention[]): Spec {
  const volumeClaimPolicies = spec.volumeClaimPolicies.map((policy, i) =>
    retention[i] ? { ...policy, retentionPolicy: { whenDeleted: retention[i] } } : policy,
  );
  return { ...spec, volumeClaimPolicies };
}

/** Of the parts of a spec that no edit may change. It is stored, so the way it is made can never change. */
export function fixedDigest(spec: Spec): string {
  const retention = retentionOf(spec).map((): Retention => 'Delete');
  return digestWithRetention(withRetention(spec, retention));
}

function digestWithRetention(spec: Spec): string {
  const replicatedJobs = spec.replicatedJobs.map((role) => {
    const { template } = withSchedulingOf(
      { ...role, template: { spec: { template: {} } } },
      withResourcesOf(undefined, role),
    );
    return { ...role, template: { ...template, spec: { ...template.spec, parallelism: 0, completions: 0 } } };
  });
  return digest(
    canonical({ ...spec, replicatedJobs, suspend: false, ttlSecondsAfterFinished: 0, activeDeadlineSeconds: 0 }),
  );
}

/** Whether `spec` has an edit of a part that `accepted`, the ledger's `fixedDigest`, rules out. */
export function holdsRefusedEdit(spec: Spec, accepted: string | undefined): boolean {
  if (accepted === undefined || accepted === fixedDigest(spec)) return false;
  return !spellingsOfFormat1(spec).some((spelling) => digestWithRetention(spelling) === accepted);
}

/** A digest of format 1 covers each claim policy's retention, and took an unset strategy for `Recreate`. */
function spellingsOfFormat1(spec: Spec): Spec[] {
  const [now, { failurePolicy }] = [retentionOf(spec), spec];
  const all = (value: Retention): Retention[] => now.map(() => value);
  const mixed = now
    .slice(0, MIXED_POLICIES)
    .reduce<Retention[][]>((starts) => starts.flatMap((start) => RETENTIONS.map((next) => [...start, next])), [[]]);
  const retentions = now.length > MIXED_POLICIES ? [...mixed, ...RETENTIONS.map(all)] : mixed;
  const wasUnset = failurePolicy?.restartStrategy === 'BlockingRecreate';
  const specs: Spec[] = wasUnset
    ? [spec, { ...spec, failurePolicy: { ...failurePolicy, restartStrategy: 'Recreate' } }]
    : [spec];
  return specs.flatMap((each) => retentions.map((retention) => withRetention(each, retention)));
}

/** For whoever has the digest of the accepted spec, but not that spec. */
export const REFUSED_EDIT: Problem = {
  path: 'spec',
  message: 'holds a refused edit of a field that cannot change; undo it, or delete the JobSet and apply it again',
};

/** The templates and `maxRestarts`. How many pods a Job has, and their names, still follow their own rule. */
function withTemplatesOf({ replicatedJobs, failurePolicy }: Spec, spec: Spec): Spec {
  const roles = spec.replicatedJobs.map((role) => {
    const { template } = replicatedJobs.find(({ name }) => name === role.name) ?? role;
    const { parallelism, completions, completionMode } = role.template.spec;
    const jobSpec = filterFields({ ...template.spec, parallelism, completions, completionMode }, isDefined);
    return { ...role, template: { ...template, spec: jobSpec } };
  });
  const budget = failurePolicy &&
    spec.failurePolicy && { ...spec.failurePolicy, maxRestarts: failurePolicy.maxRestarts };
  return { ...spec, replicatedJobs: roles, failurePolicy: budget ?? spec.failurePolicy };
}

function withPodCountOf(edited: Role, role: Role): Role {
  const { parallelism, completions } = edited.template.spec;
  const elastic =
    role.template.spec.completionMode === 'Indexed' &&
    parallelism !== undefined &&
    parallelism === completions &&
    Number.isInteger(parallelism) &&
    parallelism >= 1 &&
    parallelism <= Math.min(MAX_INDEXED_PARALLELISM, MAX_INT32 / role.replicas);
  if (!elastic) return role;
  return { ...role, template: { ...role.template, spec: { ...role.template.spec, parallelism, completions } } };
}

function refusal({ path, before, after }: Difference): Problem {
  if (SCHEDULING.test(path) || RESOURCES.test(path))
    return { path, message: 'can change only while the JobSet is suspended' };
  if (POD_COUNT.test(path)) {
    const range = `from 1 to ${MAX_INDEXED_PARALLELISM}`;
    return {
      path,
      message: `parallelism and completions can change only together, to one value ${range}, and on an Indexed role`,
    };
  }
  if (before === undefined) return { path, message: 'cannot be added once the JobSet exists' };
  if (after === undefined) return { path, message: 'cannot be removed once the JobSet exists' };
  if (mayBeSecret(path)) return { path, message: 'cannot change once the JobSet exists' };
  const show = (value: unknown) => (Array.isArray(value) ? `a list of ${value.length}` : quote(value));
  return { path, message: `cannot change once the JobSet exists (from ${show(before)} to ${show(after)})` };
}
