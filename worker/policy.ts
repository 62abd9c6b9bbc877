/** The ValidatingAdmissionPolicies of deploy/, each with its binding. */
import type { Kube, Resource } from '../kube/client.js';
import type { StoredMetadata } from '../model/api/kubernetes.js';
import { AGENT_POLICY_NAME, POLICY_NAME } from '../model/api/names.js';
import { same } from '../model/digest.js';
import { objectsIn } from './package-file.js';

interface Part {
  metadata: StoredMetadata;
  spec: object;
}

export interface Policy {
  name: string;
  file: string;
  /** What holds without it. */
  lack: string;
}

export const EDIT_POLICY: Policy = {
  name: POLICY_NAME,
  file: 'deploy/policy.yaml',
  lack: 'only workers refuse an edit of a Job template',
};

export const AGENT_POLICY: Policy = {
  name: AGENT_POLICY_NAME,
  file: 'deploy/agent-policy.yaml',
  lack: 'an agent may patch any pod of its namespace',
};

const apiVersion = 'admissionregistration.k8s.io/v1';

/** In the order of the file. */
const RESOURCES: Resource<Part>[] = [
  { apiVersion, plural: 'validatingadmissionpolicies' },
  { apiVersion, plural: 'validatingadmissionpolicybindings' },
];

async function compare(
  kube: Kube,
  { name, file }: Policy,
): Promise<{ resource: Resource<Part>; ours: Part; found?: Part }[]> {
  const ours = await objectsIn<Part>(file);
  const found = await Promise.all(RESOURCES.map((resource) => kube.get(resource, { name })));
  return RESOURCES.map((resource, i) => ({ resource, ours: ours[i] as Part, found: found[i] }));
}

/** The file spells out every default, so that what is stored equals it. */
export async function policyState(kube: Kube, policy: Policy): Promise<'absent' | 'outdated' | 'current'> {
  const parts = await compare(kube, policy);
  if (parts.some(({ found }) => !found)) return 'absent';
  return parts.every(({ ours, found }) => same(ours.spec, found?.spec)) ? 'current' : 'outdated';
}

export async function installPolicy(kube: Kube, policy: Policy): Promise<'created' | 'updated' | 'unchanged'> {
  const before = await policyState(kube, policy);
  if (before === 'current') return 'unchanged';
  for (const { resource, ours, found } of await compare(kube, policy)) {
    await (found ? kube.replace(resource, policy, { ...found, spec: ours.spec }) : kube.create(resource, {}, ours));
  }
  return before === 'absent' ? 'created' : 'updated';
}

/** Gives whether there was any. */
export async function removePolicy(kube: Kube, policy: Policy, dryRun = false): Promise<boolean> {
  const present = (await compare(kube, policy)).flatMap(({ resource, found }) => (found ? { resource, found } : []));
  for (const { resource, found } of dryRun ? [] : present.reverse()) await kube.delete(resource, found.metadata);
  return present.length > 0;
}
