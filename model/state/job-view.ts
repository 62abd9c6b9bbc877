/** The little that a workflow needs to know of a Job. */
import * as v from 'valibot';
import type { Job, Metadata } from '../api/kubernetes.js';
import {
  API_GROUP,
  FINALIZER,
  Label,
  RESOURCES_ANNOTATION,
  ROUND_ANNOTATION,
  TEMPLATE_ANNOTATION,
} from '../api/names.js';
import { isOlder } from '../api/versions.js';
import { digest } from '../digest.js';
import { EXCLUSIVE_TOPOLOGY } from '../render/placement.js';
import { AMOUNT, CAUSE, FLAG, type Infer, TEXT, VERSION } from '../schemas.js';
import { clip } from '../text.js';

/** A Job's place in its JobSet. Like its attempts, that comes from labels, which may say anything. */
const POSITION = v.object({ role: TEXT, index: v.number() });
export const JOB_REF = v.object({ ...POSITION.entries, uid: TEXT });
const JOB_FAILURE = v.object({ ...CAUSE.entries, at: AMOUNT });

/** Times are in milliseconds since the epoch. */
export const JOB_VIEW = v.object({
  ...JOB_REF.entries,
  /** The `resourceVersion`. It also orders Jobs that held one name in turn. */
  version: VERSION,
  attempt: v.number(),
  jobAttempt: v.number(),
  round: v.optional(v.number()),
  parallelism: AMOUNT,
  /** The digest of the pod template's changeable fields, if we set them. */
  template: v.optional(TEXT),
  /** The same of its containers' requests and limits. */
  resources: v.optional(TEXT),
  startedAt: v.optional(AMOUNT),
  /** It has our finalizer. */
  tracked: FLAG,
  suspended: FLAG,
  active: FLAG,
  ready: FLAG,
  /** It has been seen ready since it was last started. */
  wasReady: FLAG,
  /** It has terminating pods that hold up its next ones. */
  stopping: FLAG,
  deleting: FLAG,
  gone: FLAG,
  succeeded: FLAG,
  failure: v.optional(JOB_FAILURE),
});

export type Position = Infer<typeof POSITION>;
export type JobRef = Infer<typeof JOB_REF>;
export type JobFailure = Infer<typeof JOB_FAILURE>;
export type JobView = Infer<typeof JOB_VIEW>;

const flag = (value: unknown): true | undefined => (value ? true : undefined);
const time = (timestamp?: string): number | undefined => (timestamp ? Date.parse(timestamp) : undefined);

export function keyOf({ role, index }: Position): string {
  return `${role}/${index}`;
}

export function refOf({ role, index, uid }: JobRef): JobRef {
  return { role, index, uid };
}

export function hasEnded(job: JobView): boolean {
  return job.succeeded === true || job.failure !== undefined;
}

/** For a Job that is to go: it has yet to be deleted, or to lose our finalizer. */
export function awaitsDeletion(job: JobView): boolean {
  return !job.gone && (!job.deleting || job.tracked === true);
}

/** The JobSet that controls an object. */
export function ownerOf({ ownerReferences }: Metadata): { name: string; uid: string } | undefined {
  return ownerReferences?.find(
    ({ controller, kind, apiVersion }) => controller && kind === 'JobSet' && apiVersion.startsWith(`${API_GROUP}/`),
  );
}

