import { stateOf } from '../objects.js';
import { previous, type Rule } from './world.js';

/** No Job fails for a hang or a lost node that the test did not bring about. */
export const health: Rule = {
  promise: 9,

  *onChange(world, life) {
    if (life.kind !== 'JobSet') return;
    const { reason, job, message } = stateOf(life.object).lastFailure ?? {};
    const isNew = reason !== stateOf(previous(life) ?? {}).lastFailure?.reason;
    if (isNew && ['NoProgress', 'NodeLost'].includes(reason) && !world.context.harms?.includes(reason)) {
      yield `Job ${job} was healthy, and was failed with ${reason}: ${message}`;
    }
  },
};
