/** The evidence against nodes that all runs share. It is stored, so add only optional fields. */
import * as v from 'valibot';
import type { JobSetRef } from '../api/types.js';
import { parseJson } from '../json.js';
import { AMOUNT, FLAG, type Infer, TEXT } from '../schemas.js';
import type { Ledger } from '../state/ledger.js';
import { clip } from '../text.js';

/** What one run holds against one node. `atOnce`: it warned, or a hook named it. */
const ENTRY = v.object({
  ...v.entriesFromList(['node', 'namespace', 'name', 'uid', 'why'], TEXT),
  ...v.entriesFromList(['failures', 'at'], AMOUNT),
  atOnce: FLAG,
});

const RECORD = v.object({
  entries: v.array(ENTRY),
  /** What a run holds from before this time is not taken in again. */
  forgotten: v.array(v.object({ node: TEXT, at: AMOUNT })),
  /** How many the cluster had at the last write. */
  nodes: AMOUNT,
});

export type NodeEntry = Infer<typeof ENTRY>;
export type NodeRecord = Infer<typeof RECORD>;

export const EVIDENCE_LASTS_MS = 72 * 3_600_000;
/** A verdict is not corrected later than this. */
const CORRECTION_MS = 300_000;
/** A namespace can push out only its own entries, unless there are very many. A ConfigMap holds 1 MiB. */
const MOST_ENTRIES = { ofNamespace: 100, all: 500 };
const MOST_AVOIDED = { share: 0.1, nodes: 100 };

/** One that is missing or damaged is empty. */
export function readRecord(text: string | undefined, now: number): NodeRecord {
  const stored = parseJson(text);
  const { entries, forgotten, nodes } = v.is(RECORD, stored) ? stored : { entries: [], forgotten: [], nodes: 0 };
  const lasts = ({ at }: { at: number }): boolean => now - at < EVIDENCE_LASTS_MS;
  return { entries: entries.filter(lasts), forgotten: forgotten.filter(lasts), nodes };
}

/** Takes in what a run's ledger holds now. Whoever may edit the JobSet can write that, so it is the namespace's word. */
export function withEvidenceOf(
  record: NodeRecord,
  ref: JobSetRef,
  { badNodes = [], gaveWayAt = 0 }: Pick<Ledger, 'badNodes' | 'gaveWayAt'>,
  now: number,
): NodeRecord {
  const { namespace, name, uid } = ref;
  const held = badNodes.slice(-MOST_ENTRIES.ofNamespace).flatMap(({ node, failures, at, byHook: atOnce, why = '' }) => {
    const entry = { node, namespace, name, uid, failures, at, atOnce, why };
    const isForgotten = record.forgotten.some((each) => each.node === node && each.at >= at);
    const isSound =
      v.is(ENTRY, entry) && node.length <= 253 && at <= now + CORRECTION_MS && now - at < EVIDENCE_LASTS_MS;
    return isSound && !isForgotten ? { ...entry, why: clip(why, 200) } : [];
  });
  // A run also drops a node when its day is up, or when it needs the room. That clears no node.
  const stands = (each: NodeEntry): boolean =>
    each.uid !== uid ||
    (!held.some(({ node }) => node === each.node) && (now - each.at > CORRECTION_MS || gaveWayAt >= each.at));
  const all = [...record.entries.filter(stands), ...held].sort((a, b) => a.at - b.at);
  const own = all.filter((each) => each.namespace === namespace).slice(-MOST_ENTRIES.ofNamespace);
  return {
    ...record,
    entries: all.filter((each) => each.namespace !== namespace || own.includes(each)).slice(-MOST_ENTRIES.all),
  };
}

export function withoutNode(record: NodeRecord, node: string, now: number): NodeRecord {
  return {
    ...record,
    entries: record.entries.filter((each) => each.node !== node),
    forgotten: [...record.forgotten.filter((each) => each.node !== node), { node, at: now }],
  };
}

/** A tenth of the cluster, and at least one node unless that is half of it. */
export function mostAvoided({ nodes }: NodeRecord): number {
  return Math.min(MOST_AVOIDED.nodes, Math.max(Number(nodes > 2), Math.floor(nodes * MOST_AVOIDED.share)));
}

/**
 * The nodes that a run in that namespace keeps off, the best attested first. Its own namespace's word counts, and that
 * of others once two have spoken. With no namespace, those that every run keeps off.
 */
export function nodesToAvoid(record: NodeRecord, namespace: string | undefined, after: number): string[] {
  const judged = [...new Set(record.entries.map(({ node }) => node))].map((node) => {
    const all = record.entries.filter((each) => each.node === node);
    const namespaces = new Set(all.map((each) => each.namespace)).size;
    const heard = namespaces > 1 ? all : all.filter((each) => each.namespace === namespace);
    const failures = heard.reduce((sum, each) => sum + (each.atOnce ? after : each.failures), 0);
    return { node, namespaces, failures, at: all.at(-1)?.at ?? 0 };
  });
  return judged
    .filter(({ failures }) => failures >= after)
    .sort((a, b) => b.namespaces - a.namespaces || b.failures - a.failures || b.at - a.at)
    .slice(0, mostAvoided(record))
    .map(({ node }) => node);
}
