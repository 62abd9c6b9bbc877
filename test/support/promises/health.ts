import { attemptOf, stateOf } from '../objects.js';
import { previous, type Rule } from './world.js';

/** No Job fails for a hang, a NaN, a warning or a lost node that the test did not bring on it, nor as late if it started in time. */
export const health: Rule = {
  promise: 9,

  *onChange(world, life) {
    if (life.kind !== 'JobSet') return;
    const [before, after] = [previous(life) ?? {}, life.object].map(stateOf);
    const { reason, job: name, message, node } = after.lastFailure ?? {};
    const isNew = reason !== before.lastFailure?.reason || name !== before.lastFailure?.job;
    if (!isNew || !['NoProgress', 'NodeLost', 'StartupTimeout', 'NodeWarning', 'Diverged'].includes(reason)) return;
    // The verdict on another failure may name a node that was NotReady just then, however briefly.
    const wasNotReady = world.context.harms?.some((harm) => harm.reason === 'NotReady' && harm.node === node);
    if (wasNotReady && message.endsWith('was lost')) return;
    // A verdict can name a lost node after the restart for it.
    const first = (before.restarts ?? 0) - Number(reason === 'NodeLost' && after.restarts === before.restarts);
    const jobs = world.all('Job', life).filter((job) => job.name === name && attemptOf(job.object) >= first);
    if (!jobs.some((job) => (reason === 'StartupTimeout' ? world.wasLate(job) : world.harmsTo(job).includes(reason)))) {
      yield `Job ${name} was healthy, and was failed with ${reason}: ${message}`;
    }
  },
};
