/** How a restart in place begins: the status tells the agents to leave their attempt. */
import type { Cause } from '../schemas.js';
import { withPodsKept } from '../state/attempts.js';
import { commit, withDecided } from '../state/decided.js';
import type { InPlaceLedger, Ledger } from '../state/ledger.js';
import type { State } from '../state/state.js';
import { leaveAttempt } from './endings.js';

export const NO_RESTARTS: InPlaceLedger = { restarts: 0, counted: 0 };

/** Gives the ledger for pods that are to leave every attempt up to `previous`. */
export function afterInPlaceRestart(
  ledger: Ledger,
  restarting: Cause,
  restart: { since: number; forFailure: boolean; counted: boolean },
  previous: number,
): Ledger {
  const { inPlace = NO_RESTARTS } = ledger;
  const counts = { restarts: inPlace.restarts + 1, counted: inPlace.counted + Number(restart.counted) };
  return {
    ...ledger,
    stage: { name: 'inPlace', ...restart, restarting },
    inPlace: { ...inPlace, ...counts, previous },
  };
}

export function restartInPlace(before: State, ledger: Ledger, failedAt: number): State {
  const state = leaveAttempt(before, ledger, 'Restarted', failedAt);
  return withDecided(state, { attempts: withPodsKept(state.decided.attempts) });
}

/** A hang is tried in place first, and gets new pods if the same ones hang again. Undefined if it needs them. */
export function restartHungPods(state: State, why: Cause, counted: boolean, now: number): State | undefined {
  const { ledger } = state.decided;
  const { current, running, hung } = ledger.inPlace ?? {};
  if (current === undefined || !running || hung) return undefined;
  const next = afterInPlaceRestart(ledger, why, { since: now, forFailure: true, counted }, current);
  return commit(restartInPlace(state, next, now), { inPlace: next.inPlace && { ...next.inPlace, hung: true } });
}
