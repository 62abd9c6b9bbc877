import { isSuperseded, roleOf } from '../objects.js';
import { previous, type Rule } from './world.js';

/** A JobSet is not `Completed` on the strength of a pod that exited with 0 because it was told to stop. */
export const completion: Rule = {
  promise: 10,

  *onChange(world, life) {
    const { spec, status } = life.object;
    if (life.kind !== 'JobSet' || status?.terminalState !== 'Completed' || previous(life)?.status?.terminalState)
      return;
    const { operator = 'All', targetReplicatedJobs = [] } = spec.successPolicy ?? {};
    const counted = world
      .jobsOf(life)
      .filter((job) => job.outcome === 'succeeded' && !isSuperseded(job.object, life.object))
      .filter((job) => targetReplicatedJobs.length === 0 || targetReplicatedJobs.includes(roleOf(job.object)));
    // A Job with a success policy of its own stops the pods that it no longer needs.
    const cut = counted.filter((job) => world.wasCutShort(job) && !job.object.spec.successPolicy);
    if (cut.length > 0 && (operator === 'All' || cut.length === counted.length)) {
      yield `the JobSet is Completed, though Job ${cut[0]!.name} was cut short`;
    }
  },
};
