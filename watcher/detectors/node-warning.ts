/** Concludes when the node of a pod warns. */
import { readWarningRules } from '../../model/api/node-warnings.js';
import type { SymptomOf } from '../../model/detectors/symptom.js';
import { leftNodes, MOST_BAD_NODES } from '../../model/policy/bad-nodes.js';
import { AT_ONCE_MS, type NodeCache } from '../nodes.js';
import type { Observation, Observer, Subject } from './observer.js';

/** A warning for many nodes is written to one after the other, and the first must not pass for the only one. */
const SETTLE_MS = 200;

export function nodeWarningObserver(nodes: NodeCache): Observer {
  const said = new Map<string, SymptomOf<'NodeWarning'>>();

  function look({ ref, view, ledger, pods }: Subject, wake: () => void): Observation {
    const given = readWarningRules(view.options.nodeWarnings ?? 'on');
    const rules = typeof given === 'string' ? [] : given;
    nodes.use(`NodeWarning/${ref.uid}`, wake, rules);
    const left = leftNodes(ledger ?? {}, Date.now()).map(({ node }) => node);
    // Where Kueue picks the hosts, the new pods would get the same ones.
    const warned = (view.pinned ? [] : pods).flatMap(({ name: pod, job, node, phase }) =>
      node && (phase === 'Running' || phase === 'Pending') && !left.includes(node)
        ? nodes.signsAmong(node, rules).map((sign) => ({ pod, job, node, sign }))
        : [],
    );
    const rare = warned.filter(({ sign }) => !nodes.isWidespread(sign));
    const known = said.get(ref.uid);
    const first = rare.find(({ pod }) => pod === known?.pod) ?? rare[0];
    if (!first) {
      said.delete(ref.uid);
      const message = `many nodes report ${warned[0]?.sign}, so no run is moved for it`;
      return {
        health: { paused: warned[0] ? { reason: 'ManyNodesWarn', message } : nodes.paused },
        againInMs: warned[0] ? AT_ONCE_MS / 4 : Infinity,
      };
    }
    const others = [...new Set(rare.map(({ node }) => node))].filter((node) => node !== first.node);
    const since = known?.pod === first.pod ? known.since : Date.now();
    const symptom = {
      ...first,
      reason: 'NodeWarning',
      others: others.slice(0, MOST_BAD_NODES - 1),
      forMs: 0,
      since,
    } as const;
    said.set(ref.uid, symptom);
    const leftMs = since + SETTLE_MS - Date.now();
    return leftMs > 0 ? { health: {}, againInMs: leftMs } : { health: { symptom }, againInMs: Infinity };
  }

  function forget(uid: string): void {
    nodes.leave(`NodeWarning/${uid}`);
    said.delete(uid);
  }

  return {
    isOn: ({ nodeWarnings }) => nodeWarnings !== undefined,
    look: (subject, wake) => Promise.resolve(look(subject, wake)),
    forget,
  };
}
