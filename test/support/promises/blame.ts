import { stateOf } from '../objects.js';
import { previous, type Rule } from './world.js';

/** A rank that only lost its peer is never the cause, and a node is on record only for a fault of its own. */
export const blame: Rule = {
  promise: 11,

  *onChange({ context: { harms = [] } }, life) {
    if (life.kind !== 'JobSet') return;
    const [before, after] = [previous(life) ?? {}, life.object].map(stateOf);
    const { kind, pod, node: lost, reason, peerFailed } = after.lastFailure ?? {};
    const isEcho = peerFailed ?? harms.some((harm) => harm.reason === 'LostPeer' && harm.pod === pod);
    // Releases up to e918cad give no `kind`.
    if (kind && pod && isEcho && pod !== before.lastFailure?.pod) yield `pod ${pod} only lost its peer, and was blamed`;

    for (const { node, failures } of kind ? (after.badNodes ?? []) : []) {
      const earlier = before.badNodes?.find((each) => each.node === node)?.failures ?? 0;
      // Promise 9 holds a `NodeLost` to the truth.
      const wasLost = reason === 'NodeLost' && node === lost;
      if (failures > earlier && !wasLost && !harms.some((harm) => harm.node === node)) {
        yield `node ${node} had no fault, and was blamed for ${reason}`;
      }
    }
  },
};
