/** What pods have told: of a failure, of their being killed, and as their results. The failure policy does not use it. */
import type { KilledPod } from '../api/report.js';
import type { PodCause } from '../pods/suspects.js';
import { withCause, withKilled } from './attempts.js';
import { note, withDecided } from './decided.js';
import type { AttemptLogs, Result, State } from './state.js';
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

const ATTEMPTS_WITH_LOGS = 10;
const RESULTS_LENGTH = 64 * 1024;

/** `attempts` are those that have any, and `logs` is as in an `Explanation`. */
export type KeptLogs = { uid: string; attempts: number[]; logs?: string };

export function keptLogsOf(
  { uid, logs = [] }: { uid: string; logs?: readonly AttemptLogs[] },
  wanted: number,
): KeptLogs {
  const attempts = logs.map(({ attempt }) => attempt);
  return { uid, attempts, logs: logs[attempts.indexOf(wanted)]?.logs };
}

export function withLogs(kept: readonly AttemptLogs[], added: AttemptLogs): AttemptLogs[] {
  return [...kept.filter(({ attempt }) => attempt !== added.attempt), added].slice(-ATTEMPTS_WITH_LOGS);
}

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
    ...(logs && { logs: withLogs(kept, { attempt, logs }) }),
  });
  return note(state, { lastFailure: { ...ledger.lastFailure, ...brief } });
}

export function noteKilled(state: State, killed: readonly KilledPod[]): State {
  return withDecided(state, { attempts: withKilled(state.decided.attempts, killed) });
}

export function noteResults(state: State, found: readonly Result[]): State {
  const { results: known = [] } = state.decided;
  const fresh = found.filter(({ pod }) => !known.some((each) => each.pod === pod));
  let length = 0;
  const results = [...known, ...fresh].filter(({ message }) => (length += message.length + 200) <= RESULTS_LENGTH);
  return withDecided(state, { results });
}
