/** `hold-on-failure`: a JobSet that would fail stops its pods, and waits for someone to mend it. */
import type { Options } from '../api/options.js';
import type { Cause } from '../schemas.js';
import { withOutcome } from '../state/attempts.js';
import { announce, withDecided } from '../state/decided.js';
import { afterDiscard, type Ledger } from '../state/ledger.js';
import type { Hold } from '../state/stage.js';
import type { State } from '../state/state.js';
import { endJobSet, leaveAttempt } from './endings.js';
import { withSuspension } from './timeouts.js';

const HOOK_HOLD_MS = 24 * 3_600_000;

export function holdEndsAt({ stage: { hold } }: Ledger, { holdOnFailure }: Options): number {
  return hold ? hold.since + (holdOnFailure ?? (hold.byHook ? HOOK_HOLD_MS : 0)) : Infinity;
}

export function hold(state: State, held: Hold, failedAt: number): State {
  if (state.observed.view.copy) {
    const message = 'it fails instead: once its Workload is evicted, MultiKueue would run a new copy with a new budget';
    const told = announce(state, { type: 'Warning', reason: 'NotHeld', message }, held.since);
    return endJobSet(told, 'Failed', { reason: held.reason, message: held.message }, failedAt);
  }
  const ledger = withSuspension(afterDiscard(state.decided.ledger, held), true, held.since);
  return leaveAttempt(state, ledger, 'Held', failedAt);
}

export function failOrHold(state: State, cause: Cause, failedAt: number, now: number): State {
  return state.desired.options.holdOnFailure === undefined
    ? endJobSet(state, 'Failed', cause, failedAt)
    : hold(state, { ...cause, since: now }, failedAt);
}

export function failIfUnanswered(state: State, now: number): State {
  const { ledger, attempts } = state.decided;
  if (!ledger.stage.hold || holdEndsAt(ledger, state.desired.options) > now) return state;
  const { reason, message } = ledger.stage.hold;
  return endJobSet(
    withDecided(state, { attempts: withOutcome(attempts, 'Failed') }),
    'Failed',
    { reason, message },
    now,
  );
}
