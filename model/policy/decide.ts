/** Consults the policies, in the order in which they take precedence. A new policy gets its line in `decide`. */
import type { Role } from '../api/types.js';
import { withReady, withStart } from '../state/attempts.js';
import { childJobsOf, hasBegun, roleStatusesOf } from '../state/child-jobs.js';
import { announce, note, withDecided, withStage } from '../state/decided.js';
import { awaitsDeletion, type JobView } from '../state/job-view.js';
import { withOutcomes } from '../state/ledger.js';
import { withObserved } from '../state/observed.js';
import { dropStep } from '../state/retries.js';
import { isRecovery } from '../state/stage.js';
import { isAskedToStop, isBehind, lastReadFailed, stageOf, type State } from '../state/state.js';
import { giveWayIfNoRoom } from './bad-nodes.js';
import { disruptedJobs } from './disruptions.js';
import { endJobSet } from './endings.js';
import { activeDeadlineAt, countExecution } from './executions.js';
import type { FailedJob } from './failure-policy.js';
import { handleFailures } from './failures.js';
import { holdIfDiverged, holdIfNoNewSteps } from './futility.js';
import { failIfUnanswered } from './hold.js';
import { followInPlace } from './in-place.js';
import { followInquiry, undecidedInquiry } from './inquiry.js';
import { bookTime, notePendingPods, noteProgress, noteReadiness } from './progress-notes.js';
import { restartIfAnnotated, restartIfAsked } from './restart-requests.js';
import { dateRestarts } from './restart-window.js';
import { allReady } from './startup-order.js';
import { hasSucceeded } from './success-policy.js';
import { discardIfSuspended, followSuspension } from './suspension.js';
import { withBackoffOver } from './timeouts.js';
import { tallyOldAttempts } from '../summary/run.js';

type Policy = (state: State, now: number) => State;

/** `timedOut` is a Job that counts as failed although Kubernetes does not say so. */
export function decide(before: State, now: number, timedOut?: FailedJob): State {
  const state = withObserved(before, { newFailure: false });
  // A picture that is known to be incomplete might show a success and lack the failure that came before it.
  if (state.observed.stale || isBehind(state)) return state;
  const policies: Policy[] = [
    countSuccesses,
    noteStart,
    dateRestarts,
    // Past that deadline the JobSet has succeeded, or is about to fail for it.
    (state) => (activeDeadlineAt(state) <= now ? state : handleFailures(state, now, timedOut)),
    followInquiry,
    completeIfSucceeded,
    stopIfAsked,
    restartIfAnnotated,
    restartIfAsked,
    holdIfDiverged,
    holdIfNoNewSteps,
    failIfUnanswered,
    giveWayIfNoRoom,
    followInPlace,
    // The agents' barrier may have lifted.
    (state) => (state.decided.ledger.inPlace ? noteStart(state, now) : state),
    discardIfSuspended,
    followSuspension,
    stopStrays,
    countExecution,
    notePendingPods,
    noteReadiness,
    noteProgress,
    tallyOldAttempts,
  ];
  const decided = policies.reduce((state, policy) => (stageOf(state).end ? state : policy(state, now)), state);
  return bookTime(decided, now);
}

function countSuccesses(state: State, now: number): State {
  const cutShort = new Set(disruptedJobs(state, now).map(({ uid }) => uid));
  const finished = new Set(state.observed.health?.finished);
  // Where pods run in turns, those that have finished are not all.
  const isFinished = ({ uid, parallelism, failure }: JobView, { template: { spec } }: Role): boolean =>
    finished.has(uid) && !failure && (spec.completions ?? parallelism) <= parallelism;
  const counted = childJobsOf(state).roles.reduce((ledger, { role, slots }) => {
    const indexes = slots
      .filter(
        ({ job, outcome }) => job && (job.succeeded ?? isFinished(job, role)) && !outcome && !cutShort.has(job.uid),
      )
      .map(({ index }) => index);
    return withOutcomes(ledger, role, 'succeeded', indexes);
  }, state.decided.ledger);
  return note(state, counted);
}

function noteStart(before: State, now: number): State {
  const stage = stageOf(before);
  if (!hasBegun(childJobsOf(before)) || stage.name === 'inPlace') return before;
  const { spec, options } = before.desired;
  // A run that takes the JobSet up may find that the next attempt is under way.
  let state = isRecovery(stage) ? withStage(before, { name: 'starting', restarting: stage.restarting }) : before;
  if (spec.suspend) return state;
  state = note(state, withBackoffOver(state.decided.ledger, options, now));
  const {
    restarts,
    stage: { name },
  } = state.decided.ledger;
  state = withDecided(state, { attempts: withStart(state.decided.attempts, restarts, now) });
  if (name !== 'running') return allReady(spec, roleStatusesOf(state)) ? noteReady(state, now) : state;
  // The ledger may have come from the object, which does not say when the Jobs became ready.
  const { attempts } = state.decided;
  return attempts.at(-1)?.readyAt ? state : withDecided(state, { attempts: withReady(attempts, now) });
}

function noteReady(before: State, now: number): State {
  const attempts = withReady(before.decided.attempts, now);
  const recoveredIn = stageOf(before).restarting && attempts.at(-2)?.secondsLost;
  const state = withStage(withDecided(before, { attempts }), { name: 'running' });
  if (recoveredIn === undefined) return state;
  const message = `all Jobs are ready again after ${recoveredIn.toFixed(1)} s`;
  return announce(state, { type: 'Normal', reason: 'Recovered', message, recoveredIn }, now);
}

function completeIfSucceeded(state: State, now: number): State {
  if (lastReadFailed(state) || undecidedInquiry(state) || !hasSucceeded(state.desired.spec, roleStatusesOf(state)))
    return state;
  return endJobSet(state, 'Completed', { reason: 'AllJobsCompleted', message: 'the success policy is met' }, now);
}

function stopIfAsked(state: State, now: number): State {
  if (!isAskedToStop(state)) return state;
  return endJobSet(state, 'Stopped', { reason: 'Stopped', message: 'the JobSet was stopped' }, now);
}

/** A create that lands late brings an old Job back, and then the recovery begins again. */
function stopStrays(state: State): State {
  const stage = stageOf(state);
  const isUndone = isRecovery(stage) && stage.blocking && childJobsOf(state).leftovers.some(awaitsDeletion);
  const next = isUndone ? withStage(state, { ...stage, name: 'stopping' }) : state;
  return stageOf(next).name === 'barrier' ? next : dropStep(next, 'barrier');
}
