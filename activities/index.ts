/** What a workflow can do to the cluster. Each activity is safe to repeat, and safe beside a stale run of itself. */
import { ApplicationFailure, Context } from '@temporalio/activity';
import { KubeError } from '../kube/errors.js';
import { namespaceOfWorkflow, workflowId } from '../model/api/names.js';
import type { JobSetName } from '../model/api/types.js';
import type { CheckpointChange } from '../model/handover/checkpoint.js';
import { admit } from './admit.js';
import { answer } from './answer.js';
import { wasOurs } from './callers.js';
import type { Cluster, Task } from './context.js';
import { createJobs } from './create-jobs.js';
import { deleteJobs } from './delete-jobs.js';
import { checkSymptom } from './detectors/index.js';
import { readEnd } from './end.js';
import { expire } from './expire.js';
import { kindOf } from './failures.js';
import { awaitHook, readHandover, requestCancel } from './handover.js';
import { withHeartbeat } from './heartbeat.js';
import { deliverMessage, sendMessage } from './messages.js';
import { checkOldPods, confirmBarrier } from './old-pods.js';
import { checkNodes, findCause } from './diagnose.js';
import { refuseNamespace } from './permission.js';
import { Priorities } from './priorities.js';
import { readJobs, readJobSet } from './read.js';
import { record } from './record.js';
import { releaseJobs } from './release.js';
import { obeySignal } from './suspend.js';
import { updateJobs } from './update-jobs.js';

type Implementation<Input, Output> = (task: Task, input: Input) => Promise<Output>;

/** For activities that have no way to give a refusal as their answer. */
function confined<Input extends JobSetName, Output>(
  work: Implementation<Input, Output>,
): Implementation<Input, Output> {
  return (task, input) => {
    if (refuseNamespace(task, input.namespace)) {
      throw ApplicationFailure.nonRetryable(`this worker does not serve the namespace ${input.namespace}`, 'NotServed');
    }
    return work(task, input);
  };
}

/** A result is sealed by the id of the workflow that asked for it, so that must be the JobSet's own. */
function forItsWorkflow<Input extends JobSetName, Output>(
  work: Implementation<Input, Output>,
): Implementation<Input, Output> {
  return confined((task, input) => {
    if (callerId() !== workflowId(task.settings.taskQueue, input.namespace, input.name)) {
      throw ApplicationFailure.nonRetryable("only a JobSet's own workflow may act on it", 'NotServed');
    }
    return work(task, input);
  });
}

const callerId = (): string => Context.current().info.workflowExecution?.workflowId ?? '';

const implementations = {
  admit,
  answer,
  wasOurs,
  readHandover,
  awaitHook,
  requestCancel,
  /** Its result is in the history if it runs locally, and its input if not. */
  checkpoint: (_: Task, input: { checkpoint: CheckpointChange }) => Promise.resolve(input),
  readJobSet: forItsWorkflow(readJobSet),
  readJobs: forItsWorkflow(readJobs),
  readEnd: confined(readEnd),
  createJobs: forItsWorkflow(createJobs),
  updateJobs: forItsWorkflow(updateJobs),
  deleteJobs: forItsWorkflow(deleteJobs),
  releaseJobs: forItsWorkflow(releaseJobs),
  checkOldPods: forItsWorkflow(checkOldPods),
  confirmBarrier: forItsWorkflow(confirmBarrier),
  findCause: forItsWorkflow(findCause),
  checkNodes: forItsWorkflow(checkNodes),
  checkSymptom: forItsWorkflow(checkSymptom),
  record: forItsWorkflow(record),
  obeySignal: forItsWorkflow(obeySignal),
  expire: confined(expire),
  sendMessage: forItsWorkflow(sendMessage),
  deliverMessage,
};

type Bound<Work> = Work extends Implementation<infer Input, infer Output> ? (input: Input) => Promise<Output> : never;

export type Activities = { [Name in keyof typeof implementations]: Bound<(typeof implementations)[Name]> };

export function createActivities(cluster: Cluster): Activities {
  const priorities = new Priorities();
  const entries = Object.entries(implementations).map(([name, work]: [string, Implementation<never, unknown>]) => [
    name,
    (input: never) =>
      withHeartbeat(async (call) => {
        const task = { ...cluster, call, priorities };
        const id = callerId();
        try {
          return await work(task, input);
        } catch (error) {
          if (!(error instanceof KubeError)) throw error;
          // For the workflow, which names the cause and decides how to go on. The API server may quote an object, and
          // only the details are sealed or encrypted.
          const { explanation, request = 'ask the API server', code } = error;
          const { namespace = '' } = input as Partial<JobSetName>;
          const isPublic = !cluster.settings.encrypted && (!namespace || cluster.openness.isOpen(namespace));
          const message = isPublic || code === 0 ? explanation : `cannot ${request}: it answered ${code}`;
          const details = namespaceOfWorkflow(cluster.settings.taskQueue, id) ? [{ explanation }] : [];
          throw ApplicationFailure.create({ type: await kindOf(task, error), message, details });
        }
      }),
  ]);
  return Object.fromEntries(entries) as Activities;
}
