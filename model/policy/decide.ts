/** Consults the policies, in the order in which they take precedence. A new policy gets its line in `decide`. */
import { withReady, withStart } from '../state/attempts.js';
import { childJobsOf, hasBegun, roleStatusesOf } from '../state/child-jobs.js';
import { announce, note, withDecided } from '../state/decided.js';
import { afterDiscard, withOutcomes } from '../state/ledger.js';
import { withObserved } from '../state/observed.js';
import { type Context, isAskedToStop, isBehind, isUnread, type State } from '../state/state.js';
import { giveWayIfNoRoom } from './bad-nodes.js';
import { endJobSet, leaveAttempt } from './endings.js';
import { activeDeadlineAt, countExecution } from './executions.js';
import type { FailedJob } from './failure-policy.js';
import { handleFailures } from './failures.js';
import { failIfUnanswered } from './hold.js';
import { followInPlace } from './in-place.js';
import { bookTime, notePendingPods } from './progress-notes.js';
import { restartIfAnnotated, restartIfAsked } from './restart-requests.js';
import { dateRestarts } from './restart-window.js';
import { allReady } from './startup-order.js';
import { hasSucceeded } from './success-policy.js';
import { withBackoffOver, withSuspension } from './timeouts.js';

type Policy = (state: State, now: number) => State;

/** `timedOut` is a Job that counts as failed although Kubernetes does not say so. */
export function decide(before: State, context: Context, timedOut?: FailedJob): State {
  const { now } = context;
  const state = withObserved(before, { newFailure: false });
  // A picture that is known to be incomplete might show a success and lack the failure that came before it.
  if (state.observed.stale || isBehind(state)) return state;
  const policies: Policy[] = [
    countSuccesses,
    noteStart,
    dateRestarts,
    // Past that deadline the JobSet has succeeded, or is about to fail for it.
    (state) => (activeDeadlineAt(state) <= now ? state : handleFailures(state, now, timedOut)),
    completeIfSucceeded,
    stopIfAsked,
    restartIfAnnotated,
    restartIfAsked,
    failIfUnanswered,
    giveWayIfNoRoom,
    followInPlace,
    // The barrier may have lifted.
    (state) => (state.decided.ledger.inPlace && !state.decided.ledger.teardown ? noteStart(state, now) : state),
    discardIfSuspended,
    countRunningTime,
    (state) => countExecution(state, context),
    (state) => notePendingPods(state, context),
  ];
  const decided = policies.reduce((state, policy) => (state.decided.ledger.end ? state : policy(state, now)), state);
  return bookTime(decided, now);
}

function countSuccesses(state: State): State {
  const counted = childJobsOf(state).roles.reduce((ledger, { role, slots }) => {
    const indexes = slots.filter(({ job, outcome }) => job?.succeeded && !outcome).map(({ index }) => index);
    return withOutcomes(ledger, role, 'succeeded', indexes);
  }, state.decided.ledger);
  return note(state, counted);
}

function noteStart(before: State, now: number): State {
  if (!hasBegun(childJobsOf(before)) || before.decided.ledger.inPlace?.restart) return before;
  const { spec, options } = before.desired;
  // A workflow that takes the JobSet up may find that the next attempt is under way.
  let state = before.decided.ledger.teardown ? note(before, { teardown: undefined }) : before;
  if (spec.suspend) return state;
  state = note(state, withBackoffOver(state.decided.ledger, options, now));
  const { ledger } = state.decided;
  state = withDecided(state, { attempts: withStart(state.decided.attempts, ledger.restarts, now) });
  if (!ledger.started) return allReady(spec, roleStatusesOf(state)) ? noteReady(state, now) : state;
  // The ledger may have come from the object, which does not say when the Jobs became ready.
  const { attempts } = state.decided;
  return attempts.at(-1)?.readyAt ? state : withDecided(state, { attempts: withReady(attempts, now) });
}

function noteReady(before: State, now: number): State {
  const attempts = withReady(before.decided.attempts, now);
  const recoveredIn = before.decided.ledger.restarting && attempts.at(-2)?.secondsLost;
  const state = note(withDecided(before, { attempts }), { started: true, restarting: undefined });
  if (recoveredIn === undefined) return state;
  const message = `all Jobs are ready again after ${recoveredIn.toFixed(1)} s`;
  return announce(state, { type: 'Normal', reason: 'Recovered', message, recoveredIn }, now);
}

function completeIfSucceeded(state: State, now: number): State {
  if (isUnread(state) || !hasSucceeded(state.desired.spec, roleStatusesOf(state))) return state;
  return endJobSet(state, 'Completed', { reason: 'AllJobsCompleted', message: 'the success policy is met' }, now);
}

function stopIfAsked(state: State, now: number): State {
  if (!isAskedToStop(state)) return state;
  return endJobSet(state, 'Stopped', { reason: 'Stopped', message: 'the JobSet was stopped' }, now);
}

function discardIfSuspended(state: State, now: number): State {
  const { spec, options } = state.desired;
  if (!spec.suspend || options.suspendStrategy !== 'Recreate' || !hasBegun(childJobsOf(state))) return state;
  return leaveAttempt(state, afterDiscard(state.decided.ledger), 'Suspended', now);
}

function countRunningTime(state: State, now: number): State {
  const { ledger } = state.decided;
  return note(state, withSuspension(ledger, state.desired.spec.suspend || ledger.held !== undefined, now));
}
