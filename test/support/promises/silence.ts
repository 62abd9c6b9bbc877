import { holds, isCurrent, isDeleting, isSuperseded, isTracked } from '../objects.js';
import { isLive, type Rule } from './world.js';

/** Well past the seven tries after which a worker takes a refusal to be lasting, each of which may be several requests. */
const LASTING = { times: 25, ms: 45_000 };

/** Nothing needs these, so their refusal holds nothing up. */
const NEEDLESS = /(events|pods\/log|nodes|workloads)$|^(list|watch) services|^watch pods/;

/** Whatever holds a JobSet up is named, and keeps no failure from being decided. */
export const silence: Rule = {
  promise: 8,

  *atRest(world) {
    const jobSets = world.all('JobSet');
    const { refusals = [], told = [], outageMs = 0 } = world.context;
    const ends = jobSets.map(({ past }) => past.find(({ object }) => object.status?.terminalState)?.at ?? Infinity);
    // With no worker up, or no JobSet left to run, a refusal holds nothing up.
    const heldUpFor = (from: number, until: number) =>
      Math.min(until, ends.length > 0 ? Math.max(...ends) : Infinity) - from - outageMs;
    const shown = jobSets.flatMap(({ past }) => past.map(({ object }) => holds(object, 'Blocked')?.message ?? ''));
    for (const { request, from, until = Infinity, times } of refusals) {
      const lasted = times >= LASTING.times && heldUpFor(from, until) >= LASTING.ms && !NEEDLESS.test(request);
      const isNamed = (text: string) => text.includes(`cannot ${request}:`);
      if (lasted && ![...shown, ...told].some(isNamed)) {
        yield `${request} was refused ${times} times, and nothing said so`;
      }
    }

    for (const jobSet of jobSets.filter((each) => isLive(each) && world.isTakenUp(each))) {
      for (const { object, outcome, gone, name } of world.jobsOf(jobSet)) {
        if (gone) continue;
        if (outcome === 'failed' && isTracked(object) && isCurrent(object, jobSet.object)) {
          yield `Job ${name} failed, and nothing was decided`;
        }
        if (isSuperseded(object, jobSet.object) && isDeleting(object) && !holds(jobSet.object, 'Blocked')) {
          yield `the old Job ${name} is waited for, and the status does not say so`;
        }
      }
    }
  },
};
