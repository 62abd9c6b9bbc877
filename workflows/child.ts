/** For use in workflow code of your own: `import { runJobSet } from 'temporal-jobset/workflow'`. */
import { ApplicationFailure, ChildWorkflowFailure, executeChild } from '@temporalio/workflow';
import { DEFAULT_TASK_QUEUE } from '../model/api/names.js';
import type { JobSetReport, RecoveryHookAnswer, RecoveryHookInput } from '../model/api/report.js';
import type { JobSetManifest } from '../model/api/types.js';
import { JOB_SET_WORKFLOW, jobSetOptions, type JobSetWorkflow, REFUSED } from './messages.js';

export type { JobSetManifest, JobSetReport, RecoveryHookAnswer, RecoveryHookInput };

export interface RunJobSetOptions {
  /** For a manifest that names none. Defaults to `default`. */
  namespace?: string;
  /** That of the JobSet workers. Defaults to `jobset`. */
  taskQueue?: string;
}

/**
 * Runs a JobSet as a child workflow and returns its final report. Cancelling the caller, or its end, stops the JobSet.
 *
 * Throws an `ApplicationFailure` of type `JobSetFailed` or `JobSetDeleted`, whose one detail is the final report,
 * or of type `JobSetRefused`.
 */
export async function runJobSet(manifest: JobSetManifest, options: RunJobSetOptions = {}): Promise<JobSetReport> {
  const { taskQueue = DEFAULT_TASK_QUEUE } = options;
  const { name, namespace = options.namespace ?? 'default' } = manifest.metadata;
  if (!name) {
    const problems = [{ path: 'metadata.name', message: 'is required: it makes the id of the child workflow' }];
    throw ApplicationFailure.nonRetryable('the JobSet needs a metadata.name', REFUSED, { kind: 'invalid', problems });
  }
  const report = await executeChild<JobSetWorkflow>(JOB_SET_WORKFLOW, {
    ...jobSetOptions(taskQueue, { namespace, name }),
    args: [{ manifest: { ...manifest, metadata: { ...manifest.metadata, namespace } } }],
    parentClosePolicy: 'REQUEST_CANCEL',
  }).catch((error: unknown) => {
    throw error instanceof ChildWorkflowFailure && error.cause instanceof ApplicationFailure ? error.cause : error;
  });
  if (report.state === 'Deleted')
    throw ApplicationFailure.nonRetryable(`the JobSet ${name} was deleted`, 'JobSetDeleted', report);
  return report;
}
