import { inPlaceAttemptOf } from '../objects.js';
import { previous, type Rule } from './world.js';

const FIELDS = ['currentInPlaceRestartAttempt', 'previousInPlaceRestartAttempt'];

/** The barrier of a restart in place. An agent takes a new attempt only once the processes of the old one are gone. */
export const inPlace: Rule = {
  promise: 1,

  *onChange(world, life, change) {
    if (life.kind !== 'JobSet' || change.type !== 'MODIFIED') return;
    const [before, after] = [previous(life), life.object].map(({ status }) =>
      FIELDS.map((field) => status?.[field] ?? -1),
    );
    for (const [i, field] of FIELDS.entries()) {
      if (after![i] < before![i]) yield `${field} fell from ${before![i]} to ${after![i]}`;
    }
    const [current] = after!;
    if (current === before![0]) return;
    for (const { name, object, gone } of world.all('Pod', life)) {
      if (!gone && object.status.phase === 'Running' && (inPlaceAttemptOf(object) ?? current) < current) {
        yield `in-place attempt ${current} was let through while pod ${name} ran an earlier one`;
      }
    }
  },
};
