/** What passes between a JobSet's workflow and its activities. During a rollout they cross between releases, so no field may be renamed. */
import type { JobSetRef, JobSetStatus, Problem, Spec } from '../api/types.js';
import type { Version } from '../api/versions.js';
import { type StoredLedger, storeLedger } from './annotation.js';
import type { JobView } from './job-view.js';
import type { JobSetView } from './jobset-view.js';
import type { News } from './news.js';
import type { Milestone, State } from './state.js';
import type { Obstacle } from './steps.js';

/** The state of the object on which the workflow based a step. */
export interface Preconditions extends JobSetRef {
  version?: Version;
  generation: number;
  revision: number;
  specDigest: string;
  /** Only where the object's own spec holds an edit that was refused. Otherwise templates stay out of history. */
  spec?: Spec;
  /** Only where the cluster refuses to store it. */
  ledger?: StoredLedger;
}

export function preconditionsOf({ ref, observed, desired, decided, recorded }: State): Preconditions {
  const { generation, specDigest, spec, refusedEdit } = desired;
  const unstored = {
    ...(refusedEdit.length > 0 && { spec }),
    ...(recorded.unrecorded && { ledger: storeLedger(decided.ledger) }),
  };
  return { ...ref, version: observed.view.version, generation, revision: recorded.revision, specDigest, ...unstored };
}

export type Reply = Omit<News, 'uid'> & { obstacles?: readonly Obstacle[] };

/** All that a workflow needs of the object to take it up. */
export interface Found {
  ref: JobSetRef;
  view: JobSetView & { spec: Spec };
  ledger: StoredLedger;
  status: JobSetStatus;
  /** No controller has written to it yet. */
  untouched: boolean;
}

export interface Admission extends Found {
  /** Why the JobSet, which came through Kubernetes, cannot run. */
  problems: Problem[];
}

export interface JobPage {
  jobs: JobView[];
  /** The version at which the listing is complete. */
  version: Version;
  next?: string;
}

export interface RecordInput extends Preconditions {
  /** The latest version that the workflow has seen. Nothing is written over any other. */
  version: Version;
  /** Each of these two is left out if it is stored already. */
  ledger?: StoredLedger;
  status?: JobSetStatus;
  milestones: readonly Milestone[];
  /** The workflow goes on whether this is stored or not. So the write gets one short try, and all is announced. */
  regardless?: true;
}

export interface RecordReply {
  jobSet: JobSetView | null;
  ledgerStored: boolean;
  statusStored: boolean;
  /** Why the status was not stored, where that is no reason to fail. */
  obstacle?: Obstacle;
}
