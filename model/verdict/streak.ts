/** Failures that stay with a node and not with a rank point at the node, although none of them does by itself. */
import type { Streak } from '../state/ledger.js';
import { isProgramsFault } from './signs.js';
import { type Evidence, ownFailures, type Verdict } from './verdict.js';

/** How seldom a fault that strikes any rank must give such a streak. */
const CHANCE = 1 / 100;

export function streakAfter(
  before: Streak | undefined,
  evidence: Evidence,
  { kind, culprit }: Verdict,
): Streak | undefined {
  // These say nothing either way.
  if (!culprit || kind === 'disruption' || kind === 'node') return before;
  const { node, role, jobIndex, index, nodeShare = 1, fate } = culprit;
  const isAlone = ownFailures(evidence).every((each) => each.node === node);
  if (!node || !isAlone || fate === 'waiting' || isProgramsFault(culprit)) return undefined;
  const rank = [role, jobIndex, index].join('/');
  if (before?.node !== node) return { node, rank, chance: 1 };
  return {
    node,
    rank,
    chance: before.chance * nodeShare,
    otherRank: before.otherRank ?? (before.rank !== rank || undefined),
  };
}

export function isBeyondChance({ chance, otherRank }: Streak): boolean {
  return otherRank === true && chance <= CHANCE;
}
