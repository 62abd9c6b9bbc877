/** What the watcher concludes of the pods of a JobSet that restarts in place. */
import * as v from 'valibot';
import { digest } from '../digest.js';
import { AMOUNT, type Infer, TEXT } from '../schemas.js';
import type { PodView } from './pod-view.js';

/** The pods are gathering for an attempt that the status does not have yet. */
const GATHERING = v.object({
  attempt: v.pipe(AMOUNT, v.integer(), v.ltValue(2 ** 31)),
  /** The UID of the Job whose pod came first, and that pod if its container was restarted. */
  job: TEXT,
  pod: v.optional(TEXT),
  /** Once no pod is missing: the `jobsDigest` of the Jobs that were counted. */
  complete: v.optional(TEXT),
  /** A pod that has succeeded, and so cannot restart. */
  finished: v.optional(TEXT),
});

/** It is as small for ten thousand pods as for one, and changes as seldom. */
export const IN_PLACE_NEWS = v.object({
  gathering: v.optional(GATHERING),
  /** Of the container that has restarted most often, with the UID of its Job. */
  containerRestarts: v.optional(v.object({ most: AMOUNT, job: TEXT })),
});

export type Gathering = Infer<typeof GATHERING>;
export type InPlaceNews = Infer<typeof IN_PLACE_NEWS>;

export function jobsDigest(jobs: readonly { uid: string }[]): string {
  return digest(jobs.map(({ uid }) => uid).sort());
}

/** `pods` are in the order in which they took their present attempt. Undefined if there is nothing to say. */
export function concludeInPlace(
  jobs: readonly { uid: string; parallelism: number }[],
  all: readonly PodView[],
  current = -1,
): InPlaceNews | undefined {
  const missing = new Map(jobs.map(({ uid, parallelism }) => [uid, parallelism]));
  const pods = all.filter(({ job, phase }) => missing.has(job) && phase !== 'Failed');
  const containerRestarts = pods.reduce<InPlaceNews['containerRestarts']>(
    (known, { job, containerRestarts: most = 0 }) => (most > (known?.most ?? 0) ? { most, job } : known),
    undefined,
  );
  const attempt = pods.reduce((most, { inPlaceAttempt = -1 }) => Math.max(most, inPlaceAttempt), current);
  const first = attempt > current ? pods.find(({ inPlaceAttempt }) => inPlaceAttempt === attempt) : undefined;
  if (!first) return containerRestarts && { containerRestarts };

  const isThere = ({ phase, inPlaceAttempt }: PodView): boolean =>
    phase === 'Succeeded' || (inPlaceAttempt === attempt && phase !== 'Terminating');
  for (const { job } of pods.filter(isThere)) missing.set(job, (missing.get(job) ?? 0) - 1);
  // Also a pod that a smaller Job has to spare, or one that has outlived its Job.
  const runsEarlier = (pod: PodView): boolean =>
    pod.phase !== 'Failed' && pod.phase !== 'Succeeded' && (pod.inPlaceAttempt ?? attempt) < attempt;
  const isComplete = [...missing.values()].every((count) => count <= 0) && !all.some(runsEarlier);
  const gathering = {
    attempt,
    job: first.job,
    pod: first.containerRestarts ? first.name : undefined,
    complete: isComplete ? jobsDigest(jobs) : undefined,
    finished: pods.find(({ phase }) => phase === 'Succeeded')?.name,
  };
  return { gathering, containerRestarts };
}
