/** What a workflow is told of its JobSet object, by the watcher and by its activities. */
import type { Command } from '../api/commands.js';
import type { KilledPod } from '../api/report.js';
import type { HookTarget, Options, Problem, Spec } from '../api/types.js';
import { isOlder, type Version } from '../api/versions.js';
import { digest } from '../digest.js';
import type { Immutable } from '../json.js';
import type { Health } from '../pods/health.js';
import type { InPlaceNews } from '../pods/in-place.js';
import type { PodsNews } from '../pods/waits.js';
import type { JobRef, JobView } from './job-view.js';

export type JobSetView = Immutable<{
  /** The `resourceVersion`. */
  version: Version;
  generation: number;
  suspend: boolean;
  specDigest: string;
  /** Left out where the workflow is known to have it. */
  spec?: Spec;
  /** That of the ledger on the object; 0 if there is none. */
  revision: number;
  statusDigest: string;
  /** With the worker's defaults filled in. */
  options: Options;
  optionProblems?: Problem[];
  /** What the worker makes of the option `recovery-hook`. */
  hook?: HookTarget;
  /** A digest of the annotation `restarted-at`. */
  restartedAt?: string;
  deleting?: true;
  finished?: true;
  /** Another controller is in charge of it. */
  foreign?: true;
  /** Kueue decides when it runs. */
  underKueue?: true;
  /** Kueue also picks the host of each pod. */
  pinned?: true;
  /** Absent in format 1, where a JobSet with no failure policy had no barrier. */
  blocksByDefault?: true;
  /** MultiKueue made it from a JobSet in another cluster. */
  copy?: true;
  /** What was asked for on the object. */
  command?: Command;
  /** Its namespace is closed to Temporal. */
  closed?: true;
  /** The workers have a codec, and take nothing that has not passed through it. */
  encrypted?: true;
  /** Those of the worker that read it. */
  settings?: WorkflowSettings;
}>;

export type WorkflowSettings = Immutable<{
  /** True only in histories of format 1, whose workers had a switch that closed every namespace. */
  kubernetesOnly: boolean;
  maxHistoryEvents: number;
}>;

export type News = Immutable<{
  uid: string;
  /** Null if the object is gone. */
  jobSet?: JobSetView | null;
  jobs?: JobView[];
  /** Jobs that a live read did not find. */
  vanished?: JobRef[];
  /** From a watcher that may have missed events: the `censusOf` all the Jobs that it knows. */
  census?: string;
  /** With a census: how far the watcher has followed the Jobs. */
  censusVersion?: Version;
  /** Why the watcher hears of no changes. The next census without it says that it does again. */
  watchFailure?: string;
  /** The headless Service is missing. */
  noService?: true;
  /** Null once there is nothing to say of the pods. */
  pods?: PodsNews | null;
  killed?: KilledPod[];
  /** Null once all is well again. */
  health?: Health | null;
  inPlace?: InPlaceNews | null;
}>;

/** Leaves out `suspend`, so that suspending and resuming need not send the templates. */
export function specDigest(spec: Spec): string {
  return digest({ ...spec, suspend: undefined });
}

/** Whether `after`, which is known to be the later sight of a JobSet, belies `before`: etcd was restored. */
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
