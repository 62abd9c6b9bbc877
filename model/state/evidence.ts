/** What pods have told: of a failure, of their being killed, and as their results. */
import type { FailureCause, KilledPod } from '../api/report.js';
import { withKilled } from './attempts.js';
import { withDecided } from './decided.js';
import type { Ledger } from './ledger.js';
import type { AttemptLogs, Result, State } from './state.js';
import { withLoss } from './time-spent.js';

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

/** `attempts` are those with logs, such as 2, or the text 2.1 for a restart in place. `logs` is gzipped JSON in Base64. */
export type KeptLogs = { uid: string; attempts: (number | string)[]; logs?: string };

/** `2.1` is the first restart in place of the pods of attempt 2. */
export function numberOf({ attempt, inPlace }: Pick<AttemptLogs, 'attempt' | 'inPlace'>): string {
  return inPlace ? `${attempt}.${inPlace}` : String(attempt);
}

/** Without `inPlace`, the latest of those pods. */
export function keptLogsOf(
  { uid, logs = [] }: { uid: string; logs?: readonly AttemptLogs[] },
  attempt: number,
  inPlace?: number,
): KeptLogs {
  const found = logs.findLast(
    (each) => each.attempt === attempt && (inPlace === undefined || inPlace === (each.inPlace ?? 0)),
  );
  return { uid, attempts: logs.map((each) => (each.inPlace ? numberOf(each) : each.attempt)), logs: found?.logs };
}

export function withLogs(kept: readonly AttemptLogs[], added: AttemptLogs): AttemptLogs[] {
  return [...kept.filter((each) => numberOf(each) !== numberOf(added)), added].slice(-ATTEMPTS_WITH_LOGS);
}

/** The failure of the latest attempt began at `from`, and its loss has been counted from `counted` on. */
export function bookLoss(state: State, from: number, counted: number, now: number): State {
  const { time, attempts } = state.decided;
  const readyAt = Date.parse(attempts.at(-1)?.readyAt ?? '');
  return time && readyAt ? withDecided(state, { time: withLoss(time, counted - Math.max(from, readyAt), now) }) : state;
}

/** The ledger is on the object, so all that a container wrote stays out of it. */
export function withoutOutput({
  lastLines,
  error,
  terminationMessage,
  line,
  stacks,
  evidence,
  at,
  ...brief
}: FailureCause): Ledger['lastFailure'] {
  return brief;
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
