/** Steps that did not go through, and when to try each again. No activity waits for one: the workflow does. */
import type { Cause } from '../schemas.js';
import { clip } from '../text.js';
import type { Position } from './job-view.js';
import type { State } from './state.js';
import type { Obstacle, RequestFailure, Retry, Step } from './steps.js';

const MAX_DELAY_MS = 30_000;

/** An API server that is starting refuses requests too, but not for so long. Seven tries take 7 s. */
const LASTING = { times: 7, ms: 30_000 };

export function failedRequest(failure: RequestFailure, message: string): Obstacle {
  return { failure, cause: { reason: 'RequestFailed', message: clip(message, 600) } };
}

/** Whether the refusal has gone on for so long that the JobSet must do without the step. */
export function isLasting({ refused }: Retry): boolean {
  return refused !== undefined && (refused.times >= LASTING.times || refused.until - refused.since >= LASTING.ms);
}

export function lastingRefusal({ retries }: State, step: Step): Cause | undefined {
  return retries.find((retry) => retry.step === step && isLasting(retry))?.cause;
}

export function retryDelay(tries: number): number {
  return Math.min(Math.round(100 * 1.8 ** tries), MAX_DELAY_MS);
}

function covers(obstacle: Obstacle, { role, index }: Partial<Position>): boolean {
  return obstacle.role === undefined || (obstacle.role === role && (obstacle.index ?? index) === index);
}

/** Tells whether a step has to wait for a Job or, given no Job, as a whole. */
export function mustWait({ retries }: State, step: Step, now: number): (job?: Position) => boolean {
  const waiting = retries.filter((retry) => retry.step === step && retry.retryAt > now);
  return (job) => waiting.some((retry) => covers(retry, job ?? {}));
}

/** After a try that began at `triedAt`. The retries that were due then are over, unless their obstacle was met again. */
export function afterTry(state: State, step: Step, met: readonly Obstacle[], triedAt: number, now: number): State {
  const isDue = (retry: Retry): boolean => retry.step === step && retry.retryAt <= triedAt;
  const due = state.retries.filter(isDue);
  const renewed = met.map((obstacle): Retry => {
    const last = due.find((retry) => covers(retry, obstacle));
    const tries = 1 + (last?.tries ?? 0);
    const retryAt = Math.min(now + retryDelay(tries), Math.max(obstacle.retryBy ?? Infinity, now + retryDelay(0)));
    // A conflict says nothing of whether a refusal is over.
    if (last?.refused && !obstacle.cause && obstacle.role === undefined) return { ...last, tries, retryAt };
    const { times = 0, since = triedAt } = last?.refused ?? {};
    const refused = obstacle.failure === 'Refused' && { refused: { times: times + 1, since, until: now } };
    return { ...obstacle, step, tries, retryAt, ...refused };
  });
  return { ...state, retries: [...state.retries.filter((retry) => !isDue(retry)), ...renewed] };
}

type Filter = (retry: Retry) => unknown;

export function dropRetries(state: State, which: Filter): State {
  return { ...state, retries: state.retries.filter((retry) => !which(retry)) };
}

/** For those that an earlier run met. Each is tried again at once. */
export function withRefusals(state: State, refusals: readonly Retry[]): State {
  return { ...state, retries: [...state.retries, ...refusals.map((retry) => ({ ...retry, retryAt: 0 }))] };
}

/** For a step that is no longer needed. */
export function dropStep(state: State, step: Step): State {
  return dropRetries(state, (retry) => retry.step === step);
}

export function retryNow(state: State, which: Filter = () => true): State {
  return { ...state, retries: state.retries.map((retry) => (which(retry) ? { ...retry, retryAt: 0 } : retry)) };
}

/** Puts off the first try of a step, and has the later ones come slowly. */
export function putOff(state: State, step: Step, retryAt: number): State {
  if (state.retries.some((retry) => retry.step === step)) return state;
  return { ...state, retries: [...state.retries, { step, tries: 5, retryAt }] };
}

/**
 * The cause to show. It names each kind of request that fails, and counts the rest. The words do not depend on the
 * order of the tries, so that the status holds still.
 */
export function mainCause(retries: readonly Retry[]): Cause | undefined {
  const causes = retries
    .flatMap((retry) => retry.cause ?? [])
    .sort((a, b) => (a.reason + a.message < b.reason + b.message ? -1 : 1));
  const requests = causes.map(({ message }) => /cannot \S+ \S+:/.exec(message)?.[0]);
  const named = causes.filter((_, i) => i === 0 || (requests[i] && requests.indexOf(requests[i]) === i));
  const more = causes.length > named.length ? ` (and ${causes.length - named.length} more)` : '';
  return named[0] && { reason: named[0].reason, message: named.map(({ message }) => message).join('; ') + more };
}
