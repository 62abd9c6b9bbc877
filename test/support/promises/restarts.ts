import { REQUEST_ANNOTATION, RESTARTED_AT_ANNOTATION } from '../../../model/api/names.js';
import { restartsCounted } from '../../../model/state/ledger.js';
import {
  attemptOf,
  countersOf,
  holds,
  indexOf,
  inPlaceAttemptOf,
  jobAttemptOf,
  jobRestartsOf,
  restartsOf,
  roleOf,
  stateOf,
} from '../objects.js';
import type { Change } from '../stream.js';
import { isOurMaking, type Life, previous, type Rule, type World } from './world.js';

/** Each restart has a failure of its own, or a request, behind it; and a terminal state never changes. */
export const restarts: Rule = {
  promise: 6,

  *onChange(world, life, change) {
    if (
      life.kind === 'Job' &&
      change.type === 'ADDED' &&
      life.jobSet &&
      isOurMaking(life) &&
      !world.wasUnrecorded(change)
    ) {
      const { object } = life.jobSet;
      if (
        attemptOf(life.object) > restartsOf(object) ||
        jobAttemptOf(life.object) > jobRestartsOf(object, life.object)
      ) {
        yield `Job ${life.name} was created for a restart that is not stored`;
      }
    }
    if (life.kind !== 'JobSet' || change.type !== 'MODIFIED' || !world.isTakenUp(life)) return;
    const [before, after] = [previous(life).status ?? {}, life.object.status ?? {}];
    if (before.terminalState && after.terminalState !== before.terminalState) {
      yield `the terminal state went from ${before.terminalState} to ${after.terminalState}`;
    }
    for (const counter of ['restarts', 'restartsCountTowardsMax']) {
      const [from, to] = [before[counter] ?? 0, after[counter] ?? 0];
      if (to < from && !(counter !== 'restarts' && to === from - 1 && isForgiven(life.object)))
        yield `${counter} fell from ${from} to ${to}`;
      if (to > from && before.terminalState) yield `${counter} rose after the JobSet had ended`;
    }
    yield* wholeRestarts(world, life);
    yield* jobRestarts(world, life);
    yield* restartsInPlace(world, life, change);
  },
};

/** Whether the last failure has turned out to be one that a rule lets go uncounted. */
function isForgiven(jobSet) {
  const { reason, action = '' } = stateOf(jobSet).lastFailure ?? {};
  return ['NodeLost', 'Disrupted'].includes(reason) && action.endsWith('IgnoreMaxRestarts');
}

function* wholeRestarts(world: World, jobSet: Life) {
  const before = previous(jobSet);
  const rise = (counter) => (jobSet.object.status?.[counter] ?? 0) - (before.status?.[counter] ?? 0);
  if (rise('restarts') <= 0 && rise('restartsCountTowardsMax') <= 0) return;

  // A failure that was answered by restarting its Job alone is spent.
  const failed = world
    .jobsOf(jobSet)
    .filter((job) => world.mayHaveFailed(job) && jobAttemptOf(job.object) >= jobRestartsOf(before, job.object));
  const hadFailure = (attempt) => failed.some((job) => attemptOf(job.object) === attempt);
  const caused = range(restartsOf(before), restartsOf(jobSet.object)).filter(hadFailure).length;
  if (rise('restartsCountTowardsMax') > caused) {
    yield `restartsCountTowardsMax rose by ${rise('restartsCountTowardsMax')} for ${caused} failed attempts`;
  }

  const jobs = world.jobsOf(jobSet);
  const first = Math.min(restartsOf(before), ...jobs.map((job) => attemptOf(job.object)));
  const uncaused = range(first, restartsOf(jobSet.object)).filter((attempt) =>
    attempt < restartsOf(before)
      ? !jobs.some((job) => attemptOf(job.object) === attempt && world.mayHaveFailed(job))
      : !hadFailure(attempt),
  );
  if (caused < rise('restarts') && uncaused.length > restartsAskedOf(world, jobSet)) {
    yield `attempt ${uncaused.at(-1)} was restarted, though none of its Jobs had failed`;
  }
}

