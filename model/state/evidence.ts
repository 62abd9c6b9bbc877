/** What pods have told: of a failure, of their being killed, and as their results. No decision depends on it. */
import type { KilledPod, TerminationMessage } from '../api/report.js';
import type { PodCause } from '../pods/suspects.js';
import { withCause, withKilled } from './attempts.js';
import { note, withDecided } from './decided.js';
import type { State } from './state.js';
import { withLoss } from './time-spent.js';

/** `logs` is a list of `KeptLog`, as JSON, gzipped, in Base64. */
export type Explanation = Readonly<{ cause?: PodCause; logs?: string }>;

export type KeptLog = Readonly<{
  role: string;
  index: number;
  pod: string;
  container: string;
  restartCount: number;
  lines: [time: string, text: string][];
}>;

export type Result = TerminationMessage & Readonly<{ role: string }>;

const ATTEMPTS_WITH_LOGS = 10;
const RESULTS_LENGTH = 64 * 1024;

/** The failure of the latest attempt began at `from`, and its loss has been counted from `counted` on. */
export function bookLoss(state: State, from: number, counted: number, now: number): State {
  const { time, attempts } = state.decided;
  const readyAt = Date.parse(attempts.at(-1)?.readyAt ?? '');
  return time && readyAt ? withDecided(state, { time: withLoss(time, counted - Math.max(from, readyAt), now) }) : state;
}

/** The ledger is on the object, so all that a container wrote stays out of it. */
export function explainFailure(before: State, { cause = {}, logs }: Explanation, now: number): State {
  const { ledger, attempts, logs: kept = [] } = before.decided;
  if (!ledger.lastFailure) return before;
  const { lastLines, error, terminationMessage, at, ...brief } = cause;
  const { attempt = 0, cause: known } = attempts.at(-1) ?? {};
  const [began] = [at, known?.at].filter(Boolean).sort();
  const state = withDecided(bookLoss(before, Date.parse(began ?? '') || now, Date.parse(known?.at ?? '') || now, now), {
    culprit: undefined,
    attempts: withCause(attempts, { ...ledger.lastFailure, ...cause, at: began }),
    ...(logs && {
      logs: [...kept.filter((each) => each.attempt !== attempt), { attempt, logs }].slice(-ATTEMPTS_WITH_LOGS),
    }),
  });
  return note(state, { lastFailure: { ...ledger.lastFailure, ...brief } });
}

export function noteKilled(state: State, killed: readonly KilledPod[]): State {
  return withDecided(state, { attempts: withKilled(state.decided.attempts, killed) });
}

export function noteStopping(state: State, pods: number): State {
  return withDecided(state, { stoppingPods: (state.decided.stoppingPods ?? 0) + pods });
}

export function noteResults(state: State, found: readonly Result[]): State {
  const { results: known = [] } = state.decided;
  const fresh = found.filter(({ pod }) => !known.some((each) => each.pod === pod));
  let length = 0;
  const results = [...known, ...fresh].filter(({ message }) => (length += message.length + 200) <= RESULTS_LENGTH);
  return withDecided(state, { results });
}
