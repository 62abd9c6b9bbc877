/** How a recovery moves from stage to stage. workflows/job-set/recover.ts takes the steps. */
import { note, withStage } from '../state/decided.js';
import { isRecovery, type Recovery, RECOVERY } from '../state/stage.js';
import { stageOf, type State } from '../state/state.js';

/** Undefined if the recovery is past that stage already, as when a new run has taken it up. */
export function enterStage(state: State, name: Recovery['name']): State | undefined {
  const stage = stageOf(state);
  const isAhead = isRecovery(stage) && RECOVERY.indexOf(stage.name) <= RECOVERY.indexOf(name);
  return isAhead ? withStage(state, { ...stage, name }) : undefined;
}

export function isBlocking(state: State): boolean {
  const stage = stageOf(state);
  return isRecovery(stage) && stage.blocking;
}

export function finishRecovery(state: State, now: number): State {
  const { stage, backoff } = state.decided.ledger;
  const { hold, restarting } = stage;
  if (hold) return withStage(state, { name: 'held', hold });
  return note(state, {
    stage: { name: 'starting', restarting },
    backoff: backoff && { ...backoff, endedAt: backoff.endedAt ?? now },
  });
}
