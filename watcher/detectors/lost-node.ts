/** Concludes when the node of a pod has been down for `node-failure-timeout`. */
import type { SymptomOf } from '../../model/detectors/symptom.js';
import type { NodeCache } from '../nodes.js';
import type { Observation, Observer, Subject } from './observer.js';
import { isUnwritten } from '../../model/api/options.js';
import type { Trainings } from '../training/index.js';

export function lostNodeObserver(nodes: NodeCache, trainings: Trainings): Observer {
  const said = new Map<string, SymptomOf<'NodeLost'> | undefined>();

  function look({ ref, view, jobs, pods }: Subject, wake: () => void): Observation {
    const { nodeFailureTimeout: forMs = Infinity } = view.options;
    nodes.use(`NodeLost/${ref.uid}`, wake);
    // A Job that has replaced an evicted pod, and is ready again, no longer needs it.
    const ready = new Set(jobs.flatMap(({ ready, uid }) => (ready ? uid : [])));
    const [first] = pods
      .filter(
        ({ phase, job }) => phase === 'Running' || phase === 'Pending' || (phase === 'Terminating' && !ready.has(job)),
      )
      .flatMap(({ name: pod, job, node }) => (node ? { lost: { pod, job, node }, at: nodes.downSince(node) } : []))
      .filter(({ at }) => at < Infinity)
      .sort((a, b) => a.at - b.at || (a.lost.pod < b.lost.pod ? -1 : 1));
    // While the run makes progress, it is only the node's kubelet that is not heard.
    const isPatient = isUnwritten(view.options, 'nodeFailureTimeout');
    const aliveUntil = isPatient ? trainings.aliveUntil(ref.uid, forMs) : -Infinity;
    const leftMs = Math.max((first?.at ?? Infinity) + forMs, aliveUntil) - performance.now();
    const known = said.get(ref.uid);
    const since = known && known.pod === first?.lost.pod ? known.since : Math.round(Date.now() + leftMs - forMs);
    const symptom = first && leftMs <= 0 ? ({ ...first.lost, reason: 'NodeLost', forMs, since } as const) : undefined;
    said.set(ref.uid, symptom);
    return { health: { symptom, paused: nodes.paused }, againInMs: symptom ? Infinity : leftMs };
  }

  function forget(uid: string): void {
    nodes.leave(`NodeLost/${uid}`);
    said.delete(uid);
  }

  return {
    isOn: ({ nodeFailureTimeout }) => nodeFailureTimeout !== undefined,
    look: (subject, wake) => Promise.resolve(look(subject, wake)),
    forget,
  };
}
