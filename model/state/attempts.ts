/** The history of a JobSet's attempts, bounded in length. */
import type { Attempt, FailureCause, KilledPod } from '../api/report.js';

type Attempts = readonly Attempt[];

const ATTEMPTS_KEPT = 20;
const KILLED_KEPT = 10;
const SUSPENSIONS_KEPT = 10;

const iso = (time: number): string => new Date(time).toISOString();

function withLast(attempts: Attempts, change: (last: Attempt) => Attempt): Attempts {
  const last = attempts.at(-1);
  return last ? [...attempts.slice(0, -1), change(last)] : attempts;
}

export function openAttempt(attempts: Attempts): Attempt | undefined {
  const last = attempts.at(-1);
  return last?.endedAt ? undefined : last;
}

export function startOfAttempt(attempts: Attempts): number {
  return Date.parse(openAttempt(attempts)?.startedAt ?? '') || 0;
}

/** Begins an entry, unless one for this attempt is open. */
export function withStart(attempts: Attempts, attempt: number, now: number): Attempts {
  if (openAttempt(attempts)?.attempt === attempt) return attempts;
  const last = attempts.at(-1);
  const kept = last?.attempt === attempt && last.restartedInPlace && { inPlace: (last.inPlace ?? 0) + 1 };
  return [...withEnd(attempts, 'Restarted', now), { attempt, ...kept, startedAt: iso(now) }].slice(-ATTEMPTS_KEPT);
}

/** Puts an entry in the place of the one that began with it, or else at the end. */
export function withEntry(attempts: Attempts, entry: Attempt): Attempts {
  const position = attempts.findLastIndex(
    ({ attempt, startedAt }) => attempt === entry.attempt && startedAt === entry.startedAt,
  );
  return position < 0 ? [...attempts, entry].slice(-ATTEMPTS_KEPT) : attempts.with(position, entry);
}

function wasSetBack({ outcome }: Attempt): boolean {
  return outcome === 'Restarted' || outcome === 'Held';
}

/** An attempt that was restarted by hand may hold the cause of a Job that restarted alone, long before. */
export function lostFrom({ cause, restartReason, startedAt, endedAt = startedAt }: Attempt): string {
  const at = (restartReason === undefined && cause?.at) || endedAt;
  return at > startedAt ? at : startedAt;
}

/** Also settles what each restart since the Jobs were last ready has cost. */
export function withReady(attempts: Attempts, now: number): Attempts {
  if (!openAttempt(attempts)) return attempts;
  return withLast(attempts, (last) => ({ ...last, readyAt: last.readyAt ?? iso(now) })).map((attempt) =>
    wasSetBack(attempt) && attempt.endedAt && attempt.secondsLost === undefined
      ? { ...attempt, secondsLost: (now - Date.parse(lostFrom(attempt))) / 1000 }
      : attempt,
  );
}

export function withEnd(attempts: Attempts, outcome: Attempt['outcome'], time: number): Attempts {
  if (!openAttempt(attempts)) return attempts;
  return withLast(attempts, (last) => ({ ...last, outcome, endedAt: iso(Math.max(time, Date.parse(last.startedAt))) }));
}

export function withDeletion(attempts: Attempts, time: number): Attempts {
  return withEnd(withSuspended(attempts, false, time), 'Deleted', time);
}

export function withCause(attempts: Attempts, cause: FailureCause): Attempts {
  return withLast(attempts, (last) => ({ ...last, cause }));
}

export function withOutcome(attempts: Attempts, outcome: Attempt['outcome']): Attempts {
  return withLast(attempts, (last) => ({ ...last, outcome }));
}

export function withPodsKept(attempts: Attempts): Attempts {
  return withLast(attempts, (last) => ({ ...last, restartedInPlace: true }));
}

/** For a restart in place that has become a blocking one. */
export function withNewPodsFor(attempts: Attempts, newPodsFor: string): Attempts {
  return withLast(attempts, ({ restartedInPlace, ...last }) => ({ ...last, newPodsFor }));
}

export function withHookAnswer(attempts: Attempts, attempt: number, hook: Attempt['hook']): Attempts {
  const last = attempts.findLast((entry) => entry.attempt === attempt);
  return attempts.map((entry) => (entry === last ? { ...entry, hook } : entry));
}

export function withRestartReason(attempts: Attempts, restartReason: string): Attempts {
  return openAttempt(attempts) ? withLast(attempts, (last) => ({ ...last, restartReason })) : attempts;
}

export function withKilled(attempts: Attempts, pods: readonly KilledPod[]): Attempts {
  return attempts.map((entry) => {
    const { killed = [], moreKilled = 0 } = entry;
    const fresh = pods.filter(
      ({ attempt, pod }) => attempt === entry.attempt && !killed.some((each) => each.pod === pod),
    );
    if (fresh.length === 0 || !wasSetBack(entry) || entry.restartedInPlace) return entry;
    const all = [...killed, ...fresh.map(({ pod, node }) => ({ pod, node }))];
    const more = moreKilled + Math.max(0, all.length - KILLED_KEPT);
    return { ...entry, killed: all.slice(0, KILLED_KEPT), moreKilled: more || undefined };
  });
}

/** Begins or ends a suspension. It stays with its attempt even if that ends, as under `suspend-strategy: Recreate`. */
export function withSuspended(attempts: Attempts, suspended: boolean, now: number): Attempts {
  const isOpen = ({ suspensions = [] }: Attempt): boolean => suspensions.some(({ until }) => !until);
  if (suspended && attempts.some(isOpen)) return attempts;
  if (suspended) {
    return withLast(attempts, ({ suspensions = [], ...last }) => ({
      ...last,
      suspensions: [...suspensions, { from: iso(now) }].slice(-SUSPENSIONS_KEPT),
    }));
  }
  return attempts.map((entry) => {
    if (!isOpen(entry)) return entry;
    const { suspensions = [], secondsSuspended = 0, endedAt = iso(now) } = entry;
    const ms = Math.max(0, Date.parse(endedAt) - Date.parse(suspensions.at(-1)?.from ?? endedAt));
    const closed = suspensions.map(({ from, until = iso(now) }) => ({ from, until }));
    return { ...entry, suspensions: closed, secondsSuspended: secondsSuspended + ms / 1000 };
  });
}
