/** When the recovery controls' timers run out. They are worked out anew each time, so a changed option takes effect. */
import type { Options } from '../api/options.js';
import type { Ledger } from '../state/ledger.js';

const DEFAULT_BACKOFF_MAX_MS = 300_000;

/** Starts or stops the count of running time. A suspension also ends a backoff. */
export function withSuspension(ledger: Ledger, suspended: boolean, now: number): Ledger {
  const { runningSince } = ledger;
  if (!suspended) return runningSince === undefined ? { ...ledger, runningSince: now } : ledger;
  if (runningSince === undefined && !ledger.backoff) return ledger;
  const ranMs = ledger.ranMs + Math.max(0, now - (runningSince ?? now));
  return { ...ledger, ranMs, runningSince: undefined, backoff: undefined };
}

export function deadlineAt({ ranMs, runningSince }: Ledger, { deadline }: Options): number {
  return deadline === undefined || runningSince === undefined ? Infinity : runningSince + deadline - ranMs;
}

function backoffMax({ restartBackoff = 0, restartBackoffMax = DEFAULT_BACKOFF_MAX_MS }: Options): number {
  return Math.max(restartBackoff, restartBackoffMax);
}

/** No Job is created before this time. */
export function backoffEndsAt({ backoff }: Ledger, options: Options): number {
  if (!backoff || backoff.endedAt !== undefined || !options.restartBackoff) return 0;
  return backoff.failedAt + Math.min(options.restartBackoff * 2 ** (backoff.streak - 1), backoffMax(options));
}

export function withBackoffOver(ledger: Ledger, options: Options, now: number): Ledger {
  const { backoff } = ledger;
  if (!backoff || backoff.endedAt !== undefined || now < backoffEndsAt(ledger, options)) return ledger;
  return { ...ledger, backoff: { ...backoff, endedAt: now } };
}

export function withBackoff(ledger: Ledger, options: Options, attemptStartedAt: number, now: number): Ledger {
  const endsAt = ledger.backoff?.endedAt ?? backoffEndsAt(ledger, options);
  // Jobs that fail while others wait to be restarted belong to the same trouble, and do not double the wait.
  const step = now < endsAt ? 0 : 1;
  const startsOver =
    !options.restartBackoff || endsAt === 0 || now - Math.max(attemptStartedAt, endsAt) > backoffMax(options);
  return { ...ledger, backoff: { failedAt: now, streak: startsOver ? 1 : (ledger.backoff?.streak ?? 0) + step } };
}
