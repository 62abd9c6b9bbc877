/** One look at whether a JobSet has ended, for a workflow other than its own. */
import { ApplicationFailure, Context } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/common';
import { workflowId } from '../model/api/names.js';
import type { JobSetReport } from '../model/api/report.js';
import type { JobSetRef } from '../model/api/types.js';
import { finalReport } from '../temporal/history.js';
import { refuseTemporal } from './answer.js';
import type { Task } from './context.js';
import { getJobSet, reportOn } from './read.js';

const notYet = (message: string): Error => ApplicationFailure.create({ message, type: 'NotYet', category: 'BENIGN' });

/** Throws until it has. Gives null if nothing is left of it. */
export async function readEnd(task: Task, input: JobSetRef & { untilGone?: true }): Promise<JobSetReport | null> {
  // What this gives is not sealed.
  if (!task.openness.isOpen(input.namespace)) {
    const refusal = await refuseTemporal(task, input.namespace);
    if (refusal) throw ApplicationFailure.nonRetryable('the namespace is closed to Temporal', 'JobSetRefused', refusal);
  }
  const jobSet = await getJobSet(task, input);
  if (jobSet && (input.untilGone || !jobSet.status?.terminalState)) throw notYet('the JobSet has not ended');
  if (input.untilGone) return null;
  // Only its workflow has the attempts and the termination messages, and only that outlasts a TTL.
  const { client, info } = Context.current();
  const workflow = client.workflow.getHandle(workflowId(info.taskQueue, input.namespace, input.name));
  try {
    const { status, runId } = await workflow.describe();
    if (status.name === 'RUNNING') {
      if ((await workflow.query<JobSetReport>('status')).uid === input.uid) throw notYet('its workflow has not closed');
    } else {
      const report = await finalReport(client, { taskQueue: info.taskQueue, workflowId: workflow.workflowId, runId });
      if (report?.uid === input.uid && report.terminalState) return report;
    }
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
  return jobSet ? reportOn(task, jobSet) : null;
}
