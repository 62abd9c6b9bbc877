/** Stores the ledger and the status on the JobSet object. */
import { ApplicationFailure, Context } from '@temporalio/activity';
import { hasCode, KubeError } from '../kube/errors.js';
import { withDefaults } from '../model/api/defaults.js';
import { holdsRefusedEdit } from '../model/api/edits.js';
import { STATE_ANNOTATION } from '../model/api/names.js';
import { jobSets } from '../model/api/resources.js';
import type { JobSet, JobSetRef } from '../model/api/types.js';
import { same } from '../model/digest.js';
import type { CheckpointChange } from '../model/handover/checkpoint.js';
import { encodeLedger, storedLedger } from '../model/state/annotation.js';
import type { RecordInput, RecordReply } from '../model/state/replies.js';
import { failedRequest } from '../model/state/retries.js';
import type { Obstacle } from '../model/state/steps.js';
import type { Task } from './context.js';
import { postEvent } from './events.js';
import { kindOf } from './failures.js';
import { viewFor } from './fence.js';
import { getJobSet } from './read.js';

/** By UID. It saves a read before each write. */
const vouched = new Map<string, string | undefined>();
const JOB_SETS_KEPT = 10_000;

type WithCheckpoint = { checkpoint?: CheckpointChange };

/** The history keeps no input of a local activity, so the checkpoint goes back in its result. */
export async function record(
  task: Task,
  { checkpoint, ...input }: RecordInput & WithCheckpoint,
): Promise<RecordReply & WithCheckpoint> {
  const { isLocal } = Context.current().info;
  return { ...(await write(task, input)), ...(isLocal && { checkpoint }) };
}

/**
 * After a conflict this only looks at what is there, which may be the work of an earlier try. To write over it is
 * for the workflow to decide: an activity that has been overtaken cannot tell that it has.
 */
async function write(task: Task, input: RecordInput): Promise<RecordReply> {
  const { kube } = task;
  const call = input.regardless ? { ...task.call, timeoutMs: 2000, tries: 1 } : task.call;
  const { namespace, name, uid, status } = input;
  let encoded = input.ledger && encodeLedger(input.ledger, uid, input.revision + 1);
  let jobSet: JobSet | undefined;
  let written = false;
  let obstacle: Obstacle | undefined;
  try {
    if (input.ledger && !task.openness.isOpen(namespace)) {
      const accepted = await vouchedFor({ ...task, call }, input, input.ledger.accepted);
      encoded = encodeLedger({ ...input.ledger, accepted }, uid, input.revision + 1);
    }
    const at = (): object => ({ resourceVersion: jobSet?.metadata.resourceVersion ?? String(input.version) });
    if (encoded) {
      const patch = { metadata: { ...at(), annotations: { [STATE_ANNOTATION]: encoded } } };
      jobSet = await kube.patch(jobSets, { namespace, name }, 'merge', patch, call);
    }
    if (status) {
      const patch = { metadata: at(), status: { startTime: null, ...status } };
      jobSet = await kube.patch(jobSets, { namespace, name, subresource: 'status' }, 'merge', patch, call);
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

/** In a closed namespace the digest says which spec may run, so it is always that of one that the object has had. */
async function vouchedFor(task: Task, ref: JobSetRef, accepted: string | undefined): Promise<string | undefined> {
  if (vouched.has(ref.uid) && vouched.get(ref.uid) === accepted) return accepted;
  const live = await getJobSet(task, ref);
  if (!live) return undefined;
  const digest = holdsRefusedEdit(withDefaults(live.spec, ref.name), accepted)
    ? storedLedger(live)?.accepted
    : accepted;
  if (digest !== undefined && digest !== accepted) {
    throw ApplicationFailure.create({
      type: 'Refused',
      message: 'cannot record the mend: the spec holds a refused edit; undo it',
    });
  }
  if (vouched.size >= JOB_SETS_KEPT) vouched.clear();
  vouched.set(ref.uid, digest);
  return digest;
}

async function announce(task: Task, input: RecordInput): Promise<void> {
  for (const { restarted, recoveredIn } of input.milestones) {
    if (restarted) task.observer.restarted(input);
    if (recoveredIn !== undefined) task.observer.recovered(input, recoveredIn);
  }
  await Promise.all(input.milestones.map((milestone) => postEvent(task, input, milestone)));
}
