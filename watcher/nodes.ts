/** Knows which nodes are down, and since when. It watches them only while some JobSet asks. */
import { follow } from '../kube/watch.js';
import type { Node } from '../model/api/kubernetes.js';
import { nodes } from '../model/api/resources.js';
import { isMassOutage, isNodeReady } from '../model/detectors/lost-node.js';
import type { Cause } from '../model/schemas.js';
import { explanationOf, type Watch } from './context.js';

type NodeView = Readonly<{ name: string; ready: boolean }>;

/** Times are this worker's own, by `performance.now()`: only what it has seen without a gap counts. */
export class NodeCache {
  private readonly ready = new Set<string>();
  private readonly notReady = new Map<string, number>();
  /** Those that a pod names and the cluster does not have. */
  private readonly missing = new Map<string, number>();
  private readonly users = new Map<string, () => void>();
  private stop?: AbortController;
  /** Since when nodes have been heard of, and few enough have been down. Infinity if that is not so now. */
  private trustedSince = Infinity;
  /** Why not, unless it is an outage of the API server. */
  paused?: Cause;

  constructor(private readonly watch: Watch) {
    watch.signal.addEventListener('abort', () => this.stop?.abort());
  }

  /** Calls `changed` whenever a node goes down or comes back. */
  use(user: string, changed: () => void): void {
    this.users.set(user, changed);
    if (this.stop) return;
    this.stop = new AbortController();
    const follower = {
      keep: (node: Node): NodeView => ({ name: node.metadata.name, ready: isNodeReady(node) }),
      listed: (all: NodeView[]): void => {
        for (const known of [this.ready, this.notReady, this.missing]) known.clear();
        for (const node of all) this.see(node, false);
      },
      changed: (node: NodeView, deleted: boolean): void => void (this.see(node, deleted) && this.judge()),
      failed: (error: Error): void => {
        const message = explanationOf(error);
        this.conclude(Infinity, message ? { reason: 'NodesUnreadable', message } : undefined);
      },
    };
    const options = { signal: this.stop.signal, opened: () => this.judge(), dispensable: true };
    void follow(this.watch.kube, nodes, {}, follower, options);
  }

  leave(user: string): void {
    if (!this.users.delete(user) || this.users.size > 0) return;
    this.stop?.abort();
    [this.stop, this.trustedSince, this.paused] = [undefined, Infinity, undefined];
  }

  /** Infinity for one that is Ready, or of which nothing can be said. */
  downSince(node: string): number {
    if (this.ready.has(node) || this.trustedSince === Infinity) return Infinity;
    const since = this.notReady.get(node) ?? this.missing.get(node) ?? performance.now();
    if (!this.notReady.has(node)) this.missing.set(node, since);
    return Math.max(since, this.trustedSince);
  }

  /** Gives whether it is news. */
  private see({ name, ready }: NodeView, deleted: boolean): boolean {
    if (!deleted && (ready ? this.ready : this.notReady).has(name)) return false;
    const since = this.notReady.get(name);
    for (const known of [this.ready, this.notReady, this.missing]) known.delete(name);
    if (deleted && since !== undefined) this.missing.set(name, since);
    else if (!deleted && ready) this.ready.add(name);
    else if (!deleted) this.notReady.set(name, performance.now());
    return true;
  }

  private judge(): void {
    const down = this.notReady.size;
    const message = "more than half of the nodes are down, so the fault is likely the control plane's";
    if (isMassOutage(down, down + this.ready.size)) this.conclude(Infinity, { reason: 'ManyNodesDown', message });
    else this.conclude(Math.min(this.trustedSince, performance.now()), undefined);
  }

  private conclude(trustedSince: number, paused: Cause | undefined): void {
    [this.trustedSince, this.paused] = [trustedSince, paused];
    for (const changed of this.users.values()) changed();
  }
}
