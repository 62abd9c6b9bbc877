/** The names and labels that are made from a JobSet's own must be ones that Kubernetes accepts. */
import type { Metadata } from '../api/kubernetes.js';
import { jobName } from '../api/names.js';
import type { Problem, Role, Spec } from '../api/types.js';
import { claimName } from '../render/claims.js';
import { EXCLUSIVE_TOPOLOGY, namespacedJob, placedByNodeSelector, placementAnnotations } from '../render/placement.js';
import { coordinatorAddress } from '../render/render.js';
import { dns1035Label, dnsLabel, labelKey, labelValue } from './formats.js';
import { claimTemplatesOf, rolesOf } from './places.js';
import { fieldPath } from './problems.js';

/** Stands for the five characters that the API server appends to a `generateName`. */
const RANDOM = 'xxxxx';

export function nameOf({ name, generateName }: Metadata): string {
  return name || (generateName ? generateName + RANDOM : '');
}

export function* nameProblems(metadata: Metadata, spec: Spec): Generator<Problem, void, void> {
  const name = nameOf(metadata);
  const fault = name ? dns1035Label(name) : 'is required, unless there is a generateName';
  if (fault) {
    yield { path: name && !metadata.name ? 'metadata.generateName' : 'metadata.name', message: fault };
    return;
  }
  const generated = metadata.name ? '' : ' (generateName adds five characters)';
  function* derived(path: string, what: string, wrong: string | undefined): Generator<Problem, void, void> {
    if (wrong) yield { path, message: `${what} ${wrong}${generated}` };
  }

  for (const { role, path } of rolesOf(spec)) {
    if (dnsLabel(role.name ?? '')) continue;
    const job = jobName(name, role.name, Math.max(role.replicas - 1, 0));
    const jobFault = dns1035Label(job);
    if (jobFault) yield* derived(`${path}.name`, 'the Job name', jobFault);
    else yield* derived(`${path}.name`, 'the pod name', dns1035Label(longestPodName(job, role)));

    const own = role.template.metadata?.annotations;
    if (placedByNodeSelector({ ...own, ...placementAnnotations(metadata.annotations, own) })) {
      const selected = namespacedJob(metadata.namespace || 'n', job);
      yield* derived(`${path}.name`, 'the node selector value', labelValue(selected));
    }
  }
  if (spec.coordinator && !dnsLabel(spec.coordinator.replicatedJob ?? '') && !dns1035Label(spec.network.subdomain)) {
    yield* derived('spec.coordinator', 'the coordinator label', labelValue(coordinatorAddress(name, spec) ?? ''));
  }
  for (const { template, path } of claimTemplatesOf(spec)) {
    if (dnsLabel(template.metadata.name ?? '')) continue;
    yield* derived(`${path}.metadata.name`, 'the PVC name', dnsLabel(claimName(template.metadata.name, name)));
  }
}

function longestPodName(job: string, role: Role): string {
  const { completionMode, completions } = role.template.spec;
  if (completionMode !== 'Indexed') return job;
  // Without `completions` upstream does not count the random suffix, so only the host name has to fit.
  return completions === undefined ? `${job}-0` : `${job}-${Math.max(completions - 1, 0)}-${RANDOM}`;
}

export function* topologyProblems(metadata: Metadata, spec: Spec): Generator<Problem, void, void> {
  const levels = rolesOf(spec).map(({ role, path }) => ({ level: role.template.metadata, at: `${path}.template.` }));
  for (const { level, at } of [{ level: metadata, at: '' }, ...levels]) {
    const key = level?.annotations?.[EXCLUSIVE_TOPOLOGY];
    const fault = key === undefined ? undefined : labelKey(key);
    if (!fault) continue;
    yield { path: fieldPath(`${at}metadata.annotations`, EXCLUSIVE_TOPOLOGY), message: `the node label ${fault}` };
  }
}
