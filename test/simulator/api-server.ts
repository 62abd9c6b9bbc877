/** Answers the product's own Kubernetes client from the model of the cluster. */
import { Kube } from '../../kube/client.js';
import { KubeError } from '../../kube/errors.js';
import { Label } from '../../model/api/names.js';
import type { Refusal } from '../support/promises/world.js';
import { classify } from '../support/proxy-calls.js';
import type { Kind } from '../support/stream.js';
import { after, between, now, sleep } from './clock.js';
import type { Cluster } from './cluster.js';

const KINDS: Record<string, Kind> = { jobsets: 'JobSet', jobs: 'Job', pods: 'Pod', services: 'Service' };
const failure = (code: number) => new KubeError({ code, message: `the API server answered ${code}` });

export class ApiServer {
  readonly refusals: Refusal[] = [];
  readonly events: string[] = [];
  readonly unfencedDeletes: string[] = [];
  /** What befalls the next writes, in turn: an error code, or 0 for one that is stored and loses its reply. */
  faults: number[] = [];
  /** How long the next request of a kind is on its way. */
  readonly delays = new Map<string, number>();
  /** The evidence against nodes. Several installations may be given the same holder. */
  configMap: { stored?: any } = {};
  lastWriteAt = 0;
  downUntil = 0;
  /** For each watch of the nodes: breaks it, or has it list anew. */
  readonly nodeWatches = new Set<{ fail(): void; list(): void }>();

  constructor(private readonly cluster: Cluster) {}

  client(): Kube {
    const calls = { request: this.request.bind(this), stream: this.log.bind(this), follow: this.follow.bind(this) };
    return Object.assign(Object.create(Kube.prototype), calls);
  }

  private async log(_, { name }, { query }) {
    await sleep(between(1, 20));
    // A log that is followed breaks at once.
    const pod = !query.follow && now() >= this.downUntil && this.cluster.get('Pod', name);
    const text = pod ? this.cluster.nodes.read(pod, query) : undefined;
    if (text === undefined) throw failure(500);
    return Object.assign([text], { setEncoding: () => [text] });
  }

  /** Of what the watcher follows by itself, the model has only the nodes. */
  private follow({ plural }, _, { keep, listed, changed, failed }, { signal, opened }) {
    const { nodes } = this.cluster;
    if (plural !== 'nodes') return;
    const hear = (node) => now() >= this.downUntil && changed(keep(node), false);
    const watch = {
      fail: () => failed(failure(0)),
      list: () => (listed(nodes.names.map(nodes.objectOf).map(keep)), opened()),
    };
    nodes.listeners.add(hear);
    this.nodeWatches.add(watch);
    signal.addEventListener('abort', () => nodes.listeners.delete(hear) && this.nodeWatches.delete(watch));
    after(() => !signal.aborted && now() >= this.downUntil && watch.list(), between(1, 20));
  }

  private async request(method: string, path: string, body: any, { before, query = {} }: any = {}) {
    await before?.();
    const call = classify(method, `/worker${path}`, '');
    const delay = this.delays.get(call.request) ?? 0;
    this.delays.delete(call.request);
    await sleep(delay + between(1, 20));
    const refusal = this.refusals.find(({ request, until }) => request === call.request && now() < until!);
    const fault = method === 'GET' ? undefined : this.faults.shift();
    try {
      if (now() < this.downUntil) throw failure(0);
      if (refusal) refusal.times++;
      if (refusal || fault) throw failure(fault || 403);
      if (method !== 'GET') this.lastWriteAt = now();
      const reply = query.dryRun ? body : this.answer(call, body && JSON.parse(JSON.stringify(body)), query);
      if (fault === 0) throw failure(0);
      return reply;
    } catch (error: any) {
      throw Object.assign(error, { request: call.request });
    }
  }

  private answer({ request, resource = '', name = '' }: ReturnType<typeof classify>, body: any, query: any) {
    const { cluster } = this;
    const kind = KINDS[resource];
    if (request === 'create events') this.events.push(`${body.reason}: ${body.message}`);
    if (request === 'patch nodes') return cluster.nodes.objectOf(name);
    if (resource === 'configmaps' && body)
      this.configMap.stored = { ...body, metadata: { namespace: 'own', ...body.metadata } };
    if (resource === 'configmaps' && !this.configMap.stored) throw failure(404);
    if (resource === 'configmaps') return this.configMap.stored;
    if (resource === 'nodes' && !query.fieldSelector)
      return { items: cluster.nodes.names.map(cluster.nodes.objectOf), metadata: {} };
    if (resource === 'nodes')
      return { items: [cluster.nodes.objectOf(query.fieldSelector.split('=')[1])], metadata: {} };
    if (!kind) return { items: [], metadata: {} };
    const object = cluster.get(kind, name || body?.metadata.name);
    if (request.startsWith('list')) {
      const [, jobUid] = /controller-uid=(\w+)/.exec(query.labelSelector) ?? [];
      const [, otherThan] = /jobset-uid!=(\w+)/.exec(query.labelSelector) ?? [];
      const all = jobUid ? cluster.podsOf({ metadata: { uid: jobUid } }) : cluster.all(kind);
      const [, attempt] = /restart-attempt=(\d+)/.exec(query.labelSelector) ?? [];
      const [, phase] = /^status.phase=(\w+)/.exec(query.fieldSelector) ?? [];
      const items = all
        .filter(({ metadata }) => !otherThan || metadata.labels[Label.jobSetUid] !== otherThan)
        .filter(
          ({ metadata, status }) =>
            (!attempt || metadata.labels[Label.attempt] === attempt) && (!phase || status.phase === phase),
        );
      return { items, metadata: { resourceVersion: String(cluster.version) } };
    }
    if (request.startsWith('create') && object) throw failure(409);
    if (request.startsWith('create')) return cluster.create(kind, body);
    if (!object) throw failure(404);
    if (request.startsWith('get')) return object;

    const patch = Array.isArray(body) ? asMergePatch(object, body) : body;
    const { uid, resourceVersion } = { ...object.metadata, ...patch.preconditions, ...patch.metadata };
    if (uid !== object.metadata.uid || resourceVersion !== object.metadata.resourceVersion) throw failure(409);
    if (request.startsWith('delete') && !body.preconditions?.uid) this.unfencedDeletes.push(name);
    if (request.startsWith('delete')) return cluster.delete(object, body);
    const { '$deleteFromPrimitiveList/finalizers': dropped, managedFields, ...metadata } = patch.metadata;
    if (dropped) metadata.finalizers = object.metadata.finalizers?.filter((each) => !dropped.includes(each));
    return cluster.patch(object, { ...patch, metadata });
  }
}

/** A JSON patch of `add`s. What an added map lacks is removed. */
function asMergePatch(object: any, operations: { path: string; value: any }[]) {
  const patch = {};
  for (const { path, value } of operations) {
    const keys = path.split('/').slice(1);
    const old = keys.reduce((part, key) => part?.[key], object);
    const blanks = value.constructor === Object && Object.fromEntries(Object.keys(old ?? {}).map((key) => [key, null]));
    const parent = keys.slice(0, -1).reduce((part, key) => (part[key] ??= {}), patch);
    parent[keys.at(-1)!] = blanks ? { ...blanks, ...value } : value;
  }
  return patch;
}