/** By a signal, by an annotation, or by pods that had no room off the avoided nodes or could not restart in place. */
function restartsAskedOf(world: World, jobSet: Life) {
  const { name, past } = jobSet;
  const marks = past.map(({ object }) => object.metadata.annotations?.[RESTARTED_AT_ANNOTATION]);
  // While the annotation is refused, the status alone says why.
  const whys = past.flatMap(({ object }) => [
    [stateOf(object).restarts, stateOf(object).restarting?.reason],
    [restartsOf(object), holds(object, 'RestartingJobSet')?.reason],
  ]);
  const cramped = new Set(
    whys.flatMap(([restarts, why]) => (['NoRoom', 'NewPodsNeeded'].includes(why) ? restarts : [])),
  );
  // Agents cannot restart without the status, and while it is refused nothing shows why they got new pods.
  if (jobSet.object.spec.failurePolicy?.restartStrategy === 'InPlaceRestart') {
    const unseen = world.jobsOf(jobSet).filter((job) => attemptOf(job.object) > 0 && world.wasUnrecorded(job.past[0]!));
    // Nor does it if the JobSet ends in the same write.
    const last = jobSet.object.status?.terminalState ? [restartsOf(jobSet.object)] : [];
    for (const attempt of [...unseen.map((job) => attemptOf(job.object)), ...last]) {
      if (new Set(inPlaceAttemptsIn(world, jobSet, attempt - 1)).size > 1) cramped.add(attempt);
    }
  }
  const annotated = marks.filter((mark, i) => i > 0 && mark && mark !== marks[i - 1]).length;
  const requests = past.map(({ object }) => JSON.parse(object.metadata.annotations?.[REQUEST_ANNOTATION] ?? '{}'));
  const requested = new Set(
    requests.flatMap(({ uid, restart }) => (uid === jobSet.object.metadata.uid && restart >= 0 ? restart : [])),
  );
  return (world.context.manualRestarts?.[name] ?? 0) + annotated + requested.size + cramped.size;
}

/** The numbers that the agents have taken, in the pods of one attempt or of all. */
function inPlaceAttemptsIn(world: World, jobSet: Life, attempt?: number): number[] {
  const pods = world.all('Pod', jobSet).filter(({ object }) => attemptOf(object) === (attempt ?? attemptOf(object)));
  return pods.flatMap(({ past }) => past.flatMap(({ object }) => inPlaceAttemptOf(object) ?? []));
}

/** A restart in place has a pod behind it that left its attempt, or a hang. Until it is over, nothing more counts. */
function* restartsInPlace(world: World, jobSet: Life, change: Change) {
  const [before, after] = [previous(jobSet), jobSet.object].map(stateOf);
  if (!before.inPlace || !after.inPlace) return;
  const rise = (field) => (after.inPlace[field] ?? -1) - (before.inPlace[field] ?? -1);
  const hasLeft = inPlaceAttemptsIn(world, jobSet).some((attempt) => attempt > (before.inPlace.current ?? -1));
  const hung = world
    .jobsOf(jobSet)
    .some((job) => attemptOf(job.object) >= before.restarts && world.harmsTo(job).includes('NoProgress'));
  if (rise('restarts') > (hasLeft || hung ? rise('previous') : 0)) {
    yield `there were ${rise('restarts')} restarts in place, and ${hasLeft || hung ? rise('previous') : 0} attempts to leave`;
  }
  const isSameRestart =
    before.inPlace.restart?.counted && rise('current') === 0 && after.restarts <= before.restarts + 1;
  if (isSameRestart && !world.wasUnrecorded(change) && restartsCounted(after) > restartsCounted(before)) {
    yield 'a failure during a restart in place was counted again';
  }
}

function* jobRestarts(world: World, jobSet: Life) {
  for (const { name, jobRestarts: counts = [] } of jobSet.object.status?.replicatedJobsStatus ?? []) {
    for (const [index, count] of counts.entries()) {
      const earlier = countersOf(previous(jobSet), name)?.jobRestarts?.[index] ?? 0;
      if (count < earlier) yield `jobRestarts of ${name}-${index} fell from ${earlier} to ${count}`;
      for (const jobAttempt of range(earlier, count)) {
        const isCause = ({ object }: Life) =>
          roleOf(object) === name && indexOf(object) === index && jobAttemptOf(object) === jobAttempt;
        if (!world.jobsOf(jobSet).some((job) => isCause(job) && world.mayHaveFailed(job))) {
          yield `Job ${name}-${index} was restarted, though it had not failed`;
        }
      }
    }
  }
}

const range = (from: number, to: number) => Array.from({ length: Math.max(0, to - from) }, (_, i) => from + i);
