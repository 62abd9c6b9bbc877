/** Faults of one rank of a gang, in which the others notice and exit first. The model knows the true cause of each. */
import { timestamp } from '../../model/state/status.js';
import { LOST_PEER, TIMED_OUT, traceback } from '../support/gang.js';
import { attemptOf, controllerOf, isDeleting } from '../support/objects.js';
import type { Harm } from '../support/promises/world.js';
import { after, between, now } from './clock.js';
import type { Cluster } from './cluster.js';

export const HARDWARE_ERROR = traceback('RuntimeError: CUDA error: uncorrectable ECC error encountered');
export const OWN_ERROR = traceback('ValueError: bad shard');

export const GANG_FAULTS = ['raise', 'break-gpu', 'drain', 'kill-node', 'sleep', 'typo'] as const;

export class Gang {
  /** `pod` is absent where any would do. */
  readonly truths: { attempt: number; kind: string; pod?: string; node?: string }[] = [];
  readonly harms: Harm[] = [];

  constructor(private readonly cluster: Cluster) {}

  strike(fault: (typeof GANG_FAULTS)[number], rank: number) {
    const { cluster } = this;
    const all = cluster.all('Pod');
    if (all.length < 3 || all.some((pod) => pod.status.phase !== 'Running' || isDeleting(pod))) return;
    const pod = all[rank % all.length];
    const [name, node] = [pod.metadata.name, pod.spec.nodeName];
    const peers = all.filter((other) => other !== pod && (fault !== 'kill-node' || other.spec.nodeName !== node));
    if (peers.length === 0) return;
    const kind = {
      raise: 'program',
      typo: 'program',
      'break-gpu': 'node',
      'kill-node': 'node',
      drain: 'disruption',
      sleep: 'hang',
    }[fault];
    const isAny = fault === 'typo' || peers.length < all.length - 1;
    this.truths.push({ attempt: attemptOf(pod), kind, ...(!isAny && { pod: name }), ...(kind === 'node' && { node }) });
    if (kind === 'node') this.harms.push({ reason: 'BadNode', node });
    if (fault === 'typo')
      return all.forEach((each) =>
        this.fail(each, traceback("ModuleNotFoundError: No module named 'tourch'"), between(0, 3000)),
      );

    if (fault === 'raise') this.fail(pod, OWN_ERROR, between(500, 2500));
    if (fault === 'break-gpu') this.fail(pod, HARDWARE_ERROR, between(500, 2500));
    if (fault === 'sleep') cluster.nodes.logs.get(pod.metadata.uid)!.hungAt = now();
    if (fault === 'drain') {
      const condition = {
        type: 'DisruptionTarget',
        status: 'True',
        reason: 'EvictionByEvictionAPI',
        lastTransitionTime: timestamp(now()),
      };
      cluster.delete(cluster.patch(pod, { status: { conditions: [...pod.status.conditions, condition] } }));
    }
    if (fault === 'kill-node') {
      cluster.nodes.silentUntil.set(node, now() + 100_000);
      after(() => cluster.nodes.takeDown(node, 50_000), 50_000);
      for (const each of all.filter((other) => !peers.includes(other)))
        this.harms.push({ reason: 'NodeLost', job: controllerOf(each).uid });
    }
    for (const peer of peers) {
      this.harms.push({ reason: 'LostPeer', pod: peer.metadata.name });
      this.fail(peer, fault === 'sleep' ? TIMED_OUT : LOST_PEER, between(5, 1500));
    }
  }

  /** It prints its error at once, and takes a while to exit. */
  private fail({ metadata: { name, uid } }, text: string, inMs: number) {
    Object.assign(this.cluster.nodes.logs.get(uid)!, { hungAt: now(), error: { at: now(), text } });
    after(() => {
      const pod = this.cluster.get('Pod', name);
      const terminated = { exitCode: 1, reason: 'Error', finishedAt: timestamp(now()) };
      if (pod && !isDeleting(pod))
        this.cluster.patch(pod, {
          status: { phase: 'Failed', containerStatuses: [{ name: 'main', state: { terminated } }] },
        });
    }, inMs);
  }

  /** A verdict may name nobody where a pod went before it could be asked, but it never names another. */
  *wrongVerdicts(attempts: any[], mayMiss: boolean) {
    for (const { attempt, ...truth } of this.truths) {
      const { cause } = attempts.find((each) => each.attempt === attempt) ?? {};
      const isRight = Object.entries(truth).every(([field, value]) => cause?.[field] === value);
      if (!isRight && (cause?.pod ?? !mayMiss))
        yield `attempt ${attempt} was ${JSON.stringify(truth)}, and the verdict is ${JSON.stringify(cause)}`;
    }
  }
}
