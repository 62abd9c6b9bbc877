/** Stores the ledger and the status on the JobSet object. */
import { hasCode, KubeError } from '../kube/errors.js';
import { same } from '../model/digest.js';
import type { JobSetView } from '../model/jobset-view.js';
import { encodeLedger, type Ledger } from '../model/ledger.js';
import { STATE_ANNOTATION } from '../model/names.js';
import { failedRequest, type Obstacle } from '../model/obstacles.js';
import { jobSets } from '../model/resources.js';
import type { JobSet, JobSetStatus } from '../model/types.js';
import type { Version } from '../model/versions.js';
import type { Task } from './context.js';
import { type Announcement, postEvent } from './events.js';
import { kindOf } from './failures.js';
import { type Basis, viewFor } from './lease.js';
import { getJobSet } from './read.js';

/** An Event, and what it means to the metrics. */
export type Milestone = Announcement & { restarted?: true; recoveredIn?: number };

export interface Recording extends Basis {
  /** The latest version that the workflow has seen. Nothing is written over any other. */
  version: Version;
  /** Each of these two is left out if it is stored already. */
  ledger?: Ledger;
  status?: JobSetStatus;
  milestones: Milestone[];
  /** The workflow goes on whether this is stored or not. So the write gets one short try, and all is announced. */
  regardless?: true;
}

export interface Recorded {
  jobSet: JobSetView | null;
  ledgerStored: boolean;
  statusStored: boolean;
  /** Why the status was not stored, where that is no reason to fail. */
  obstacle?: Obstacle;
}

/**
 * After a conflict this only looks at what is there, which may be the work of an earlier try. To write over it is
 * for the workflow to decide: an activity that has been overtaken cannot tell that it has.
 */
export async function record(task: Task, input: Recording): Promise<Recorded> {
  const { kube } = task;
  const call = input.regardless ? { ...task.call, timeoutMs: 2000, tries: 1 } : task.call;
  const { namespace, name, uid, ledger, status } = input;
  const encoded = ledger && encodeLedger(ledger, uid, input.revision + 1);
  let jobSet: JobSet | undefined;
  let written = false;
  let obstacle: Obstacle | undefined;
  try {
    const at = (): object => ({ resourceVersion: jobSet?.metadata.resourceVersion ?? String(input.version) });
    if (encoded) {
      const patch = { metadata: { ...at(), annotations: { [STATE_ANNOTATION]: encoded } } };
      jobSet = await kube.patch(jobSets, { namespace, name }, 'merge', patch, call);
    }
    if (status) {
      jobSet = await kube.patch(
        jobSets,
        { namespace, name, subresource: 'status' },
        'merge',
        { metadata: at(), status },
        call,
      );
    }
    written = true;
  } catch (error) {
    if (!hasCode(error, 404, 409)) {
      // The workflow has to learn of a ledger that was stored, or would take it for another's.
      if (!(error instanceof KubeError) || !(jobSet ?? input.regardless)) throw error;
      obstacle = failedRequest(await kindOf(task, error), error.explanation);
    }
  }
  if (input.regardless) await announce(task, input);
  if (!jobSet || !(written || obstacle)) jobSet = await getJobSet(task, input);
  if (!jobSet) return { jobSet: null, ledgerStored: false, statusStored: false };

  const ledgerStored = !encoded || jobSet.metadata.annotations?.[STATE_ANNOTATION] === encoded;
  const statusStored = written || !status || same(jobSet.status, status);
  if (ledgerStored && statusStored) {
    if (status?.terminalState) task.observer.finished(input, status.terminalState);
    if (!input.regardless) await announce(task, input);
  }
  return { jobSet: viewFor(task, input, jobSet), ledgerStored, statusStored, obstacle };
}

async function announce(task: Task, input: Recording): Promise<void> {
  for (const { restarted, recoveredIn } of input.milestones) {
    if (restarted) task.observer.restarted(input);
    if (recoveredIn !== undefined) task.observer.recovered(input, recoveredIn);
  }
  await Promise.all(input.milestones.map((milestone) => postEvent(task, input, milestone)));
}
