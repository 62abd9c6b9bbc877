import { deletionOf, firstChange, type Rule } from './world.js';

/** Nothing is created for a JobSet that is being deleted, and no Job for one that has ended. */
export const deletion: Rule = {
  promise: 3,

  *onChange(world, life, change) {
    const { jobSet, kind, name } = life;
    if (change.type !== 'ADDED' || kind === 'Pod' || !jobSet) return;
    const deleted = deletionOf(jobSet);
    const ended = kind === 'Job' ? firstChange(jobSet, (object) => object.status?.terminalState) : undefined;
    const decision = deleted ?? ended;
    if (decision && !world.excuseLateCreate(life, decision)) {
      yield `${kind} ${name} was created after its JobSet ${deleted ? 'was deleted' : 'had ended'}`;
    }
  },
};
