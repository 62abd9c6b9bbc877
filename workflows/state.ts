/** All that a JobSet's workflow remembers. It is plain JSON, and crosses a continue-as-new whole. */
import type { Admission } from '../activities/admit.js';
import type { Found } from '../activities/read.js';
import type { Milestone } from '../activities/record.js';
import type { JobRef } from '../model/job-view.js';
import type { JobSetView, WorkflowSettings } from '../model/jobset-view.js';
import type { Ledger } from '../model/ledger.js';
import type { Hold } from '../model/obstacles.js';
import type { JobGroup } from '../model/packing.js';
import type { Attempt } from '../model/report.js';
import type { JobSetRef, JobSetStatus, Options, Problem, Spec } from '../model/types.js';

/** What has been decided, and how much of it is on the object. */
export interface Books {
  ledger: Ledger;
  /** That of the ledger as we last stored it. */
  revision: number;
  /** What the ledger holds that is not stored yet. Nothing is done on the strength of an unstored decision. */
  unstored?: 'counts' | 'decision';
  /** The status as we last stored it, and the digest of what the API server made of it. */
  status: JobSetStatus;
  statusDigest: string;
  /** To be announced along with the next status. */
  milestones: Milestone[];
  /** The Job whose failure is yet to be explained. */
  culprit?: JobRef;
  /** The cluster refuses our writes, so decisions go ahead unstored. `status` is the one that it should show. */
  unrecorded?: { status: JobSetStatus; why: string };
}

export interface State extends Books, WorkflowSettings {
  ref: JobSetRef;
  /** The object as last seen. */
  view: JobSetView;
  gone?: true;
  /** News may have been missed, so the cluster must be read. */
  stale?: boolean;
  /** Why no news comes. */
  watchFailure?: string;

  /** The spec that is acted on: that of `generation`, without the changes in `refusedEdit`. */
  spec: Spec;
  specDigest: string;
  generation: number;
  refusedEdit: Problem[];
  options: Options;

  /** Requests by signal that are yet to be carried out. `restart` is the attempt to be left. */
  wishes: { suspend?: boolean; restart?: number; stop?: true };
  /** The Service and the claims exist. */
  prepared?: boolean;
  holds: Hold[];
  /** How often another party has suspended our Jobs of late, and when we may resume them next. */
  contested?: { times: number; until: number };
  attempts: Attempt[];
  knownSince: number;
}

export type Carried = State & { jobs: JobGroup[] };

export function booksOf({ ledger, view, status }: Found): Books {
  // The ledger is stored before the status, so its last decision may be only half recorded.
  const halfRecorded = ledger.restarts !== status.restarts || ledger.end?.state !== status.terminalState;
  return {
    ledger,
    revision: view.revision,
    unstored: halfRecorded ? 'decision' : undefined,
    status,
    statusDigest: view.statusDigest,
    milestones: [],
    culprit: undefined,
    unrecorded: undefined,
  };
}

export function firstState(admission: Admission): State {
  const { ref, untouched, kubernetesOnly, maxHistoryEvents } = admission;
  const { spec, ...view } = admission.view;
  return {
    ...booksOf(admission),
    ref,
    view,
    // Listing Jobs is costly, and an untouched JobSet has none but those that creating them will come upon.
    stale: !untouched,
    spec,
    specDigest: view.specDigest,
    generation: view.generation,
    refusedEdit: [],
    options: view.options,
    wishes: {},
    holds: [],
    attempts: [],
    knownSince: Date.now(),
    kubernetesOnly,
    maxHistoryEvents,
  };
}