export function viewJob(job: Job): JobView {
  const { uid, resourceVersion, labels = {}, annotations = {}, finalizers, deletionTimestamp } = job.metadata;
  const { parallelism = 1, completions = parallelism, suspend, podReplacementPolicy } = job.spec;
  const { ready = 0, succeeded = 0, active, terminating, startTime } = job.status ?? {};
  const isReady = flag(!suspend && ready + succeeded >= Math.min(parallelism, completions));
  // Under exclusive placement a terminating pod draws its replacement to its own domain, although that may be dead.
  const awaitsOldPods = !isReady && (podReplacementPolicy === 'Failed' || EXCLUSIVE_TOPOLOGY in annotations);
  return {
    role: labels[Label.role] ?? '',
    index: Number(labels[Label.jobIndex]) || 0,
    uid,
    version: resourceVersion,
    attempt: Number(labels[Label.attempt]) || 0,
    jobAttempt: Number(labels[Label.jobAttempt]) || 0,
    round: Number(annotations[ROUND_ANNOTATION]) || undefined,
    parallelism,
    template: annotations[TEMPLATE_ANNOTATION],
    resources: annotations[RESOURCES_ANNOTATION],
    startedAt: time(startTime),
    tracked: flag(finalizers?.includes(FINALIZER)),
    suspended: flag(suspend),
    active: flag(active),
    ready: isReady,
    wasReady: isReady,
    stopping: flag(terminating && !deletionTimestamp && (suspend || awaitsOldPods)),
    deleting: flag(deletionTimestamp),
    ...outcomeOf(job),
  };
}

export function conditionOf(job: Job, type: string): JobFailure | undefined {
  const found = job.status?.conditions?.find((condition) => condition.type === type && condition.status === 'True');
  return found && { reason: found.reason ?? '', message: found.message ?? '', at: time(found.lastTransitionTime) ?? 0 };
}

/** Deleting a Job kills its pods, which can end it either way. That is no outcome of the workload. */
function outcomeOf(job: Job): Pick<JobView, 'succeeded' | 'failure'> {
  const deletedAt = time(job.metadata.deletionTimestamp) ?? Infinity;
  const failed = conditionOf(job, 'Failed');
  const failure = conditionOf(job, 'FailureTarget') ?? failed;
  if (failure) {
    const expiredAt = (failed?.at ?? Infinity) + (job.spec.ttlSecondsAfterFinished ?? Infinity) * 1000;
    const counts = deletedAt === Infinity || failure.at < deletedAt || expiredAt <= deletedAt;
    const { reason, message } = failure.reason || !failed ? failure : failed;
    return counts ? { failure: { ...failure, reason, message: clip(message, 400) } } : {};
  }
  // `Complete` waits for the last pods to stop, but a Job that is being deleted may never get that far.
  const success =
    (deletedAt < Infinity ? conditionOf(job, 'SuccessCriteriaMet') : undefined) ?? conditionOf(job, 'Complete');
  return { succeeded: flag(success && success.at <= deletedAt) };
}

/**
 * Joins a later view of a Job with the one before it. Timestamps have whole seconds, so having seen which of the
 * outcome and the deletion came first is better evidence than the later view has.
 */
export function followJob(before: JobView | undefined, after: JobView): JobView {
  if (before?.uid !== after.uid) return after;
  const { succeeded, failure } = hasEnded(before) || before.deleting ? before : after;
  const sameStart = !after.suspended && before.startedAt === after.startedAt;
  const wasReady = after.wasReady ?? flag(before.wasReady && sameStart);
  return { ...after, succeeded, failure, wasReady, gone: after.gone ?? before.gone };
}

/** Whether the Job was further on in `before` than in `after`, which was read later. Then etcd was restored. */
export function jobWentBack(before: JobView, after: JobView): boolean {
  if (isOlder(after.version, before.version)) return true;
  if (before.uid !== after.uid) return false;
  return before.gone ?? (!after.deleting && (before.deleting ?? (hasEnded(before) && !hasEnded(after))));
}

/** Equal for two observers who agree on which Jobs exist and how they stand. */
export function censusOf(jobs: Iterable<JobView>): string {
  const lines = [...jobs]
    .filter((job) => !job.gone)
    .map((job) =>
      [job.uid, job.parallelism, job.tracked, job.suspended, job.active, job.ready, job.deleting, hasEnded(job)].join(),
    );
  return digest(lines.sort());
}
