import { isDeleting, isTracked } from '../objects.js';
import { isLive, type Rule } from './world.js';

/** Our finalizer stays only on a Job that a live JobSet still needs. */
export const finalizers: Rule = {
  promise: 4,

  *atRest(world) {
    for (const { object, gone, jobSet, name } of world.all('Job')) {
      if (gone || !isTracked(object)) continue;
      if (isDeleting(object)) yield `Job ${name} is being deleted, and still has our finalizer`;
      else if (!jobSet || !isLive(jobSet)) yield `Job ${name} has no live JobSet, and still has our finalizer`;
    }
  },
};
