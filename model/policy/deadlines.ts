/** The deadlines. News may be late, so the workflow reads the cluster before one of them fails the JobSet. */
import { formatDuration } from '../duration.js';
import { isDismissed, type State } from '../state/state.js';
import { decide } from './decide.js';
import { activeDeadlineAt } from './executions.js';
import { failOrHold } from './hold.js';
import { bookTime } from './progress-notes.js';
import { deadlineAt } from './timeouts.js';

export function isPastDeadline(state: State, now: number): boolean {
  const { ledger } = state.decided;
  const at = Math.min(deadlineAt(ledger, state.desired.options), activeDeadlineAt(state));
  return !ledger.stage.end && !isDismissed(state) && at <= now;
}

/** What the Jobs have done meanwhile comes first. */
export function failIfPastDeadline(before: State, now: number): State {
  const state = decide(before, now);
  if (!isPastDeadline(state, now) || state.observed.stale) return state;
  const { spec, options } = state.desired;
  const limit =
    activeDeadlineAt(state) <= now
      ? `activeDeadlineSeconds of ${spec.activeDeadlineSeconds}`
      : `deadline of ${formatDuration(options.deadline ?? 0)}`;
  const cause = { reason: 'DeadlineExceeded', message: `the JobSet ran past its ${limit}` };
  return bookTime(failOrHold(state, cause, now, now), now);
}
