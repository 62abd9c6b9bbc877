/** What the timeline in the Temporal UI says of a JobSet: each line for as long as it is true. */
import { withoutText } from '../api/access.js';
import { AWAITING_KUEUE } from '../api/kueue.js';
import type { Attempt } from '../api/report.js';
import { howItEnded } from '../api/words.js';
import { describeWait } from '../pods/waits.js';
import { count } from '../text.js';
import { openAttempt } from './attempts.js';
import { childJobsOf, podsNewsOf } from './child-jobs.js';
import { statusOf } from './recorded.js';
import type { State } from './state.js';
import { holds } from './status.js';

/** Replay depends on which keys there are, and not on the words. */
export function timelineOf(state: State): Record<string, string> {
  const { ledger, attempts, culprit, time, stoppingPods } = state.decided;
  const { suspend } = state.desired.spec;
  const open = openAttempt(attempts);
  const last = attempts.findLast(({ cause, restartReason }) => cause ?? restartReason !== undefined);
  const isSetBack = time?.period === 'recovering' || time?.period === 'held' || last?.outcome === 'Failed';
  const isLive = !ledger.end;
  const [wait] = podsNewsOf(state)?.waits ?? [];
  const blocked = holds(statusOf(state), 'Blocked');
  // A summary is never sealed, so that the timeline of a closed namespace can be read.
  const shown = <T>(value: T): T => (state.observed.view.closed ? (withoutText(value) as T) : value);
  const pods = stoppingPods ? count(stoppingPods, 'pod') : 'the old pods';
  return {
    ...(last && isSetBack && !culprit && { [`ended ${last.attempt} ${last.cause?.at}`]: setbackOf(shown(last)) }),
    ...(isLive && {
      ...(childJobsOf(state).leftovers.length > 0 && { [`stop ${ledger.restarts}`]: `waiting for ${pods} to stop` }),
      ...(ledger.inPlace?.restart && { [`in place ${ledger.inPlace.restarts}`]: 'restarting in place' }),
      ...(open && { [`start ${open.attempt}`]: `attempt ${open.attempt} started` }),
      ...(suspend && { suspend: state.observed.view.underKueue ? `waiting for ${AWAITING_KUEUE}` : 'suspended' }),
      ...(ledger.held && { held: `held: ${ledger.held.reason}` }),
      ...(wait && { [`wait ${wait.reason}`]: describeWait(shown(wait)) }),
      ...(blocked && { [`blocked ${blocked.reason}`]: `blocked: ${shown(blocked).message}` }),
    }),
  };
}

function setbackOf({ attempt, outcome, cause, restartReason }: Attempt): string {
  if (!cause || restartReason !== undefined) {
    return `attempt ${attempt} restarted by hand${restartReason ? `: ${restartReason}` : ''}`;
  }
  const who = cause.rank === undefined ? cause.job : `rank ${cause.rank}`;
  return `attempt ${attempt}${outcome ? '' : `: ${cause.job}`} failed: ${who}, ${howItEnded(cause)}`;
}
