/** Which roles may start. `statuses` has one entry for each role, in the spec's order. */
import type { Role, RoleStatus, Spec } from '../api/types.js';

type Dependency = Role['dependsOn'][number];

function isReady(role: Role, status?: RoleStatus): boolean {
  return status !== undefined && status.ready + status.succeeded + status.failed >= role.replicas;
}

/** Roles that wait for another to complete are left aside: that can take days, and is no part of starting. */
export function allReady(spec: Spec, statuses: readonly RoleStatus[]): boolean {
  const unmet = unmetDependencies(spec, statuses);
  return spec.replicatedJobs.every((role, i) => unmet[i] ?? isReady(role, statuses[i]));
}

/** For each role, what it is still waiting for, if anything. */
export function unmetDependencies(spec: Spec, statuses: readonly RoleStatus[]): (Dependency | undefined)[] {
  const roles = spec.replicatedJobs;
  const ready = new Set(roles.filter((role, i) => isReady(role, statuses[i])).map(({ name }) => name));
  const complete = new Set(roles.filter((role, i) => statuses[i]?.succeeded === role.replicas).map(({ name }) => name));
  // A suspended InOrder JobSet creates all its Jobs at once; the order applies as they are resumed.
  const inOrder = spec.startupPolicy.startupPolicyOrder === 'InOrder' && !spec.suspend;
  const firstUnready = inOrder ? roles.findIndex(({ name }) => !ready.has(name)) : -1;
  const gate = roles[firstUnready];

  return roles.map((role, i) =>
    gate && i > firstUnready
      ? { name: gate.name, status: 'Ready' }
      : role.dependsOn.find(({ name, status }) => !(status === 'Ready' ? ready : complete).has(name)),
  );
}
