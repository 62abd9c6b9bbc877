/** What a workflow is told of its JobSet object, by the watcher and by its activities. */
import { digest } from './digest.js';
import type { JobRef, JobView } from './job-view.js';
import type { Options, Problem, Spec } from './types.js';

export interface JobSetView {
  /** The `resourceVersion`. */
  version: number;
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
  deleting?: true;
  finished?: true;
  /** Another controller is in charge of it. */
  foreign?: true;
}

export interface News {
  uid: string;
  /** Null if the object is gone. */
  jobSet?: JobSetView | null;
  jobs?: JobView[];
  /** Jobs that a live read did not find. */
  vanished?: JobRef[];
  /** From a watcher that may have missed events: the `censusOf` all the Jobs that it knows. */
  census?: string;
  /** The headless Service is missing. */
  noService?: true;
}

/** Leaves out `suspend`, so that suspending and resuming need not send the templates. */
export function specDigest(spec: Spec): string {
  return digest({ ...spec, suspend: undefined });
}
