import { KUEUE_LABEL, RESTARTED_AT_ANNOTATION } from '../../../model/api/names.js';
import { fromRanges } from '../../../model/ranges.js';
import {
  attemptOf,
  countersOf,
  hasFailed,
  hasSucceeded,
  holds,
  isSuperseded,
  isTracked,
  jobAttemptOf,
  restartsOf,
  roleOf,
  roundOf,
  stateOf,
} from '../objects.js';
import type { Change } from '../stream.js';
import { firstChange, isLive, isOurMaking, type Life, previous, type Rule, type World } from './world.js';

/** A Job that finished is counted before it may go, is counted once, and is not run again. */
export const outcomes: Rule = {
  promise: 2,

  *onChange(world, life, change) {
    if (life.kind === 'JobSet' && world.isTakenUp(life)) yield* miscounts(world, life);
    if (life.kind !== 'Job' || !life.jobSet) return;
    if (change.type === 'ADDED') yield* reruns(world, life, life.jobSet);
    else yield* earlyReleases(world, life, life.jobSet, change);
  },
};

function* reruns(world: World, job: Life, jobSet: Life) {
  if (!isOurMaking(job)) return;
  const finished = world
    .jobsOf(jobSet)
    .filter((old) => old !== job && old.name === job.name && attemptOf(old.object) === attemptOf(job.object))
    .filter((old) => roundOf(old.object) === roundOf(job.object) && old.past.some(({ object }) => isTracked(object)))
    .find(
      ({ outcome, object }) =>
        outcome === 'succeeded' || (outcome === 'failed' && jobAttemptOf(object) === jobAttemptOf(job.object)),
    );
  if (finished && !world.excuseLateCreate(job, finished.past.at(-1)!)) {
    yield `Job ${job.name} had ${finished.outcome}, and was run again in the same attempt`;
  }
}

function* earlyReleases(world: World, job: Life, jobSet: Life, change: Change) {
  const justReleased = isTracked(previous(job)) && isReleased(job);
  if (!justReleased || change.inferred || !job.outcome || job.stray || !isLive(jobSet)) return;
  const asked =
    world.context.manualRestarts?.[jobSet.name] || jobSet.object.metadata.annotations?.[RESTARTED_AT_ANNOTATION];
  const restarted = asked || world.jobsOf(jobSet).some((each) => world.mayHaveFailed(each));
  if (restarted && world.wasUnrecorded(change)) return;
  if (isSuperseded(job.object, jobSet.object) || mayBeRecreated(world, job, jobSet)) return;
  const role = roleOf(job.object);
  const released = present(world, jobSet, role).filter(
    (other) => other.outcome === job.outcome && isReleased(other) && !mayBeRecreated(world, other, jobSet),
  );
  // Under Kueue a success is in the state annotation alone until the end.
  const ranges = stateOf(jobSet.object).roles?.find(({ name }) => name === role)?.[job.outcome];
  const inState = jobSet.object.metadata.labels?.[KUEUE_LABEL] && fromRanges(ranges, Infinity).size;
  const counted = inState || (countersOf(jobSet.object, role)?.[job.outcome] ?? 0);
  if (counted < distinct(released))
    yield `Job ${job.name} ${job.outcome}, and lost its finalizer before it was counted`;
}

function* miscounts(world: World, jobSet: Life) {
  const before = previous(jobSet);
  for (const { name, succeeded, failed } of jobSet.object.status?.replicatedJobsStatus ?? []) {
    const jobs = present(world, jobSet, name);
    const successes = distinct(jobs.filter((job) => hasSucceeded(job.object) || world.hasFinishedBesideProxy(job)));
    const failures = distinct(jobs.filter((job) => hasFailed(job.object) || world.mayHaveFailed(job)));
    const earlier = before && restartsOf(before) === restartsOf(jobSet.object) ? countersOf(before, name) : undefined;
    if (succeeded > successes && succeeded !== earlier?.succeeded) {
      yield `role ${name} counts ${succeeded} succeeded, but ${successes} of its Jobs did`;
    }
    if (failed > failures && failed !== earlier?.failed) {
      yield `role ${name} counts ${failed} failed, but ${failures} of its Jobs did`;
    }
    if (succeeded < earlier?.succeeded && !jobs.some((job) => mayBeRecreated(world, job, jobSet))) {
      yield `role ${name} went from ${earlier.succeeded} succeeded to ${succeeded} within one attempt`;
    }
  }
}

/** A hold starts a new round, which forgets the outcomes so far. So may a suspension under `Recreate`. */
function mayBeRecreated(world: World, job: Life, jobSet: Life) {
  if (jobSet.past.map(({ object }) => stateOf(object)).some(({ held, round }) => held && round > roundOf(job.object)))
    return true;
  // While the annotation is refused, the status alone shows a hold.
  const held = jobSet.past.map(({ object }) => Boolean(holds(object, 'Held')));
  if (roundOf(job.object) < held.filter((is, i) => is && !held[i - 1]).length) return true;
  if (!world.option(jobSet, 'suspend-strategy').includes('Recreate')) return false;
  const suspensions = jobSet.past.filter(
    ({ object }, i) => object.spec.suspend && !jobSet.past[i - 1]?.object.spec.suspend,
  );
  return roundOf(job.object) < suspensions.length;
}

const present = (world: World, jobSet: Life, role: string) =>
  world.jobsOf(jobSet).filter(({ object }) => roleOf(object) === role && !isSuperseded(object, jobSet.object));

const isReleased = (job: Life) => firstChange(job, isTracked) && (job.gone || !isTracked(job.object));

const distinct = (jobs: Life[]) => new Set(jobs.map((job) => job.name)).size;
