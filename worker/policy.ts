/** The ValidatingAdmissionPolicy of deploy/policy.yaml, with its binding. */
import type { Kube, Resource } from '../kube/client.js';
import type { StoredMetadata } from '../model/api/kubernetes.js';
import { POLICY_NAME } from '../model/api/names.js';
import { same } from '../model/digest.js';
import { objectsIn } from './package-file.js';

interface Part {
  metadata: StoredMetadata;
  spec: object;
}

const address = { name: POLICY_NAME };
const apiVersion = 'admissionregistration.k8s.io/v1';

/** In the order of the file. */
const RESOURCES: Resource<Part>[] = [
  { apiVersion, plural: 'validatingadmissionpolicies' },
  { apiVersion, plural: 'validatingadmissionpolicybindings' },
];

async function compare(kube: Kube): Promise<{ resource: Resource<Part>; ours: Part; found?: Part }[]> {
  const ours = await objectsIn<Part>('deploy/policy.yaml');
  const found = await Promise.all(RESOURCES.map((resource) => kube.get(resource, address)));
  return RESOURCES.map((resource, i) => ({ resource, ours: ours[i] as Part, found: found[i] }));
}

/** The file spells out every default, so that what is stored equals it. */
export async function policyState(kube: Kube): Promise<'absent' | 'outdated' | 'current'> {
  const parts = await compare(kube);
  if (parts.some(({ found }) => !found)) return 'absent';
  return parts.every(({ ours, found }) => same(ours.spec, found?.spec)) ? 'current' : 'outdated';
}

export async function installPolicy(kube: Kube): Promise<'created' | 'updated' | 'unchanged'> {
  const before = await policyState(kube);
  if (before === 'current') return 'unchanged';
  for (const { resource, ours, found } of await compare(kube)) {
    await (found ? kube.replace(resource, address, { ...found, spec: ours.spec }) : kube.create(resource, {}, ours));
  }
  return before === 'absent' ? 'created' : 'updated';
}

/** Gives whether there was any. */
export async function removePolicy(kube: Kube, dryRun = false): Promise<boolean> {
  const present = (await compare(kube)).flatMap(({ resource, found }) => (found ? { resource, found } : []));
  for (const { resource, found } of dryRun ? [] : present.reverse()) await kube.delete(resource, found.metadata);
  return present.length > 0;
}
