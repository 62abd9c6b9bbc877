/** The repeated parts of a spec, each with its path. */
import type { Role, Spec } from '../api/types.js';

type ClaimTemplate = NonNullable<Spec['volumeClaimPolicies'][number]['templates']>[number];

export function rolesOf(spec: Spec): { role: Role; path: string }[] {
  return spec.replicatedJobs.map((role, index) => ({ role, path: `spec.replicatedJobs[${index}]` }));
}

export function claimTemplatesOf(spec: Spec): { template: ClaimTemplate; path: string }[] {
  return spec.volumeClaimPolicies.flatMap(({ templates = [] }, policy) =>
    templates.map((template, index) => ({ template, path: `spec.volumeClaimPolicies[${policy}].templates[${index}]` })),
  );
}
