/** What a client can ask of the cluster, by itself or through a worker, and the answers. */
import type { Command } from './commands.js';
import type { Options } from './options.js';
import type { JobSetReport } from './report.js';
import type { HookTarget, JobSet, JobSetManifest, JobSetName, Problem } from './types.js';

export type Cascade = 'background' | 'foreground' | 'orphan';

export interface Selection {
  /** Absent for every namespace that the worker serves. */
  namespace?: string;
  name?: string;
  labelSelector?: string;
}

/** With a `uid`, another JobSet of that name counts as not found. */
export type Target = JobSetName & { uid?: string };

export interface JobSetChange {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  jobSet: JobSet;
}

/** What the workers of a task queue are set to do. */
export interface Installation {
  taskQueue: string;
  /** Absent for all of them. */
  namespaces?: string[];
  defaultController: boolean;
  defaults: Options;
  hooks: HookTarget[];
  /** The names alone. Absent from workers of earlier releases. */
  receivers?: string[];
}

export interface ClaimFate {
  name: string;
  kept: boolean;
}

export interface Requests {
  /** `uid` is the namespace's in the workers' cluster: empty if that lacks it, and absent if they cannot tell. */
  installation: {
    input: { namespace: string; name?: undefined };
    output: { settings: Installation; crdIsOurs: boolean; uid?: string; closed?: Refusal };
  };
  /** Edits the JobSet if it exists. If not, a worker only checks that it could be created: its workflow does that. */
  apply: {
    input: { manifest: JobSetManifest; dryRun?: boolean; restartedAt?: string };
    output: ({ verdict: 'absent' } | { verdict: 'created' | 'configured' | 'unchanged'; uid: string }) & {
      warnings?: string[];
    };
  };
  /** `report` is what the object alone tells: no attempts, and no Job states but the finished ones.
   * `locked` is why the JobSet cannot be changed through Temporal, if it cannot. */
  get: { input: Target; output: { jobSet: JobSet; report: JobSetReport; locked?: Refusal; encrypted?: boolean } };
  /** One page. `next` asks for the one after it; the last page has the `cursor` that `watch` starts from. */
  list: { input: Selection & { next?: string }; output: { items: JobSet[]; next?: string; cursor?: string } };
  /** Returns at the first changes, or with none after a while. `expired` means: list again. */
  watch: { input: Selection & { cursor: string }; output: { changes: JobSetChange[]; cursor: string; expired?: true } };
  suspend: { input: Target & { suspend: boolean }; output: { uid: string } };
  command: { input: Target & Command; output: { uid: string } };
  delete: { input: Target & { cascade: Cascade }; output: { uid: string; claims?: ClaimFate[] } };
}

export type RequestKind = keyof Requests;

export type Request<Kind extends RequestKind = RequestKind> = {
  [K in Kind]: { kind: K; input: Requests[K]['input'] };
}[Kind];

/** Why a request, or the creation of a JobSet, was turned down. */
export type Refusal =
  | { kind: 'invalid'; problems: Problem[] }
  | { kind: 'notFound'; message: string }
  /** Well-formed, but not for this worker to do: another's JobSet, a namespace it does not serve, Kueue's resume. */
  | { kind: 'notAllowed'; message: string }
  /** The worker could not get the cluster to do it. */
  | { kind: 'cluster'; message: string };

export type Answer<Output> = { output: Output; refusal?: undefined } | { refusal: Refusal };

export const notAllowed = (message: string): Refusal => ({ kind: 'notAllowed', message });
