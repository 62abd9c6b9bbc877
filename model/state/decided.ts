/** What has been counted and decided, and what of that is yet to be stored or announced. */
import { digest, same } from '../digest.js';
import type { Ledger } from './ledger.js';
import type { Stage } from './stage.js';
import { type Decided, type Milestone, stageOf, type State } from './state.js';

const EVENTS_KEPT = 20;

export function withDecided(state: State, change: Partial<Decided>): State {
  return { ...state, decided: { ...state.decided, ...change } };
}

/** Notes a fact in the ledger. It is stored with the next status. */
export function note(state: State, change: Partial<Ledger>): State {
  const { ledger, unstored = 'counts' } = state.decided;
  return change === ledger ? state : withDecided(state, { ledger: { ...ledger, ...change }, unstored });
}

/** Puts a decision in the ledger, in memory. `recordDecision` stores it before the next step. */
export function commit(state: State, change: Partial<Ledger>): State {
  return withDecided(state, { ledger: { ...state.decided.ledger, ...change }, unstored: 'decision' });
}

export function withStage(state: State, stage: Stage): State {
  return same(stage, stageOf(state)) ? state : note(state, { stage });
}

export function eventOf(event: Omit<Milestone, 'id'>, now: number): Milestone {
  return { ...event, id: digest([now, event.message]) };
}

export function announce(state: State, event: Omit<Milestone, 'id'>, now: number): State {
  return withDecided(state, { events: [...state.decided.events, eventOf(event, now)].slice(-EVENTS_KEPT) });
}
