/** Reads and changes the evidence against nodes, which is in a ConfigMap of the workers' namespace, by task queue. */
import type { CallOptions, Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { NODES_NAME, taskQueueLabel } from '../model/api/names.js';
import { configMaps, nodes } from '../model/api/resources.js';
import { same } from '../model/digest.js';
import { type NodeRecord, nodesToAvoid, readRecord } from '../model/policy/shared-nodes.js';

type Place = Readonly<{ kube: Kube; ownNamespace: string; taskQueue: string; call?: CallOptions }>;

export async function readNodeRecord({ kube, ownNamespace: namespace, taskQueue, call }: Place): Promise<NodeRecord> {
  return readRecord(
    (await kube.get(configMaps, { namespace, name: NODES_NAME }, call))?.data?.[taskQueueLabel(taskQueue)],
    Date.now(),
  );
}

/** As `nodesToAvoid`, but a node that has been deleted since the last write takes no other's place. */
export async function readNodesToAvoid(place: Place, namespace: string, after: number): Promise<string[]> {
  const exists = new Map<string, boolean>();
  const check = async (name: string): Promise<unknown> => {
    const query = { fieldSelector: `metadata.name=${name}` };
    const { items } = await place.kube.list(nodes, {}, { ...place.call, query, metadataOnly: true });
    return exists.set(name, items.length > 0);
  };
  for (const record = await readNodeRecord(place); ;) {
    const entries = record.entries.filter(({ node }) => exists.get(node) !== false);
    const names = nodesToAvoid({ ...record, entries }, namespace, after);
    if (names.every((name) => exists.has(name))) return names;
    await Promise.all(names.filter((name) => !exists.has(name)).map(check));
  }
}

/** Begins again if another has written meanwhile. Gives the record as it was. */
export async function changeNodeRecord(place: Place, change: (record: NodeRecord) => NodeRecord): Promise<NodeRecord> {
  const { kube, ownNamespace: namespace, taskQueue, call } = place;
  const stored = await kube.get(configMaps, { namespace, name: NODES_NAME }, call);
  const before = readRecord(stored?.data?.[taskQueueLabel(taskQueue)], Date.now());
  const after = change(before);
  if (same(before, after)) return before;
  const { items } = await kube.list(nodes, {}, { ...call, metadataOnly: true, query: { resourceVersion: 0 } });
  const entries = after.entries.filter(({ node }) => items.some(({ metadata }) => metadata.name === node));
  const data = {
    ...stored?.data,
    [taskQueueLabel(taskQueue)]: JSON.stringify({ ...after, entries, nodes: items.length }),
  };
  const write = stored
    ? kube.replace(configMaps, stored.metadata, { ...stored, data }, call)
    : kube.create(configMaps, { namespace }, { metadata: { name: NODES_NAME }, data }, call);
  return (await unless([409], write)) ? before : changeNodeRecord(place, change);
}
