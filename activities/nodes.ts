/** Reads whether nodes are lost, and labels those that are to be avoided. */
import { orNothing, unless } from '../kube/errors.js';
import type { Node } from '../model/api/kubernetes.js';
import { NODE_LABEL } from '../model/api/names.js';
import { nodes } from '../model/api/resources.js';
import { isMassOutage, isNodeReady } from '../model/detectors/lost-node.js';
import { digest } from '../model/digest.js';
import type { Avoided } from '../model/render/placement.js';
import type { Witness } from '../model/verdict/witness.js';
import type { Task } from './context.js';

/** More than these are read in one list of all nodes. */
const READ_BY_NAME = 16;
const WAIT_MS = 3000;

/** When the node last became Ready, or ceased to be. */
function changedAt(node: Node | undefined): number {
  return Date.parse(node?.status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime ?? '');
}

async function readNodes({ kube, call }: Task, names: readonly string[]): Promise<Map<string, Node>> {
  const list = async (query: Record<string, string | number>): Promise<Node[]> =>
    (await kube.list(nodes, {}, { ...call, query, timeoutMs: WAIT_MS })).items;
  const queries: Record<string, string | number>[] =
    names.length > READ_BY_NAME
      ? [{ resourceVersion: 0 }]
      : names.map((name) => ({ fieldSelector: `metadata.name=${name}` }));
  return new Map((await Promise.all(queries.map(list))).flat().map((node) => [node.metadata.name, node]));
}

/** None, if the nodes cannot be read. */
export async function notReadyAmong(task: Task, names: readonly string[]): Promise<string[]> {
  const found = await orNothing(readNodes(task, [...new Set(names)]));
  return [...(found ?? [])].flatMap(([name, node]) => (isNodeReady(node) ? [] : name));
}

/** Those of the pods whose node is NotReady or gone, or has become Ready again after `backAfter`, with the time of that. */
export async function onLostNodes(task: Task, witnesses: readonly Witness[], backAfter = Infinity): Promise<Witness[]> {
  const names = [...new Set(witnesses.flatMap(({ node }) => node ?? []))];
  const found = await readNodes(task, names);
  const lost = names.filter(
    (name) => !found.has(name) || !isNodeReady(found.get(name)!) || changedAt(found.get(name)) > backAfter,
  );
  if (isMassOutage(lost.length, names.length)) return [];
  return witnesses.flatMap((witness) => {
    if (!witness.node || !lost.includes(witness.node)) return [];
    return { ...witness, nodeLostAt: changedAt(found.get(witness.node)) || Date.now() };
  });
}

/** A worker that is confined to namespaces may not label a node, and has to name it. One that is gone needs neither. */
export async function labelNodes({ kube, call }: Task, names: readonly string[]): Promise<Avoided> {
  const label = async (name: string): Promise<boolean> => {
    const patch = { metadata: { labels: { [NODE_LABEL]: digest(name) } } };
    const patched = unless([404], kube.patch(nodes, { name }, 'merge', patch, { ...call, timeoutMs: WAIT_MS }));
    return (await orNothing(patched.then(() => true))) ?? false;
  };
  const done = await Promise.all(names.map(label));
  return { labelled: names.filter((_, i) => done[i]), named: names.filter((_, i) => !done[i]) };
}
