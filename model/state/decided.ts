/** What has been counted and decided, and what of that is yet to be stored or announced. */
import type { Attempt, TimeSpent } from '../api/report.js';
import { digest } from '../digest.js';
import type { Result } from './evidence.js';
import type { JobRef } from './job-view.js';
import type { Ledger } from './ledger.js';
import type { Milestone } from './replies.js';
import type { State } from './state.js';

/** With a `pod`, the Job's other pods are known to have only followed that one. */
export type Culprit = JobRef & Readonly<{ pod?: string }>;

export type Decided = Readonly<{
  ledger: Ledger;
  /** What the ledger holds that is not stored yet. Nothing is done on the strength of an unstored decision. */
  unstored?: 'counts' | 'decision';
  attempts: readonly Attempt[];
  /** To be posted along with the next status. */
  events: readonly Milestone[];
  /** The Job whose failure is yet to be explained. */
  culprit?: Culprit;
  time?: TimeSpent;
  /** Of the latest attempts that failed. */
  logs?: readonly Readonly<{ attempt: number; logs: string }>[];
  /** Of the present attempt. */
  results?: readonly Result[];
  refusedSignal?: string;
  /** How many pods the Jobs had that were deleted since the last attempt ended. */
  stoppingPods?: number;
  /** The keys of the lines that the timeline of this run has open. */
  timeline?: readonly string[];
}>;

const EVENTS_KEPT = 20;

export function withDecided(state: State, change: Partial<Decided>): State {
  return { ...state, decided: { ...state.decided, ...change } };
}

/** Notes a fact in the ledger. It is stored with the next status. */
export function note(state: State, change: Partial<Ledger>): State {
  const { ledger, unstored = 'counts' } = state.decided;
  return change === ledger ? state : withDecided(state, { ledger: { ...ledger, ...change }, unstored });
}

/** Puts a decision in the ledger. No step is taken until it is stored. */
export function commit(state: State, change: Partial<Ledger>): State {
  return withDecided(state, { ledger: { ...state.decided.ledger, ...change }, unstored: 'decision' });
}

export function eventOf(event: Omit<Milestone, 'id'>, now: number): Milestone {
  return { ...event, id: digest([now, event.message]) };
}

export function announce(state: State, event: Omit<Milestone, 'id'>, now: number): State {
  return withDecided(state, { events: [...state.decided.events, eventOf(event, now)].slice(-EVENTS_KEPT) });
}
