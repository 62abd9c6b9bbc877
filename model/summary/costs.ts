/** Adds up what failures have cost: by their kind, their node and their error. */
import type { Attempt, Cost, Costs } from '../api/report.js';
import { howItEnded } from '../api/words.js';
import { lostFrom } from '../state/attempts.js';
import { rounded } from '../state/time-spent.js';
import { clip } from '../text.js';

export const NO_COSTS: Costs = { kinds: [], nodes: [], errors: [] };

/** The costliest first, and no more than `most` of each list. */
export function sumOfCosts(all: readonly Costs[], most: number): Costs {
  const sum = (list: keyof Costs): Cost[] => {
    const sums = new Map<string, Cost>();
    for (const { name, incidents, secondsLost } of all.flatMap((each) => each[list])) {
      const before = sums.get(name) ?? { incidents: 0, secondsLost: 0 };
      const seconds = rounded(before.secondsLost + secondsLost);
      sums.set(name, { name, incidents: before.incidents + incidents, secondsLost: seconds });
    }
    return [...sums.values()].sort((a, b) => b.secondsLost - a.secondsLost || b.incidents - a.incidents).slice(0, most);
  };
  return { kinds: sum('kinds'), nodes: sum('nodes'), errors: sum('errors') };
}

const between = (from: string, until = from): number => (Date.parse(until) - Date.parse(from)) / 1000;

/** For one after which the run has not gone on. The cause of a Job that restarted alone may lie far back. */
function lossUntilItsEnd(attempt: Attempt): number {
  const { cause, endedAt } = attempt;
  return endedAt && cause?.action.includes('JobSet') ? Math.max(0, between(lostFrom(attempt), endedAt)) : 0;
}

/** Less what the next attempt counts too, and less a hold or a suspension, in which it has no accelerators. */
function ownLoss(attempt: Attempt, next?: Attempt): number {
  const { secondsLost, stepsRedone, outcome, endedAt = '', suspensions = [] } = attempt;
  if (secondsLost === undefined) return lossUntilItsEnd(attempt);
  const shared = stepsRedone === undefined && !next?.readyAt ? (next?.secondsLost ?? 0) : 0;
  const idle = suspensions.reduce((sum, { from, until }) => sum + (from >= endedAt ? between(from, until) : 0), 0);
  return Math.max(0, secondsLost - shared - (outcome === 'Held' ? between(endedAt, next?.startedAt) : idle));
}

/** A node is named only where the verdict was against it. Errors that differ in their numbers alone are one. */
export function costsOf(attempt: Attempt, next?: Attempt): Costs {
  const { cause } = attempt;
  if (!cause) return NO_COSTS;
  const secondsLost = ownLoss(attempt, next);
  const { kind = 'unknown', node, error } = cause;
  const cost = (name: string): Cost[] => [{ name, incidents: 1, secondsLost }];
  const what = error
    ? clip(error.replace(/\b(0x[\da-f]+|\d+(\.\d+)?)\b/gi, 'N'), 120)
    : cause.kind === 'program'
      ? howItEnded(cause)
      : cause.reason;
  return { kinds: cost(kind), nodes: kind === 'node' && node ? cost(node) : [], errors: cost(what) };
}
