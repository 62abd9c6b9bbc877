/** What a workflow is told of its JobSet object, by the watcher and by its activities. */
import * as v from 'valibot';
import { COMMAND } from '../api/commands.js';
import { OPTION_VALUES } from '../api/options.js';
import type { Spec } from '../api/types.js';
import { isOlder } from '../api/versions.js';
import { digest } from '../digest.js';
import { AMOUNT, FLAG, type Infer, TEXT, VERSION } from '../schemas.js';

const NAME = v.pipe(TEXT, v.nonEmpty());

export const JOB_SET_VIEW = v.object({
  /** The `resourceVersion`. */
  version: VERSION,
  generation: AMOUNT,
  suspend: v.boolean(),
  specDigest: TEXT,
  /** Only an activity gives it, and only where the workflow may lack it. */
  spec: v.optional(v.custom<Spec>(() => false)),
  /** That of the ledger on the object; 0 if there is none. */
  revision: AMOUNT,
  statusDigest: TEXT,
  /** Those in force, with the worker's defaults filled in. */
  options: OPTION_VALUES,
  optionProblems: v.optional(v.array(v.object({ path: TEXT, message: TEXT }))),
  /** What the worker makes of the option `recovery-hook`. */
  hook: v.optional(v.object({ name: TEXT, taskQueue: NAME, workflowType: NAME })),
  /** `notify` is the JobSet's own, and no default. */
  asksToNotify: FLAG,
  /** A digest of the annotation `restarted-at`. */
  restartedAt: v.optional(TEXT),
  /** As many as fit in a summary. */
  labels: v.optional(v.record(TEXT, TEXT)),
  deleting: FLAG,
  finished: FLAG,
  /** Another controller is in charge of it. */
  foreign: FLAG,
  /** Kueue decides when it runs. */
  underKueue: FLAG,
  /** Kueue also picks the host of each pod. */
  pinned: FLAG,
  /** MultiKueue made it from a JobSet in another cluster. */
  copy: FLAG,
  /** What was asked for on the object. */
  command: v.optional(COMMAND),
  /** Its namespace is closed to Temporal. */
  closed: FLAG,
  /** The workers have a codec, and take nothing that has not passed through it. */
  encrypted: FLAG,
  /** The setting of the worker that read it. */
  maxHistoryEvents: v.optional(AMOUNT),
});

export type JobSetView = Infer<typeof JOB_SET_VIEW>;

/** Leaves out `suspend`, so that suspending and resuming need not send the templates. */
export function specDigest(spec: Spec): string {
  return digest({ ...spec, suspend: undefined });
}

/** Whether the JobSet was further on in `before` than in `after`, which was read later. Then etcd was restored. */
export function jobSetWentBack(before: JobSetView, after: JobSetView): boolean {
  if (isOlder(after.version, before.version) || after.generation < before.generation) return true;
  if (after.generation === before.generation && after.suspend !== before.suspend) return true;
  // Whoever writes an old copy of the object puts back an old ledger, but not an old status.
  return after.revision > 0 && after.revision < before.revision && after.statusDigest !== before.statusDigest;
}

/** A spec also changes without an edit when the CRD gains a default. */
export function changedUnedited(before: JobSetView, after: JobSetView): boolean {
  return after.generation === before.generation && after.specDigest !== before.specDigest;
}
