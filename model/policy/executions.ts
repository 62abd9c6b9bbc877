/** `status.executionAttempts` and `status.startTime`, and the deadline that runs from the latter. */
import { startOfAttempt } from '../state/attempts.js';
import { commit, note } from '../state/decided.js';
import type { State } from '../state/state.js';

function isExecuting({ desired, decided }: State): boolean {
  return !desired.spec.suspend && !decided.ledger.stage.hold;
}

export function countExecution(state: State, now: number): State {
  const { execution, restarts, ranMs, runningSince } = state.decided.ledger;
  const startedAt = isExecuting(state) ? now : undefined;
  if (!execution) {
    if (startedAt === undefined && ranMs === 0) return state;
    // It may have begun under the first release, which did not count.
    const restartedAt = restarts === 0 ? 0 : startOfAttempt(state.decided.attempts) || now;
    const since = runningSince === undefined ? undefined : Math.max(runningSince, restartedAt);
    // The number follows from `restarts`, so no Job has to wait until it is stored.
    return note(state, { execution: { attempt: restarts, restarts, startedAt: since } });
  }
  const restarted = restarts - execution.restarts;
  const resumed = startedAt !== undefined && execution.startedAt === undefined;
  if (restarted > 0 || resumed) {
    return commit(state, { execution: { attempt: execution.attempt + Math.max(1, restarted), restarts, startedAt } });
  }
  const stopped = startedAt === undefined && execution.startedAt !== undefined;
  return stopped ? note(state, { execution: { ...execution, startedAt } }) : state;
}

export function activeDeadlineAt(state: State): number {
  const { activeDeadlineSeconds = Infinity } = state.desired.spec;
  const { startedAt = Infinity } = state.decided.ledger.execution ?? {};
  return isExecuting(state) ? startedAt + activeDeadlineSeconds * 1000 : Infinity;
}
