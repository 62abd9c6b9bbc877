/** What a run of format 1 made of the cause that an activity had found. */
import type { FailureCause } from '../api/report.js';
import { markNodes } from '../policy/bad-nodes.js';
import { withCause } from '../state/attempts.js';
import { note, withDecided } from '../state/decided.js';
import { bookLoss, withLogs, withoutOutput } from '../state/evidence.js';
import type { State } from '../state/state.js';

export type Explanation = Readonly<{ cause?: Partial<FailureCause>; logs?: string }>;

export function explain(before: State, { cause: found = {}, logs }: Explanation, now: number): State {
  const { ledger, attempts, logs: kept = [] } = before.decided;
  if (!ledger.lastFailure) return before;
  const { attempt = 0, cause: known } = attempts.at(-1) ?? {};
  const [began] = [found.at, known?.at].filter(Boolean).sort();
  const cause = { ...ledger.lastFailure, ...found, at: began };
  const booked = bookLoss(before, Date.parse(began ?? '') || now, Date.parse(known?.at ?? '') || now, now);
  const state = withDecided(note(booked, { lastFailure: withoutOutput(cause) }), {
    culprit: undefined,
    attempts: withCause(attempts, cause),
    ...(logs && { logs: withLogs(kept, { attempt, logs }) }),
  });
  const counts = cause.node && !cause.peerFailed && state.desired.options.avoidNodeAfter !== undefined;
  return counts ? markNodes(state, [cause.node!], { why: 'a failure began there' }, now) : state;
}
