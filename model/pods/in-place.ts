/** What the agents have written on the pods of a JobSet that restarts in place, and what the watcher concludes of it. */
import type { Pod } from '../api/kubernetes.js';
import { EXIT_ANNOTATION, IN_PLACE_ATTEMPT_ANNOTATION } from '../api/names.js';
import { digest } from '../digest.js';
import type { PodView } from './pod-view.js';

/** The pods are gathering for an attempt that the status does not have yet. */
export type Gathering = Readonly<{
  attempt: number;
  /** The UID of the Job whose pod came first, and that pod if its container was restarted. */
  job: string;
  pod?: string;
  /** Once no pod is missing: the `jobsDigest` of the Jobs that were counted. */
  complete?: string;
  /** A pod that has succeeded, and so cannot restart. */
  finished?: string;
}>;

/** It is as small for ten thousand pods as for one, and changes as seldom. */
export type InPlaceNews = Readonly<{
  gathering?: Gathering;
  /** Of the container that has restarted most often, with the UID of its Job. */
  containerRestarts?: Readonly<{ most: number; job: string }>;
}>;

/** `at` is in ISO 8601. */
export type CommandExit = Readonly<{ container: string; exitCode: number; at: string }>;

/** Our agent logs this, and a number, before the command of each attempt but the first. */
export const STARTING_IN_PLACE = 'starting in-place attempt';

export function inPlaceAttemptOf({ metadata }: Pod): number | undefined {
  const text = metadata.annotations?.[IN_PLACE_ATTEMPT_ANNOTATION] ?? '';
  return /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

export function formatExit({ container, exitCode, at }: CommandExit): string {
  return `${container} ${exitCode} ${at}`;
}

export function exitOf({ metadata }: Pod): CommandExit | undefined {
  const [, container, code, at] =
    /^([-a-z0-9]{1,63}) (\d{1,3}) (\S+)$/.exec(metadata.annotations?.[EXIT_ANNOTATION] ?? '') ?? [];
  return container && at ? { container, exitCode: Number(code), at } : undefined;
}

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
