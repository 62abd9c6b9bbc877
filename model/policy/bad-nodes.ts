/** `avoid-node-after`: later pods keep off a node that was at fault, unless that leaves them nowhere to run. */
import { jobName } from '../api/names.js';
import type { Options } from '../api/options.js';
import { startOfAttempt, withCause } from '../state/attempts.js';
import { childJobsOf, podsNewsOf } from '../state/child-jobs.js';
import { announce, commit, note, withDecided } from '../state/decided.js';
import { afterJobRestart, afterRestart, hasBarrier, type Ledger } from '../state/ledger.js';
import type { State } from '../state/state.js';
import { clip, listSome } from '../text.js';
import type { Inquiry } from '../verdict/inquiry.js';
import { isBeyondChance, streakAfter } from '../verdict/streak.js';
import type { Verdict } from '../verdict/verdict.js';
import { leaveAttempt } from './endings.js';

type BadNodes = NonNullable<Ledger['badNodes']>;

export const MOST_BAD_NODES = 10;
const MOST_LEFT_NODES = 50;
const EXPIRY_MS = 24 * 3_600_000;
/** Without a start-up timeout to go by. */
const ROOM_WAIT_MS = 60_000;

function unexpired({ badNodes = [] }: Ledger, now: number): BadNodes {
  return badNodes.filter(({ at }) => now - at < EXPIRY_MS);
}

export function avoidedNodes(ledger: Ledger, { avoidNodeAfter = Infinity }: Options, now: number): string[] {
  return unexpired(ledger, now).flatMap(({ node, failures, byHook }) =>
    byHook || failures >= avoidNodeAfter ? node : [],
  );
}

/** `why` quotes nothing that a pod wrote. */
export function markNodes(
  before: State,
  nodes: readonly string[],
  { byHook, why }: { byHook?: true; why: string },
  now: number,
): State {
  if (before.observed.view.pinned) {
    const message = `later pods may run on ${listSome([...nodes], MOST_BAD_NODES)} again: Kueue picks their hosts. Cordon a node to keep them off it`;
    return announce(before, { type: 'Warning', reason: 'NodeNotAvoided', message }, now);
  }
  const { options } = before.desired;
  const known = unexpired(before.decided.ledger, now);
  const marked = [...new Set(nodes)].map((node) => {
    const entry = known.find((each) => each.node === node);
    return { node, failures: (entry?.failures ?? 0) + Number(!byHook), at: now, byHook: byHook ?? entry?.byHook, why };
  });
  const badNodes = [...known.filter(({ node }) => !nodes.includes(node)), ...marked].slice(-MOST_BAD_NODES);
  const state = note(before, { badNodes });
  const earlier = avoidedNodes(before.decided.ledger, options, now);
  const fresh = avoidedNodes(state.decided.ledger, options, now).filter((node) => !earlier.includes(node));
  const message = `later pods keep off ${listSome(fresh, MOST_BAD_NODES)}`;
  return fresh.length > 0 ? announce(state, { type: 'Warning', reason: 'NodeAvoided', message }, now) : state;
}

/** Whether new pods keep off the nodes that other runs have found bad. Where Kueue picks the hosts, they cannot. */
export function heedsOtherRuns({ desired, observed, decided }: State, now: number): boolean {
  const { gaveWayAt = -Infinity } = decided.ledger;
  return desired.options.avoidNodeAfter !== undefined && !observed.view.pinned && now - gaveWayAt >= EXPIRY_MS;
}

/** A run leaves a node for a warning once in a day. If it had to come back for lack of room, it stays. */
export function leftNodes({ warned = [] }: Pick<Ledger, 'warned'>, now: number): NonNullable<Ledger['warned']> {
  return warned.filter(({ at }) => now - at < EXPIRY_MS);
}

export function noteLeftNodes(state: State, nodes: readonly string[], now: number): State {
  const warned = [...leftNodes(state.decided.ledger, now), ...nodes.map((node) => ({ node, at: now }))];
  return note(state, { warned: warned.slice(-MOST_LEFT_NODES) });
}

