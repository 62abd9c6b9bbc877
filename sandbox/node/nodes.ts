/** The Node objects, and the taints that a node lifecycle controller would keep on them. */
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { Node } from '../../model/api/kubernetes.js';
import { nodes } from '../../model/api/resources.js';
import { LOOPBACK } from '../ports.js';
import { timestamp } from './container-run.js';
import { SANDBOX_PREFIX } from './settings.js';

export const NODE_NAMES = Array.from({ length: 8 }, (_, index) => `node-${index}`);

const CAPACITY = {
  pods: '100000',
  cpu: '1000000',
  memory: '1Ei',
  'ephemeral-storage': '1Ei',
  'nvidia.com/gpu': '100000',
  'google.com/tpu': '100000',
};
const UNREACHABLE = 'node.kubernetes.io/unreachable';
/** The API server puts this on each new Node. */
const NOT_READY = 'node.kubernetes.io/not-ready';

export function isDown(node: Node): boolean {
  return node.metadata.annotations?.[`${SANDBOX_PREFIX}down`] === 'true';
}

export function topologyLabels(index: number): Record<string, string> {
  return {
    'topology.kubernetes.io/zone': `zone-${Math.floor(index / 2)}`,
    // Manifests with exclusive placement mostly name this one.
    'cloud.google.com/gke-nodepool': `pool-${Math.floor(index / 2)}`,
    [`${SANDBOX_PREFIX}pool`]: index < 4 ? 'a' : 'b',
  };
}

/** Creates those that are missing. One that exists keeps the labels and taints that users gave it. */
export async function registerNodes(kube: Kube, port: number): Promise<void> {
  const register = async (name: string, index: number): Promise<void> => {
    const labels = { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', ...topologyLabels(index) };
    await unless([409], kube.create(nodes, {}, { metadata: { name, labels } }));
    const status = {
      capacity: CAPACITY,
      allocatable: CAPACITY,
      addresses: [{ type: 'InternalIP', address: LOOPBACK }],
      daemonEndpoints: { kubeletEndpoint: { Port: port } },
    };
    await kube.patch(nodes, { name, subresource: 'status' }, 'merge', { status });
    await settleNode(kube, name);
  };
  await Promise.all(NODE_NAMES.map(register));
}

/** Brings a Node's readiness and taints in line with its `down` annotation. The real taint manager does the evicting. */
export async function settleNode(kube: Kube, name: string): Promise<void> {
  for (let node; (node = await kube.get(nodes, { name }));) {
    const { resourceVersion } = node.metadata;
    const down = isDown(node);
    const ready = { type: 'Ready', status: down ? 'Unknown' : 'True', reason: down ? 'NodeDown' : 'KubeletReady' };
    const taints = node.spec?.taints ?? [];
    const others = taints.filter(({ key }) => key !== UNREACHABLE && key !== NOT_READY);
    const ours = down ? ['NoSchedule', 'NoExecute'].map((effect) => ({ key: UNREACHABLE, effect })) : [];

    if (node.status?.conditions?.find(({ type }) => type === 'Ready')?.status !== ready.status) {
      const status = { conditions: [{ ...ready, lastTransitionTime: timestamp() }] };
      await unless([404], kube.patch(nodes, { name, subresource: 'status' }, 'strategic', { status }));
    } else if (taints.length !== others.length + ours.length || taints.some(({ key }) => key === NOT_READY)) {
      const patch = { metadata: { resourceVersion }, spec: { taints: [...others, ...ours] } };
      await unless([404, 409], kube.patch(nodes, { name }, 'merge', patch));
    } else return;
  }
}
