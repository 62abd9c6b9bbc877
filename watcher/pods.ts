/** Keeps a few fields of each pod of a JobSet. Pods are many and change often, so workflows hear only conclusions. */
import { follow } from '../kube/watch.js';
import { Label } from '../model/api/names.js';
import { pods } from '../model/api/resources.js';
import { same } from '../model/digest.js';
import { type PodView, viewPod } from '../model/pods/pod-view.js';
import { explanationOf, type Watch } from './context.js';

/** Since when its wait has had its present reason, and it its present attempt, by `performance.now()`. */
export type CachedPod = PodView & { since: number; inPlaceSince: number };

export interface PodListener {
  changed(jobSetUid: string): void;
  killed(pod: PodView): void;
  /** Every change, in the order of the stream. */
  seen(before: PodView | undefined, after: PodView): void;
  /** The watch has been refused, or is no longer. */
  failureChanged(): void;
}

export class PodCache {
  private readonly byJobSet = new Map<string, Map<string, CachedPod>>();
  /** The pods have been listed, and are being watched. */
  current = false;
  /** Why not, if it is a refusal. */
  failure?: string;

  constructor(private readonly listener: PodListener) {}

  of(jobSetUid: string): CachedPod[] {
    return [...(this.byJobSet.get(jobSetUid)?.values() ?? [])];
  }

  countOf(jobSetUid: string): number {
    return this.byJobSet.get(jobSetUid)?.size ?? 0;
  }

  run({ kube, signal }: Watch, namespace: string | undefined): Promise<void> {
    const follower = {
      keep: viewPod,
      listed: this.seeAll.bind(this),
      changed: this.see.bind(this),
      failed: (error: Error) => this.setWatching(false, explanationOf(error)),
    };
    const opened = (): void => this.setWatching(true);
    const query = { labelSelector: Label.jobSetUid };
    return follow(kube, pods, { namespace }, follower, { query, signal, opened, dispensable: true });
  }

  see(pod: PodView, deleted: boolean): void {
    const siblings = this.byJobSet.get(pod.jobSet) ?? new Map<string, CachedPod>();
    const before = siblings.get(pod.uid);
    // A pod that goes before its kubelet has confirmed the stop was deleted by force.
    const killed = before?.killed || pod.killed || (deleted && pod.phase === 'Terminating' && pod.node !== undefined);
    if (killed && !before?.killed) this.listener.killed(pod);
    this.listener.seen(before, pod);
    const sameReason = before !== undefined && before.wait?.reason === pod.wait?.reason;
    // Before Kubernetes 1.32 an image's back-off leaves out the error.
    const wait = sameReason && before.wait?.message.startsWith(`${pod.wait?.message}: `) ? before.wait : pod.wait;
    const sameAttempt = before !== undefined && before.inPlaceAttempt === pod.inPlaceAttempt;
    const now = performance.now();
    const times = { since: sameReason ? before.since : now, inPlaceSince: sameAttempt ? before.inPlaceSince : now };
    if (deleted) siblings.delete(pod.uid);
    else siblings.set(pod.uid, { ...pod, wait, killed, ...times });
    if (siblings.size > 0) this.byJobSet.set(pod.jobSet, siblings);
    else this.byJobSet.delete(pod.jobSet);
    const isAlike =
      sameAttempt &&
      before.phase === pod.phase &&
      before.containerRestarts === pod.containerRestarts &&
      before.finished === pod.finished &&
      before.onlyProxies === pod.onlyProxies;
    if (deleted || !isAlike || !same(before.wait, wait)) this.listener.changed(pod.jobSet);
  }

  private setWatching(current: boolean, failure?: string): void {
    const before = this.failure;
    [this.current, this.failure] = [current, failure];
    if (failure !== before) this.listener.failureChanged();
  }

  private seeAll(all: PodView[]): void {
    const listed = new Set(all.map(({ uid }) => uid));
    const missing = [...this.byJobSet.keys()].flatMap((uid) => this.of(uid)).filter(({ uid }) => !listed.has(uid));
    // How these ended is not known.
    for (const pod of missing) this.see({ ...pod, phase: 'Failed' }, true);
    for (const pod of all) this.see(pod, false);
  }
}