/** Puts on a node's record what the verdict holds against it, in place of what an earlier verdict on that failure did. */
export function blameNode(before: State, inquiry: Inquiry, verdict: Verdict, now: number): State {
  const { avoidNodeAfter } = before.desired.options;
  if (avoidNodeAfter === undefined) return before;
  const { ledger } = before.decided;
  const { node: earlier, streakBefore } = inquiry.blamed ?? { streakBefore: ledger.streak };
  const streak = streakAfter(streakBefore, inquiry, verdict);
  const node =
    verdict.kind === 'node' ? verdict.culprit?.node : streak && isBeyondChance(streak) ? streak.node : undefined;
  let state = note(withDecided(before, { inquiry: { ...inquiry, blamed: { node, streakBefore } } }), { streak });
  if (node === earlier) return state;
  const cleared = (ledger.badNodes ?? []).map((each) =>
    each.node === earlier ? { ...each, failures: each.failures - 1 } : each,
  );
  state = note(state, { badNodes: cleared.filter(({ failures, byHook }) => failures > 0 || byHook) });
  const why = verdict.kind === 'node' ? verdict.why : 'failures stayed with it, and not with a rank';
  return node ? markNodes(state, [node], { why: clip(why, 200) }, now) : state;
}

/** Half of a start-up timeout, so that this comes first, and a long one gives an autoscaler its time. */
export function givesWayAt(state: State): number {
  const { ledger, attempts } = state.decided;
  if (!ledger.avoiding || !podsNewsOf(state)?.waits.some(({ reason }) => reason === 'Unschedulable')) return Infinity;
  const { startupTimeout = 2 * ROOM_WAIT_MS } = state.desired.options;
  const starts = childJobsOf(state).slots.flatMap(({ live }) => (live && !live.ready ? (live.startedAt ?? []) : []));
  const { unschedulableSince = 0 } = state.desired.format1 ? {} : state.observed;
  const since = Math.max(startOfAttempt(attempts), unschedulableSince);
  return starts.reduce((last, at) => Math.max(last, at), since) + startupTimeout / 2;
}

/** A pod's affinity cannot be loosened, so this takes a restart. It spends none of the budget. */
export function giveWayIfNoRoom(before: State, now: number): State {
  if (givesWayAt(before) > now) return before;
  if (
    before.decided.ledger.sharedNodes &&
    avoidedNodes(before.decided.ledger, before.desired.options, now).length === 0
  )
    return replaceWaitingJobs(before, now);
  const { role = '', index = 0 } = childJobsOf(before).slots.find(({ live }) => live && !live.ready) ?? {};
  const why = { reason: 'NoRoom', message: 'its pods cannot be scheduled, so no node is avoided any more' };
  const cause = {
    ...why,
    job: jobName(before.ref.name, role, index),
    action: 'RestartJobSetAndIgnoreMaxRestarts',
  } as const;
  const explained = withDecided(before, { attempts: withCause(before.decided.attempts, cause) });
  const state = announce(explained, { type: 'Warning', ...why, restarted: true }, now);
  const ledger = afterRestart(
    { ...state.decided.ledger, badNodes: undefined, gaveWayAt: now },
    { blocking: hasBarrier(state.desired.spec), restarting: why },
  );
  return leaveAttempt(state, ledger, 'Restarted', now);
}

/** The node that other runs found bad may have nothing to do with the lack of room, so no Job that runs is stopped for it. */
function replaceWaitingJobs(state: State, now: number): State {
  const waiting = childJobsOf(state).slots.filter(({ live, wasReady }) => live && !live.ready && !wasReady);
  const ledger = waiting.reduce(
    (each, slot) => afterJobRestart(each, state.desired.spec, slot, false),
    state.decided.ledger,
  );
  const message = 'its pods cannot be scheduled, so the Jobs that wait are made again, free to use any node';
  const told = announce(state, { type: 'Warning', reason: 'NoRoom', message }, now);
  return commit(told, { ...ledger, avoiding: undefined, sharedNodes: undefined, gaveWayAt: now });
}
