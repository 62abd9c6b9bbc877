/** The two ways to ask for a restart. Neither spends any of the budget, and either ends a hold. */
import { fixedDigest } from '../api/edits.js';
import { RESTARTED_AT_ANNOTATION } from '../api/names.js';
import { withRestartReason } from '../state/attempts.js';
import { announce, note, withDecided } from '../state/decided.js';
import { afterRestart, hasBarrier, type Ledger } from '../state/ledger.js';
import { isRecovery } from '../state/stage.js';
import { askedRestart, isEdited, isRestartAnnotated, type State } from '../state/state.js';
import { leaveAttempt } from './endings.js';

export function restartIfAsked(state: State, now: number): State {
  const reason = askedRestart(state);
  return reason === undefined ? state : restart(state, reason, {}, now);
}

/** It waits for the templates that came with it, and for as long as those are refused. */
export function restartIfAnnotated(state: State, now: number): State {
  const { restartedAt } = state.observed.view;
  if (restartedAt === state.decided.ledger.restartedAt) return state;
  if (!isRestartAnnotated(state)) return note(state, { restartedAt });
  if (isEdited(state) || state.desired.refusedEdit.length > 0) return state;
  return restart(state, `${RESTARTED_AT_ANNOTATION} changed`, { restartedAt }, now);
}

function restart(state: State, reason: string, change: Pick<Ledger, 'restartedAt'>, now: number): State {
  const { ledger, attempts } = state.decided;
  const cause = { reason: 'RestartRequested', message: `a restart was asked for${reason && `: ${reason}`}` };
  const explained = withDecided(state, { attempts: withRestartReason(attempts, reason) });
  const announced = announce(explained, { type: 'Normal', ...cause, reason: 'Restarted', restarted: true }, now);
  const { stage } = ledger;
  // New templates always get a barrier, and one that has begun is not given up.
  const blocking =
    hasBarrier(state.desired.spec) || change.restartedAt !== undefined || (isRecovery(stage) && stage.blocking);
  const next = afterRestart({ ...ledger, backoff: undefined }, { blocking, restarting: cause });
  // Taking the ledger from the object drops what was noted of new templates.
  const { spec, refusedEdit } = state.desired;
  const accepted =
    (ledger.stage.hold ?? change.restartedAt) && refusedEdit.length === 0 ? fixedDigest(spec) : ledger.accepted;
  return leaveAttempt(announced, { ...next, accepted, ...change }, 'Restarted', now);
}
