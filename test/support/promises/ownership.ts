import { isDeepStrictEqual } from 'node:util';
import { MANAGER, UPSTREAM_MANAGER } from '../../../model/api/names.js';
import { isTracked } from '../objects.js';
import { deletionOf, firstChange, type Life, previous, type Rule } from './world.js';

/** The API server names a write's field manager after the user agent. */
const writesOfOurs = (object) =>
  (object.metadata.managedFields ?? []).filter(({ manager }) => manager.startsWith('temporal-jobset'));

const isOurs = (jobSet: Life) => [undefined, MANAGER, UPSTREAM_MANAGER].includes(jobSet.object.spec.managedBy);

/** We neither write to nor delete what is not ours. */
export const ownership: Rule = {
  promise: 7,

  *onChange(world, life, change) {
    const { kind, name, object, jobSet } = life;
    if (kind === 'Pod' || change.type === 'ADDED') return;
    const before = previous(life);

    const madeByUs = kind !== 'JobSet' && writesOfOurs(life.past[0]!.object).length > 0;
    const foreign = kind === 'JobSet' ? !isOurs(life) : !madeByUs && !(jobSet && isOurs(jobSet));
    const written = !isDeepStrictEqual(writesOfOurs(object), writesOfOurs(before)) && writesOfOurs(object).length > 0;
    if (foreign && (written || (isTracked(object) && !isTracked(before)))) {
      yield `we wrote to ${kind} ${name}, which is not ours`;
    }

    // The stream does not say who deleted an object. Without an owner or a TTL, it was the test or us.
    const ownerless = firstChange(life, ({ metadata }) => !metadata.ownerReferences?.length);
    const expires = object.spec?.ttlSecondsAfterFinished !== undefined;
    if (deletionOf(life) !== change || !ownerless || expires || (kind === 'JobSet' && !foreign)) return;
    const { deletedByTest = [] } = world.context;
    if (deletedByTest.includes(name) || deletedByTest.includes('*')) return;
    if (!jobSet || !world.wasInFlight(ownerless, change)) yield `we deleted ${kind} ${name}, which is not ours`;
  },

  *atRest({ context }) {
    for (const path of context.unfencedDeletes ?? []) yield `we deleted ${path} with no UID precondition`;
  },
};
