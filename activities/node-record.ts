/** Reads and changes the evidence against nodes, which is in a ConfigMap of the workers' namespace, by task queue. */
import type { CallOptions, Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { NODES_NAME, taskQueueLabel } from '../model/api/names.js';
import { configMaps, nodes } from '../model/api/resources.js';
import { same } from '../model/digest.js';
import { type NodeRecord, readRecord } from '../model/policy/shared-nodes.js';

type Place = Readonly<{ kube: Kube; ownNamespace: string; taskQueue: string; call?: CallOptions }>;

export async function readNodeRecord({ kube, ownNamespace: namespace, taskQueue, call }: Place): Promise<NodeRecord> {
  return readRecord(
    (await kube.get(configMaps, { namespace, name: NODES_NAME }, call))?.data?.[taskQueueLabel(taskQueue)],
    Date.now(),
  );
}

/** Begins again if another has written meanwhile. Gives the record as it was. */
export async function changeNodeRecord(place: Place, change: (record: NodeRecord) => NodeRecord): Promise<NodeRecord> {
  const { kube, ownNamespace: namespace, taskQueue, call } = place;
  const stored = await kube.get(configMaps, { namespace, name: NODES_NAME }, call);
  const before = readRecord(stored?.data?.[taskQueueLabel(taskQueue)], Date.now());
  const after = change(before);
  if (same(before, after)) return before;
  const { items } = await kube.list(nodes, {}, { ...call, metadataOnly: true, query: { resourceVersion: 0 } });
  const data = { ...stored?.data, [taskQueueLabel(taskQueue)]: JSON.stringify({ ...after, nodes: items.length }) };
  const write = stored
    ? kube.replace(configMaps, stored.metadata, { ...stored, data }, call)
    : kube.create(configMaps, { namespace }, { metadata: { name: NODES_NAME }, data }, call);
  return (await unless([409], write)) ? before : changeNodeRecord(place, change);
}
