/** The stages that `spec.suspend` leads through. */
import { childJobsOf, hasBegun, liveJobsOf } from '../state/child-jobs.js';
import { note, withStage } from '../state/decided.js';
import { afterDiscard, hasBarrier } from '../state/ledger.js';
import { isRecovery, type Stage } from '../state/stage.js';
import { stageOf, type State } from '../state/state.js';
import { leaveAttempt } from './endings.js';
import { withSuspension } from './timeouts.js';

/** The barrier holds across a resume too: no Job goes on while the pods of any are stopping for a suspension. */
export function awaitsSuspendedPods(state: State): boolean {
  const { spec } = state.desired;
  return (
    !spec.suspend && hasBarrier(spec) && liveJobsOf(state).some((job) => job.suspended && (job.active ?? job.stopping))
  );
}

export function discardIfSuspended(state: State, now: number): State {
  const { spec, options } = state.desired;
  if (!spec.suspend || options.suspendStrategy !== 'Recreate' || !hasBegun(childJobsOf(state))) return state;
  return leaveAttempt(state, afterDiscard(state.decided.ledger), 'Suspended', now);
}

export function followSuspension(before: State, now: number): State {
  const { ledger } = before.decided;
  const state = note(
    before,
    withSuspension(ledger, before.desired.spec.suspend || ledger.stage.hold !== undefined, now),
  );
  return withStage(state, stageFor(state));
}

function stageFor(state: State): Stage {
  const stage = stageOf(state);
  const { suspend } = state.desired.spec;
  // A suspension ends a restart, but the old attempt must still go.
  if (isRecovery(stage)) return suspend ? { ...stage, restarting: undefined, asksHook: undefined } : stage;
  if (stage.hold) return stage;
  if (suspend) return { name: 'suspended' };
  const { name, restarting } = stage;
  // Jobs are also suspended by other parties, and by us if their template is out of date.
  if (awaitsSuspendedPods(state)) return { name: 'resuming', restarting };
  return name === 'suspended' || name === 'resuming' ? { name: 'starting', restarting } : stage;
}
