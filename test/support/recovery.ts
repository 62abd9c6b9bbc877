/** What the tests of the recovery controls share. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { PREFIX } from '../../model/api/names.js';
import { nodes, pods } from '../../model/api/resources.js';
import { prefixed, SANDBOX } from './manifests.js';
import { attemptOf } from './objects.js';
import type { Run } from './run.js';
import type { Scene } from './scene.js';
import { PATIENCE_MS } from './stream.js';

export const blocking = { failurePolicy: { maxRestarts: 5, restartStrategy: 'BlockingRestart' } };

/** A role whose pods ignore SIGTERM until the test sets `stop-after` to `0s`. */
export const STUCK = { simulate: { 'stop-after': 'forever' }, pod: { terminationGracePeriodSeconds: 600 } };

export const setOptions = (run: Run, options: object) =>
  run.patch({ metadata: { annotations: prefixed(PREFIX, options) } });

/** Waits for the first Job of that attempt, and gives the time at which it was seen. */
export async function createdAt(run: Run, attempt: number) {
  const first = () => run.changes('Job').find(({ object }) => attemptOf(object) === attempt);
  return (await run.until(first, `attempt ${attempt} has a Job`)).at;
}

export function untilBlockedBy(run: Run, { metadata, spec }) {
  const words = `${metadata.name} on ${spec.nodeName}`;
  const isNamed = ({ status, reason, message } = run.condition('Blocked') ?? {}) =>
    status === 'True' && reason === 'WaitingForPods' && message.includes(words);
  return run.until(() => isNamed(), `the status names ${words}`);
}

/**
 * Lends `work` a role on a node that no kubelet serves, so that nothing confirms that its pods have stopped. The Node
 * must exist, or the pod garbage collector fails its pods within a minute.
 */
export async function withUnservedNode(
  { kube, namespace: name, harms }: Scene,
  work: (role: object) => Promise<unknown>,
) {
  harms.push({ reason: 'NotReady', node: name });
  const node = await kube.create<any>(nodes, {}, { metadata: { name }, spec: { unschedulable: true } });
  try {
    await work({ pod: { nodeName: name, terminationGracePeriodSeconds: 1 } });
  } finally {
    await kube.delete(nodes, node.metadata);
  }
}

/** For `run.fail`: a failure that points at the pod's node. */
export const HARDWARE_FAULT = { log: 'RuntimeError: CUDA error: uncorrectable ECC error encountered' };

const RESERVED = `${SANDBOX}reserved`;

/** Lends `work` a node to kill, on which no other test's pods run, and brings it back afterwards. */
export async function withOwnNode(kube: Kube, name: string, work: (node: OwnNode) => Promise<unknown>) {
  const setDown = (down: string | null) =>
    kube.patch(nodes, { name }, 'merge', { metadata: { annotations: { [`${SANDBOX}down`]: down } } });
  await reserve(kube, name, [{ key: RESERVED, value: name, effect: 'NoSchedule' }]);
  try {
    await untilVacant(kube, name);
    const tolerations = [{ key: RESERVED, value: name }];
    const preference = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [name] }] };
    const nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] };
    await work({
      name,
      placement: { tolerations, affinity: { nodeAffinity } },
      kill: () => setDown('true'),
      revive: () => setDown(null),
    });
  } finally {
    await setDown(null);
    await reserve(kube, name, []);
  }
}

export interface OwnNode {
  name: string;
  /** Fields of a pod's spec that put it on this node for as long as the node lives. */
  placement: { tolerations: object[]; affinity: object };
  kill: () => Promise<unknown>;
  revive: () => Promise<unknown>;
}

async function reserve(kube: Kube, name: string, ours: object[]) {
  for (;;) {
    const { metadata, spec } = (await kube.get(nodes, { name }))!;
    const taints = [...(spec?.taints ?? []).filter(({ key }) => key !== RESERVED), ...ours];
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, spec: { taints } };
    try {
      return await kube.patch(nodes, { name }, 'merge', patch);
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
    }
  }
}

async function untilVacant(kube: Kube, name: string) {
  const query = { fieldSelector: `spec.nodeName=${name},status.phase!=Succeeded,status.phase!=Failed` };
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(500)) {
    const [pod] = (await kube.list(pods, {}, { query })).items;
    if (!pod) return;
    if (Date.now() > deadline) throw new Error(`${pod.metadata.namespace}/${pod.metadata.name} still runs on ${name}`);
  }
}
