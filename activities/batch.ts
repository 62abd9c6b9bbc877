/** One pass over a batch of Jobs: many at a time, for a bounded time, and never waiting for one that is stuck. */
import pLimit from 'p-limit';
import { KubeError } from '../kube/errors.js';
import type { Job } from '../model/api/kubernetes.js';
import { jobName } from '../model/api/names.js';
import { type JobRef, type JobView, type Position, refOf, viewJob } from '../model/state/job-view.js';
import type { Reply } from '../model/state/replies.js';
import type { Obstacle } from '../model/state/steps.js';
import { clip } from '../model/text.js';
import { Overtaken } from './fence.js';

export interface Outcome {
  job?: JobView;
  vanished?: JobRef;
  /** Why this Job is not done; true where a moment's wait is normal. */
  stuck?: string | true;
}

const IN_FLIGHT = 50;
/** The workflow attends to nothing else meanwhile. What is left over comes in the next batch. */
const TIME_BOX_MS = 3000;
const OBSTACLES_PER_ROLE = 10;

export function outcomeOf(target: JobRef, job: Job | undefined): Outcome {
  if (!job) return { vanished: refOf(target) };
  // The patch that removes the last finalizer answers with the Job that it has just let go.
  const gone = job.metadata.deletionTimestamp && !job.metadata.finalizers?.length;
  return { job: viewJob(job), vanished: gone ? refOf(target) : undefined };
}

/** `took` says whether the Job shows the change that was written. */
export function checked(target: JobRef, job: Job | undefined, took: (job: JobView) => unknown): Outcome {
  const outcome = outcomeOf(target, job);
  if (!outcome.job || took(outcome.job)) return outcome;
  return { ...outcome, stuck: `something in the cluster undoes our change to the Job ${job?.metadata.name}` };
}

export function causeFrom(reason: string, message: string): Obstacle['cause'] {
  return { reason, message: clip(message, 600) };
}

/** `reason` is what status calls a failure of this step. */
export async function forEachJob<T extends Position>(
  { name, jobs: targets }: { name: string; jobs: T[] },
  reason: string,
  work: (target: T) => Promise<Outcome>,
): Promise<Reply> {
  const stopAt = performance.now() + TIME_BOX_MS;
  const stuckIn = new Map<string, number>();
  const isGivenUp = (role: string): boolean => (stuckIn.get(role) ?? 0) > OBSTACLES_PER_ROLE;
  let interruption: Error | undefined;

  const outcomes = await pLimit(IN_FLIGHT).map(targets, async (target): Promise<Outcome & Position> => {
    const { role, index } = target;
    if (interruption || isGivenUp(role) || performance.now() > stopAt) return { role, index };
    const outcome = await work(target).catch((error: Error): Outcome => {
      const job = jobName(name, role, index);
      if (error instanceof KubeError)
        return { stuck: error.message.includes(job) ? error.explanation : `${job}: ${error.explanation}` };
      interruption ??= error;
      return {};
    });
    if (outcome.stuck) stuckIn.set(role, (stuckIn.get(role) ?? 0) + 1);
    return { role, index, ...outcome };
  });
  if (interruption && !(interruption instanceof Overtaken)) throw interruption;

  const obstacles = new Map<string, Obstacle>();
  for (const { role, index, stuck } of outcomes) {
    if (!stuck) continue;
    const where = isGivenUp(role) ? { role } : { role, index };
    const key = JSON.stringify(where);
    if (!obstacles.has(key))
      obstacles.set(key, { ...where, cause: stuck === true ? undefined : causeFrom(reason, stuck) });
  }
  return {
    jobSet: interruption?.jobSet,
    jobs: outcomes.flatMap(({ job }) => job ?? []),
    vanished: outcomes.flatMap(({ vanished }) => vanished ?? []),
    obstacles: [...obstacles.values()],
  };
}
