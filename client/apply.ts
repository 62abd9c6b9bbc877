/** Creates a JobSet, or edits the one that has its name. */
import {
  ApplicationFailure,
  WithStartWorkflowOperation,
  WorkflowExecutionAlreadyStartedError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import { JOB_SET_WORKFLOW, workflowId } from '../model/api/names.js';
import { unlessMissing } from '../temporal/inspect.js';
import { jobSetOptions, type JobSetWorkflow, verdictUpdate } from '../workflows/messages.js';
import type { Abortable } from './abort.js';
import { JobSetConnectionError, JobSetError, titleOf } from './errors.js';
import type { NamedManifest } from './prepare.js';
import { request } from './request.js';
import { Outage, type Temporal } from './temporal.js';
import { outputOf, rootMessage } from './worker-request.js';

export type Verdict = 'created' | 'configured' | 'unchanged';

interface Applied {
  verdict: Verdict;
  uid?: string;
  runId?: string;
  warnings?: string[];
}

/** How long an older run of the same name may take to close. */
const NAME_WAIT_MS = 60_000;
const VERDICT_MS = 60_000;
/** Temporal's failure of an update whose run has closed meanwhile. */
const RUN_CLOSED = 'AcceptedUpdateCompletedWorkflow';

export async function apply(
  temporal: Temporal,
  manifest: NamedManifest,
  { dryRun, restart, signal }: Abortable & { dryRun?: boolean; restart?: boolean },
): Promise<Applied> {
  const restartedAt = restart ? new Date().toISOString() : undefined;
  const giveUpAt = performance.now() + NAME_WAIT_MS;
  let wasCutOff = false;
  for (let pause = 100; performance.now() < giveUpAt; pause = Math.min(pause * 2, 3000)) {
    const answer = await request(temporal, 'apply', { manifest, dryRun, restartedAt }, signal);
    if (answer.verdict === 'created') return { ...answer, runId: await takeUp(temporal, manifest, answer.uid, signal) };
    if (answer.verdict !== 'absent') return wasCutOff ? { ...answer, verdict: 'created' } : answer;
    const created = dryRun ? { verdict: 'created' as const } : await create(temporal, manifest, signal);
    if (created === 'cut off') wasCutOff = true;
    else if (created !== 'name taken') return { ...created, warnings: answer.warnings };
    await temporal.sleep(pause, signal);
  }
  const id = workflowId(temporal.taskQueue, manifest.metadata.namespace, manifest.metadata.name);
  throw new JobSetError(`${titleOf(manifest.metadata)} was not created: an earlier workflow ${id} is still running`);
}

/** The watcher would do it a moment later, but the caller may address the workflow at once. Gives the run's id. */
async function takeUp(
  temporal: Temporal,
  { metadata }: NamedManifest,
  uid: string,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const ref = { namespace: metadata.namespace, name: metadata.name, uid };
  const options = { ...jobSetOptions(temporal.taskQueue, ref), args: [{ takeUp: ref }] };
  const start = temporal.call(({ workflow }) => workflow.start(JOB_SET_WORKFLOW, options), { signal, tries: 1 });
  return start.then(
    ({ firstExecutionRunId }) => firstExecutionRunId,
    () => void signal?.throwIfAborted(),
  );
}

/**
 * `name taken`: by an older run that is closing, or by another's apply.
 * `cut off`: by an upgrade or a Terminate, before or after the run created the object.
 */
async function create(
  temporal: Temporal,
  manifest: NamedManifest,
  signal?: AbortSignal,
): Promise<Applied | 'name taken' | 'cut off'> {
  const send = temporal.call(
    async ({ workflow }) => {
      const start = new WithStartWorkflowOperation<JobSetWorkflow>(JOB_SET_WORKFLOW, {
        ...jobSetOptions(temporal.taskQueue, manifest.metadata),
        args: [{ manifest }],
        workflowIdConflictPolicy: 'FAIL',
      });
      // The update fails with the same error, and that one is handled.
      start.workflowHandle().catch(() => undefined);
      const update = await workflow.startUpdateWithStart(verdictUpdate, {
        startWorkflowOperation: start,
        waitForStage: 'ACCEPTED',
      });
      return { answer: await update.result(), runId: update.workflowRunId };
    },
    { signal, timeoutMs: VERDICT_MS },
  );
  try {
    const sent = await unlessMissing(send);
    return sent ? { verdict: 'created', uid: outputOf(sent.answer).uid, runId: sent.runId } : 'name taken';
  } catch (cause) {
    if (cause instanceof WorkflowExecutionAlreadyStartedError) return 'name taken';
    const title = titleOf(manifest.metadata);
    if (cause instanceof WorkflowUpdateFailedError) {
      if (cause.cause instanceof ApplicationFailure && cause.cause.type === RUN_CLOSED) return 'cut off';
      throw new JobSetError(`the workflow of ${title} ended with no verdict: ${rootMessage(cause)}`, { cause });
    }
    if (!(cause instanceof Outage)) throw cause;
    throw new JobSetConnectionError(`${cause.message}; ${title} may yet be created, and applying again is safe`, {
      cause,
    });
  }
}
