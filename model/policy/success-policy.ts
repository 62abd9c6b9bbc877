import type { RoleStatus, Spec } from '../api/types.js';

export function hasSucceeded({ successPolicy, replicatedJobs }: Spec, statuses: readonly RoleStatus[]): boolean {
  const { operator, targetReplicatedJobs: targets } = successPolicy;
  const isTarget = ({ name }: { name: string }): boolean => targets.length === 0 || targets.includes(name);
  if (replicatedJobs.every((role) => role.replicas === 0)) return true;

  const wanted = replicatedJobs.filter(isTarget).reduce((sum, role) => sum + role.replicas, 0);
  const succeeded = statuses.filter(isTarget).reduce((sum, status) => sum + status.succeeded, 0);
  // Targets without Jobs must not end the other roles before they ran: then it takes every Job there is.
  if (wanted === 0) return replicatedJobs.every((role, i) => statuses[i]?.succeeded === role.replicas);
  return succeeded >= (operator === 'Any' ? 1 : wanted);
}
