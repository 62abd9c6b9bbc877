/** What is known of one pod of an attempt that failed. Times are in milliseconds since the epoch. */
import * as v from 'valibot';
import type { Spec } from '../api/types.js';
import { filterFields } from '../json.js';
import { AMOUNT, FLAG, type Infer, TEXT } from '../schemas.js';

/** How a container can have ended, from the likeliest to have caused a failure to the least. */
export const ENDINGS = ['failed', 'crashedEarlier', 'replaced', 'stopped', 'sidecar'] as const;

export const WITNESS = v.object({
  pod: TEXT,
  /** Its Job's UID, role and index, and its own completion index. */
  job: TEXT,
  role: TEXT,
  jobIndex: v.number(),
  index: AMOUNT,
  fate: v.picklist([...ENDINGS, 'running', 'waiting']),
  ...v.entriesFromList(['node', 'container', 'podReason', 'podMessage', 'terminationMessage'], v.optional(TEXT)),
  exitCode: v.optional(v.number()),
  /** When it ended or, if it runs on, wrote its error. */
  at: v.optional(AMOUNT),
  /** When another party told it to stop. `evicted`: Kubernetes calls that a disruption, and not a plain deletion. */
  toldAt: v.optional(AMOUNT),
  evicted: FLAG,
  /** Its JobSet is unattended, so the other ranks are told to stop too. */
  stopsAll: FLAG,
  /** It then exited with 0, which its Job counts as a success. */
  cutShort: FLAG,
  /** It outlasted its grace period. */
  killed: FLAG,
  /** Since when its node has been NotReady, or known to be gone. */
  nodeLostAt: v.optional(AMOUNT),
  /** What its node warns of. */
  nodeWarning: v.optional(TEXT),
  /** The share of the attempt's pods that were on its node. */
  nodeShare: v.optional(AMOUNT),
  /**
   * What its log ends with: an error of its own; that it lost a peer, or timed out waiting for one; the same, beside a
   * process of this pod that said nothing; no error; or its node did not answer. Absent if it was not read.
   */
  log: v.optional(v.picklist(['own', 'lostPeer', 'timedOut', 'partlySilent', 'nothing', 'unanswered'])),
  error: v.optional(TEXT),
  lastLines: v.optional(v.array(TEXT)),
  /** Before a timeout: when it last wrote. */
  silentSince: v.optional(AMOUNT),
  /** From the agent's stacks: why this is the pod that holds up the others, and where its program is. */
  stuck: v.optional(TEXT),
  line: v.optional(TEXT),
});

export type Witness = Infer<typeof WITNESS>;

/** The pod's number within its role, counted through the role's Jobs. */
export function rankOf({ role, jobIndex, index }: Witness, { replicatedJobs }: Spec): number {
  const { completions = 1 } = replicatedJobs.find(({ name }) => name === role)?.template.spec ?? {};
  return jobIndex * completions + index;
}

/** `more` fills in what `known` lacks, and its other pods come last. Gives `known` itself if nothing is new. */
export function withWitnesses(known: readonly Witness[], more: readonly Witness[]): readonly Witness[] {
  return more.reduce((all, added) => {
    const position = all.findIndex(({ pod }) => pod === added.pod);
    const before = all[position];
    if (!before) return [...all, added];
    const lacking = filterFields(
      added,
      (value, key) => value !== undefined && before[key as keyof Witness] === undefined,
    );
    return Object.keys(lacking).length > 0 ? all.with(position, { ...before, ...lacking }) : all;
  }, known);
}
