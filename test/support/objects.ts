/** What tests read off Jobs and JobSets. It shares no logic with the product, so that it can judge the product. */
import {
  FINALIZER,
  IN_PLACE_ATTEMPT_ANNOTATION,
  Label,
  ROUND_ANNOTATION,
  STATE_ANNOTATION,
} from '../../model/api/names.js';

/** The condition of that type, if it is True. */
export const holds = (object, type) => object?.status?.conditions?.find((c) => c.type === type && c.status === 'True');

export const isDeleting = (object) => object.metadata.deletionTimestamp !== undefined;
export const isTracked = (job) => job.metadata.finalizers?.includes(FINALIZER) ?? false;
export const awaitsCollector = (job) => job.metadata.finalizers?.includes('foregroundDeletion') ?? false;
export const hasSucceeded = (job) => Boolean(holds(job, 'Complete') ?? holds(job, 'SuccessCriteriaMet'));
export const hasFailed = (job) => Boolean(holds(job, 'FailureTarget') ?? holds(job, 'Failed'));
export const hasEnded = (job) => hasSucceeded(job) || hasFailed(job);

export function isReady(job) {
  const { parallelism = 1, completions = parallelism } = job.spec;
  const pods = (job.status?.ready ?? 0) + (job.status?.succeeded ?? 0);
  return !hasEnded(job) && !job.spec.suspend && pods >= Math.min(parallelism, completions);
}

export const controllerOf = (object) => object.metadata.ownerReferences?.find((owner) => owner.controller);

const label = (object, key) => object.metadata.labels?.[key];
export const roleOf = (object) => label(object, Label.role);
export const indexOf = (object) => Number(label(object, Label.jobIndex));
export const attemptOf = (object) => Number(label(object, Label.attempt));
export const jobAttemptOf = (object) => Number(label(object, Label.jobAttempt) ?? 0);
export const roundOf = (job) => Number(job.metadata.annotations?.[ROUND_ANNOTATION] ?? 0);

export const restartsOf = (jobSet) => jobSet.status?.restarts ?? 0;
export const countersOf = (jobSet, role) => jobSet.status?.replicatedJobsStatus?.find(({ name }) => name === role);
export const jobRestartsOf = (jobSet, job) => countersOf(jobSet, roleOf(job))?.jobRestarts?.[indexOf(job)] ?? 0;

/** Whether a restart of the JobSet, or of this Job alone, has been stored since the Job was made. */
export const isSuperseded = (job, jobSet) =>
  attemptOf(job) < restartsOf(jobSet) || jobAttemptOf(job) < jobRestartsOf(jobSet, job);

export const stateOf = (jobSet) => JSON.parse(jobSet.metadata?.annotations?.[STATE_ANNOTATION] ?? '{}');

/** Whether the Job belongs to the present attempt and, under `suspend-strategy: Recreate`, to the present round. */
export const isCurrent = (job, jobSet) => !isSuperseded(job, jobSet) && roundOf(job) >= (stateOf(jobSet).round ?? 0);

export function inPlaceAttemptOf(pod) {
  const text = pod.metadata.annotations?.[IN_PLACE_ATTEMPT_ANNOTATION];
  return text === undefined ? undefined : Number(text);
}
