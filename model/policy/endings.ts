/** The two ways in which a policy ends an attempt: for another, or for good. */
import type { Attempt } from '../api/report.js';
import type { Cause } from '../schemas.js';
import { withEnd } from '../state/attempts.js';
import { commit, withDecided } from '../state/decided.js';
import type { Ledger } from '../state/ledger.js';
import { withObserved } from '../state/observed.js';
import { dropRetries } from '../state/retries.js';
import { hasStarted } from '../state/stage.js';
import { stageOf, type State } from '../state/state.js';

export function endJobSet(state: State, outcome: 'Completed' | 'Failed' | 'Stopped', cause: Cause, at: number): State {
  const end = { state: outcome === 'Completed' ? outcome : 'Failed', ...cause } as const;
  return closeAttempt(
    commit(state, { stage: { name: 'ended', end, started: hasStarted(stageOf(state)) || undefined } }),
    outcome,
    at,
  );
}

export function leaveAttempt(before: State, ledger: Ledger, outcome: Attempt['outcome'], at: number): State {
  const state = closeAttempt(commit(withDecided(before, { results: undefined }), ledger), outcome, at);
  return state.desired.spec.volumeClaimPolicies.length > 0 ? withObserved(state, { prepared: false }) : state;
}

function closeAttempt(state: State, outcome: Attempt['outcome'], at: number): State {
  const closed = withDecided(state, { attempts: withEnd(state.decided.attempts, outcome, at) });
  // These requests fail whatever the attempt.
  return dropRetries(closed, ({ step, failure }) => !(failure && ['signal', 'read', 'record'].includes(step)));
}
