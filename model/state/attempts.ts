/** The history of a JobSet's attempts, bounded in length. */
import type { Attempt, FailureCause } from '../api/report.js';

type Attempts = readonly Attempt[];

const ATTEMPTS_KEPT = 20;

const iso = (time: number): string => new Date(time).toISOString();

function withLast(attempts: Attempts, change: (last: Attempt) => Attempt): Attempts {
  const last = attempts.at(-1);
  return last ? [...attempts.slice(0, -1), change(last)] : attempts;
}

export function openAttempt(attempts: Attempts): Attempt | undefined {
  const last = attempts.at(-1);
  return last?.endedAt ? undefined : last;
}

/** Begins an entry, unless one for this attempt is open. */
export function withStart(attempts: Attempts, attempt: number, now: number): Attempts {
  if (openAttempt(attempts)?.attempt === attempt) return attempts;
  return [...withEnd(attempts, 'Restarted', now), { attempt, startedAt: iso(now) }].slice(-ATTEMPTS_KEPT);
}

/** Also settles what each restart since the Jobs were last ready has cost. */
export function withReady(attempts: Attempts, now: number): Attempts {
  if (!openAttempt(attempts)) return attempts;
  return withLast(attempts, (last) => ({ ...last, readyAt: last.readyAt ?? iso(now) })).map((attempt) =>
    attempt.outcome === 'Restarted' && attempt.endedAt && attempt.secondsLost === undefined
      ? { ...attempt, secondsLost: (now - Date.parse(attempt.endedAt)) / 1000 }
      : attempt,
  );
}

export function withEnd(attempts: Attempts, outcome: Attempt['outcome'], time: number): Attempts {
  if (!openAttempt(attempts)) return attempts;
  return withLast(attempts, (last) => ({ ...last, outcome, endedAt: iso(Math.max(time, Date.parse(last.startedAt))) }));
}

export function withCause(attempts: Attempts, cause: FailureCause): Attempts {
  return withLast(attempts, (last) => ({ ...last, cause }));
}
