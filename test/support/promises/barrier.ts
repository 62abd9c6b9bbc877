import { Label } from '../../../model/api/names.js';
import { attemptOf, controllerOf, isDeleting, isSuperseded, isTracked, jobAttemptOf } from '../objects.js';
import { firstChange, isOurMaking, type Life, previous, type Rule, type World } from './world.js';

const slotOf = ({ object }: Life) => `${object.metadata.labels[Label.role]}/${object.metadata.labels[Label.jobIndex]}`;

const isBlocking = (jobSet: Life) => jobSet.object.spec.failurePolicy?.restartStrategy !== 'Recreate';

function* earlyResume(world: World, job: Life, jobSet: Life) {
  if (!previous(job)?.spec.suspend || job.object.spec.suspend || !isTracked(job.object)) return;
  for (const { object, gone, name } of world.all('Pod', jobSet)) {
    const mayRun = !gone && isDeleting(object) && !['Succeeded', 'Failed'].includes(object.status?.phase);
    if (mayRun && controllerOf(object)?.uid === job.object.metadata.uid) {
      yield `Job ${job.name} was resumed while its pod ${name} was stopping`;
    }
  }
}

function* besideNamesake(world: World, job: Life, jobSet: Life) {
  for (const pod of world.all('Pod')) {
    const mayRun = !pod.gone && !pod.stray && !['Succeeded', 'Failed'].includes(pod.object.status?.phase);
    if (mayRun && pod.jobSet !== jobSet && pod.jobSet?.name === jobSet.name) {
      yield `Job ${job.name} was created while the pod ${pod.name} of an earlier JobSet of its name could run`;
    }
  }
}

/** No Job of a new attempt is created while the old attempt is there: all of it, or under Recreate that Job's part. */
export const barrier: Rule = {
  promise: 1,

  *onChange(world, job, change) {
    const { jobSet } = job;
    if (job.kind === 'Job' && jobSet && isBlocking(jobSet)) yield* earlyResume(world, job, jobSet);
    if (change.type !== 'ADDED' || job.kind !== 'Job' || !jobSet || !isOurMaking(job)) return;
    const attempt = attemptOf(job.object);
    yield* besideNamesake(world, job, jobSet);

    const restart = firstChange(jobSet, (object) => isSuperseded(job.object, object));
    if (restart) {
      if (world.excuseLateCreate(job, restart)) return;
      yield `Job ${job.name} was created for attempt ${attempt}, after the restart that ended it`;
      return;
    }

    const blocking = isBlocking(jobSet);
    for (const old of [...world.all('Job', jobSet), ...world.all('Pod', jobSet)]) {
      if (old.gone || old.stray) continue;
      const ofOldAttempt = attemptOf(old.object) < attempt;
      const replaced =
        slotOf(old) === slotOf(job) && (ofOldAttempt || jobAttemptOf(old.object) < jobAttemptOf(job.object));
      if (replaced || (blocking && ofOldAttempt)) {
        yield `Job ${job.name} of attempt ${attempt} was created while the earlier ${old.kind} ${old.name} existed`;
      }
    }
  },

  *atRest(world) {
    for (const job of world.all('Job')) {
      const owned = job.object.metadata.ownerReferences?.length > 0;
      const over = job.gone || job.object.metadata.deletionTimestamp;
      if (job.stray && owned && !over) yield `the stray Job ${job.name} was not removed`;
    }
  },
};
