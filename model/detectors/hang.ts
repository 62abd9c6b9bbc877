/** `progress-timeout`: the pods run, and their logs show no progress. */
import { formatDuration } from '../duration.js';
import type { PodView } from '../pods/pod-view.js';
import type { JobView } from '../state/job-view.js';
import { compareNames, listSome } from '../text.js';
import type { Detector } from './detector.js';

export const hang: Detector<'NoProgress'> = {
  suspect({ observed, desired, decided: { ledger } }) {
    const { symptom } = observed.health ?? {};
    const { progressTimeout, progressGrace = Infinity } = desired.options;
    if (symptom?.reason !== 'NoProgress' || progressTimeout === undefined) return undefined;
    // A restart in place keeps the pods, so a symptom from before it still names them.
    const { current } = ledger.inPlace ?? {};
    if (ledger.stage.name === 'inPlace' || (symptom.inPlaceAttempt ?? current) !== current) return undefined;
    return symptom.forMs >= Math.min(progressTimeout, progressGrace) ? symptom : undefined;
  },
  summary: 'confirm that there is no progress',
  describe: ({ forMs, logs, more }) =>
    more
      ? `no progress for ${formatDuration(forMs)} in the logs of ${logs.length + more} pods`
      : `no progress for ${formatDuration(forMs)} in the log of ${listSome(
          logs.map(({ pod }) => pod),
          3,
        )}`,
};

/** Kubernetes would never call these Jobs complete. A pod that was told to stop is not `Running`. */
export function finishedJobs(jobs: readonly JobView[], pods: readonly PodView[]): string[] {
  const done = new Map<string, number>();
  for (const { job, finished, onlyProxies, disruption } of pods) {
    if (finished && onlyProxies && !disruption) done.set(job, (done.get(job) ?? 0) + 1);
  }
  return jobs.flatMap(({ uid, parallelism }) => ((done.get(uid) ?? 0) >= Math.max(1, parallelism) ? uid : []));
}

/** The pods in which the program runs. */
export function podsToRead(pods: readonly PodView[], wanted: string | undefined): PodView[] {
  return inTurns(
    pods.filter(({ phase, role, finished }) => phase === 'Running' && !finished && (wanted ?? role) === role),
  );
}

/** The lowest ranks first, each role in its turn. */
export function inTurns(pods: readonly PodView[]): PodView[] {
  const turns = new Map<string, number>();
  return pods
    .toSorted((a, b) => compareNames(a.name, b.name))
    .map((pod) => ({ pod, turn: turns.set(pod.role, (turns.get(pod.role) ?? 0) + 1).get(pod.role) ?? 0 }))
    .sort((a, b) => a.turn - b.turn)
    .map(({ pod }) => pod);
}
