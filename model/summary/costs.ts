/** Adds up what failures have cost: by their kind, their node and their error. */
import type { Attempt, Cost, Costs } from '../api/report.js';
import { howItEnded } from '../api/words.js';
import { clip } from '../text.js';

export const NO_COSTS: Costs = { kinds: [], nodes: [], errors: [] };

/** The costliest first, and no more than `most` of each list. */
export function sumOfCosts(all: readonly Costs[], most: number): Costs {
  const sum = (list: keyof Costs): Cost[] => {
    const sums = new Map<string, Cost>();
    for (const { name, incidents, secondsLost } of all.flatMap((each) => each[list])) {
      const before = sums.get(name) ?? { incidents: 0, secondsLost: 0 };
      const seconds = Math.round(1000 * (before.secondsLost + secondsLost)) / 1000;
      sums.set(name, { name, incidents: before.incidents + incidents, secondsLost: seconds });
    }
    return [...sums.values()].sort((a, b) => b.secondsLost - a.secondsLost || b.incidents - a.incidents).slice(0, most);
  };
  return { kinds: sum('kinds'), nodes: sum('nodes'), errors: sum('errors') };
}

/** A node is named only where the verdict was against it. Errors that differ in their numbers alone are one. */
export function costsOf({ cause, secondsLost = 0 }: Attempt): Costs {
  if (!cause) return NO_COSTS;
  const { kind = 'unknown', node, error } = cause;
  const cost = (name: string): Cost[] => [{ name, incidents: 1, secondsLost }];
  const what = error
    ? clip(error.replace(/\b(0x[\da-f]+|\d+(\.\d+)?)\b/gi, 'N'), 120)
    : cause.kind === 'program'
      ? howItEnded(cause)
      : cause.reason;
  return { kinds: cost(kind), nodes: kind === 'node' && node ? cost(node) : [], errors: cost(what) };
}
