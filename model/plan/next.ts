/** What a workflow turns to next, and when. */
import { givesWayAt } from '../policy/bad-nodes.js';
import { mustBeReadyAt } from '../policy/deadlines.js';
import { activeDeadlineAt } from '../policy/executions.js';
import { holdEndsAt } from '../policy/hold.js';
import { inPlaceEndsAt } from '../policy/in-place.js';
import { backoffEndsAt, deadlineAt } from '../policy/timeouts.js';
import { childJobsOf } from '../state/child-jobs.js';
import { lastingRefusal } from '../state/retries.js';
import {
  askedRestart,
  type Context,
  isAskedToStop,
  isBehind,
  isDismissed,
  isEdited,
  isOver,
  type State,
} from '../state/state.js';

/** `ending` is for a JobSet whose end the cluster does not take, and `over` also for one that is deleted. */
export type Phase = 'running' | 'suspended' | 'restarting' | 'held' | 'ending' | 'over';

export function phaseOf(state: State): Phase {
  const { teardown, held, end } = state.decided.ledger;
  if (isOver(state)) return 'over';
  if (teardown) return 'restarting';
  if (end && state.recorded.unrecorded) return 'ending';
  if (held) return 'held';
  return state.desired.spec.suspend ? 'suspended' : 'running';
}

/** Something must be decided or stored before the next step. */
export function isInterrupted(state: State): boolean {
  const { observed, desired, decided } = state;
  if (isDismissed(state) || isBehind(state) || decided.unstored === 'decision' || isEdited(state)) return true;
  if (decided.ledger.end) return false;
  const { suspend, stop, restart } = desired.signals;
  if (isAskedToStop(state) || askedRestart(state) !== undefined) return true;
  const toSuspend = suspend !== undefined && !lastingRefusal(state, 'signal');
  return Boolean(observed.newFailure || observed.stale || toSuspend || stop || restart === decided.ledger.restarts);
}

export function isBackingOff({ decided, desired }: State, { now }: Context): boolean {
  return backoffEndsAt(decided.ledger, desired.options) > now;
}

/** Infinity if only news can bring anything to do. */
export function wakeTime(state: State, { now }: Context): number {
  const { ledger } = state.decided;
  const { options } = state.desired;
  const starting = options.startupTimeout === undefined ? [] : childJobsOf(state).slots;
  return [
    deadlineAt(ledger, options),
    activeDeadlineAt(state),
    backoffEndsAt(ledger, options),
    holdEndsAt(ledger, options),
    givesWayAt(state),
    inPlaceEndsAt(state),
    state.observed.contested?.until ?? 0,
    // An edit makes every retry due, and by then the driver has passed the read.
    ...state.retries.map(({ step, retryAt }) => (step === 'read' ? Math.max(retryAt, now + 1) : retryAt)),
    ...starting.map(({ live }) => mustBeReadyAt(state, live)),
  ].reduce((first, time) => (time > now ? Math.min(first, time) : first), Infinity);
}
