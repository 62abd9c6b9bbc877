/** For use in workflow code of your own: `import { runJobSet } from 'temporal-jobset/workflow'`. */
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { ApplicationFailure, ChildWorkflowFailure, executeChild, sleep, uuid4 } from '@temporalio/workflow';
import { DEFAULT_TASK_QUEUE, JOB_SET_WORKFLOW } from '../model/api/names.js';
import type { JobSetReport, RecoveryHookAnswer, RecoveryHookInput } from '../model/api/report.js';
import type { JobSetInput, JobSetManifest, JobSetName } from '../model/api/types.js';
import {
  END_WORKFLOW,
  type EndWorkflow,
  generatedName,
  jobSetOptions,
  type JobSetWorkflow,
  REFUSED,
} from './messages.js';

export type { JobSetInput, JobSetManifest, JobSetReport, RecoveryHookAnswer, RecoveryHookInput };

export interface RunJobSetOptions {
  /** For a manifest that names none. Defaults to `default`. */
  namespace?: string;
  /** That of the JobSet workers. Defaults to `jobset`. */
  taskQueue?: string;
  /**
   * If a JobSet has the name already. `fail`, the default, throws. `attach` gives that one's result, whatever its spec,
   * and never stops it. `replace` deletes it, waits until its pods are gone, and runs the manifest.
   */
  ifExists?: 'fail' | 'attach' | 'replace';
}

const IF_EXISTS = ['fail', 'attach', 'replace'];
const NAME_TRIES = 8;

/**
 * Runs a JobSet as a child workflow and returns its final report. Cancelling the caller, or its end, stops the JobSet.
 *
 * Throws an `ApplicationFailure` of type `JobSetFailed` or `JobSetDeleted`, whose one detail is the final report,
 * or of type `JobSetRefused`.
 */
export async function runJobSet(manifest: JobSetInput, options: RunJobSetOptions = {}): Promise<JobSetReport> {
  const { taskQueue = DEFAULT_TASK_QUEUE, ifExists = 'fail' } = options;
  const { generateName, namespace = options.namespace ?? 'default' } = manifest.metadata;
  const name = manifest.metadata.name || (generateName && generatedName(generateName));
  if (!name) throw refusal('metadata.name', 'is required, or generateName: it makes the id of the child workflow');
  if (!IF_EXISTS.includes(ifExists)) throw refusal('ifExists', `must be one of ${IF_EXISTS.join(', ')}`);

  const named = { ...manifest, metadata: { ...manifest.metadata, name, namespace } } as Named;
  const report = await run(named, taskQueue, ifExists).catch((error: unknown) => {
    throw error instanceof ChildWorkflowFailure && error.cause instanceof ApplicationFailure ? error.cause : error;
  });
  if (report.state === 'Deleted')
    throw ApplicationFailure.nonRetryable(`the JobSet ${name} was deleted`, 'JobSetDeleted', report);
  return report;
}

type Named = JobSetManifest & { metadata: JobSetName };

async function run(manifest: Named, taskQueue: string, ifExists: RunJobSetOptions['ifExists']): Promise<JobSetReport> {
  const { namespace, name } = manifest.metadata;
  for (let tries = 1; ; tries++) {
    const existing =
      ifExists !== 'fail' &&
      (await executeChild<EndWorkflow>(END_WORKFLOW, {
        taskQueue,
        workflowId: `${taskQueue}/end-${uuid4()}`,
        args: [{ namespace, name, delete: ifExists === 'replace' }],
      }));
    if (existing) return existing;
    try {
      return await executeChild<JobSetWorkflow>(JOB_SET_WORKFLOW, {
        ...jobSetOptions(taskQueue, { namespace, name }),
        args: [{ manifest }],
        parentClosePolicy: 'REQUEST_CANCEL',
      });
    } catch (error) {
      // A workflow holds the name a moment before its JobSet exists, and a moment after it is gone.
      if (ifExists === 'fail' || !(error instanceof WorkflowExecutionAlreadyStartedError) || tries === NAME_TRIES)
        throw error;
      await sleep(250 * 2 ** tries);
    }
  }
}

function refusal(path: string, message: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(`${path} ${message}`, REFUSED, {
    kind: 'invalid',
    problems: [{ path, message }],
  });
}
