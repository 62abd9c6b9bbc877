/** The evidence against nodes, for whoever may read the workers' namespace. */
import { changeNodeRecord, readNodeRecord } from '../activities/node-record.js';
import { Kube } from '../kube/client.js';
import type { KubeSource } from '../kube/config.js';
import { EVIDENCE_LASTS_MS, nodesToAvoid, withoutNode } from '../model/policy/shared-nodes.js';

type Source = KubeSource & Readonly<{ ownNamespace: string; taskQueue: string }>;

export interface BadNode {
  node: string;
  /** At an `avoid-node-after` of 1. Empty if too many others are avoided. */
  avoidedBy: 'all' | string[];
  expiresAt: string;
  evidence: { namespace: string; name: string; at: string; failures: number; why: string }[];
}

async function withKube<T>({ kubeconfig, context }: Source, work: (kube: Kube) => Promise<T>): Promise<T> {
  const kube = new Kube({ kubeconfig, context });
  return work(kube).finally(() => kube.close());
}

/** The latest first. */
export async function badNodes(source: Source): Promise<BadNode[]> {
  const record = await withKube(source, (kube) => readNodeRecord({ ...source, kube }));
  const entries = record.entries.toReversed();
  const namespaces = [...new Set(entries.map(({ namespace }) => namespace))];
  const avoided = new Map([undefined, ...namespaces].map((each) => [each, nodesToAvoid(record, each, 1)]));
  return [...new Set(entries.map(({ node }) => node))].map((node) => {
    const own = entries.filter((each) => each.node === node);
    const avoids = (namespace?: string): boolean => avoided.get(namespace)?.includes(node) ?? false;
    return {
      node,
      avoidedBy: avoids() ? 'all' : namespaces.filter(avoids),
      expiresAt: new Date((own[0]?.at ?? 0) + EVIDENCE_LASTS_MS).toISOString(),
      evidence: own.map(({ namespace, name, at, failures, why }) => ({
        namespace,
        name,
        at: new Date(at).toISOString(),
        failures,
        why,
      })),
    };
  });
}

/** Gives false if nothing is held against it. */
export async function forgetNode(source: Source, node: string): Promise<boolean> {
  const isKnown = ({ entries }: { entries: readonly { node: string }[] }): boolean =>
    entries.some((each) => each.node === node);
  const forget = (kube: Kube) =>
    changeNodeRecord({ ...source, kube }, (record) =>
      isKnown(record) ? withoutNode(record, node, Date.now()) : record,
    );
  return isKnown(await withKube(source, forget));
}
