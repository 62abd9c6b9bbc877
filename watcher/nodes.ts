/** Knows which nodes are down, since when, and what they report. It watches them only while some JobSet asks. */
import { follow } from '../kube/watch.js';
import type { Node } from '../model/api/kubernetes.js';
import { nodes } from '../model/api/resources.js';
import { isMassOutage, isNodeReady } from '../model/detectors/lost-node.js';
import type { Cause } from '../model/schemas.js';
import { explanationOf, type Watch } from './context.js';
import { isWidespread, signsOf } from '../model/api/node-warnings.js';

type NodeView = Readonly<{ name: string; ready: boolean; signs: string[] }>;

export const AT_ONCE_MS = 10_000;

/** Times are this worker's own, by `performance.now()`: only what it has seen without a gap counts. */
export class NodeCache {
  private readonly ready = new Set<string>();
  private readonly notReady = new Map<string, number>();
  /** Those that a pod names and the cluster does not have. */
  private readonly missing = new Map<string, number>();
  private readonly signs = new Map<string, string[]>();
  /** How many nodes have each sign. */
  private readonly counts = new Map<string, number>();
  /** When the last three nodes gained each condition, and when each sign was last on too many. */
  private readonly gains = new Map<string, number[]>();
  private readonly widespreadAt = new Map<string, number>();
  private readonly users = new Map<string, { changed: () => void; signs: readonly string[] }>();
  private stop?: AbortController;
  /** Since when nodes have been heard of, and few enough have been down. Infinity if that is not so now. */
  private trustedSince = Infinity;
  /** Why not, unless it is an outage of the API server. */
  paused?: Cause;

  constructor(private readonly watch: Watch) {
    watch.signal.addEventListener('abort', () => this.stop?.abort());
  }

  /** Calls `changed` whenever a node goes down or comes back, and when one gains or loses any of `signs`. */
  use(user: string, changed: () => void, signs: readonly string[] = []): void {
    this.users.set(user, { changed, signs });
    if (this.stop) return;
    this.stop = new AbortController();
    const follower = {
      keep: (node: Node): NodeView => ({ name: node.metadata.name, ready: isNodeReady(node), signs: signsOf(node) }),
      listed: (all: NodeView[]): void => {
        for (const known of [this.ready, this.notReady, this.missing, this.signs, this.counts]) known.clear();
        for (const node of all) this.see(node, false);
        for (const node of all) this.seeSigns(node, false);
      },
      changed: (node: NodeView, deleted: boolean): void => {
        const news = this.seeSigns(node, deleted);
        if (this.see(node, deleted)) return this.judge();
        for (const { changed, signs } of this.users.values()) if (news.some((sign) => signs.includes(sign))) changed();
      },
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

  signsAmong(node: string, wanted: readonly string[]): string[] {
    const signs = this.trustedSince < Infinity ? this.signs.get(node) : undefined;
    return signs?.filter((sign) => wanted.includes(sign)) ?? [];
  }

  /** It stays so for a while, since such a sign is also taken back from one node after the other. */
  isWidespread(sign: string): boolean {
    const gains = this.gains.get(sign) ?? [];
    const cameAtOnce = gains.length >= 3 && gains.at(-1)! - gains[0]! < AT_ONCE_MS;
    if (isWidespread(sign, (each) => this.counts.get(each) ?? 0, this.signs.size, cameAtOnce))
      this.widespreadAt.set(sign, performance.now());
    return performance.now() - (this.widespreadAt.get(sign) ?? -Infinity) < AT_ONCE_MS;
  }

  /** Gives those that it has gained or lost. */
  private seeSigns({ name, signs }: NodeView, deleted: boolean): string[] {
    const [before, after] = [this.signs.get(name) ?? [], deleted ? [] : signs];
    if (deleted) this.signs.delete(name);
    else this.signs.set(name, signs);
    const lost = before.filter((sign) => !after.includes(sign));
    const news = [...new Set([...lost, ...after.filter((sign) => !before.includes(sign))])];
    for (const sign of news) {
      const count = (this.counts.get(sign) ?? 0) + (lost.includes(sign) ? -1 : 1);
      if (count > 0) this.counts.set(sign, count);
      else this.counts.delete(sign);
      if (sign.startsWith('condition:') && !lost.includes(sign))
        this.gains.set(sign, [...(this.gains.get(sign) ?? []), performance.now()].slice(-3));
    }
    return news;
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
    for (const { changed } of this.users.values()) changed();
  }
}
