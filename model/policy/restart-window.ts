/** `restart-window`: `maxRestarts` counts only the recent restarts. */
import type { Options } from '../api/options.js';
import { note } from '../state/decided.js';
import { type Ledger, restartsCounted } from '../state/ledger.js';
import type { State } from '../state/state.js';

/** Restarts that are close in time share an entry, so the ledger stays small whatever the budget. */
const ENTRIES_PER_WINDOW = 20;

/** How much of `maxRestarts` is spent. */
export function restartsUsed(ledger: Ledger, { restartWindow = Infinity }: Options, now: number): number {
  const { restarts = 0 } = ledger.counted?.findLast(({ at }) => at <= now - restartWindow) ?? {};
  return restartsCounted(ledger) - restarts;
}

/** Restarts from before the option was set are dated as the last of them. */
export function dateRestarts(state: State, now: number): State {
  const { restartWindow } = state.desired.options;
  const { counted = [], backoff } = state.decided.ledger;
  const restarts = restartsCounted(state.decided.ledger);
  if (!restartWindow || restarts <= (counted.at(-1)?.restarts ?? 0)) return state;
  const step = Math.ceil(restartWindow / ENTRIES_PER_WINDOW);
  const at = Math.ceil((backoff?.failedAt ?? now) / step) * step;
  const lastForgotten = counted.findLastIndex((entry) => entry.at <= now - restartWindow);
  const kept = counted.slice(Math.max(0, lastForgotten)).filter((entry) => entry.at < at);
  return note(state, { counted: [...kept, { at, restarts }] });
}
