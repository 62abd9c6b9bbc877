/** Steps that did not go through, and when to try each again. No activity waits for one: the workflow does. */
import type { Immutable } from '../json.js';
import { clip } from '../text.js';
import type { Position } from './job-view.js';
import type { Cause } from './ledger.js';
import type { State } from './state.js';

export type Step =
  | 'create'
  | 'update'
  | 'delete'
  | 'release'
  | 'pods'
  | 'barrier'
  | 'signal'
  | 'startup'
  | 'symptom'
  | 'record'
  | 'read'
  | 'spec';

/** `Refused`: the API server is there, but turns this request down or lets it hang. `Outage`: it serves none. */
export const REQUEST_FAILURES = ['Refused', 'Outage'] as const;
export type RequestFailure = (typeof REQUEST_FAILURES)[number];

/** It stands in the way of one Job, of a role if it has no index, or of the whole step if it has no role. */
export type Obstacle = Partial<Position> &
  Immutable<{
    /** Absent where a moment's wait is normal and not worth reporting. */
    cause?: Cause;
    /** A time at which trying again is known to be of use. */
    retryBy?: number;
    /** The whole step failed on a request. */
    failure?: RequestFailure;
  }>;

export type Retry = Obstacle &
  Immutable<{
    step: Step;
    tries: number;
    retryAt: number;
    /** How often in a row the step was refused, and over what time. */
    refused?: { times: number; since: number; until: number };
  }>;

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

/** The one cause to show. The choice does not depend on the order of the tries, so that the status holds still. */
export function mainCause(retries: readonly Retry[]): Cause | undefined {
  const causes = retries.flatMap((retry) => retry.cause ?? []);
  const [first] = causes.sort((a, b) => (a.reason + a.message < b.reason + b.message ? -1 : 1));
  return first && causes.length > 1 ? { ...first, message: `${first.message} (and ${causes.length - 1} more)` } : first;
}
