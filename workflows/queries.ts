/**
 * Keeps a query from spoiling a history. To answer for a run that it has not cached, the SDK replays all events, also
 * those that no workflow task has taken yet. It would keep what the workflow made of them, with the clock of the task
 * before, and send that with the next task; no replay could then follow. Failing the query makes it drop the run.
 */
import { type WorkflowInterceptors, workflowInfo } from '@temporalio/workflow';
import { ASK_AGAIN } from './messages.js';

export function interceptors(): WorkflowInterceptors {
  let last = { historyLength: 0, historySize: -1 };
  let isAhead = false;
  return {
    internals: [
      {
        activate(input, next) {
          const jobs = input.activation.jobs ?? [];
          if (jobs.some(({ queryWorkflow }) => queryWorkflow)) {
            if (isAhead) throw new Error(ASK_AGAIN);
          } else if (jobs.some(({ resolveActivity }) => !resolveActivity?.isLocal)) {
            // Only the start of a workflow task tells the history's size.
            const { historyLength, historySize } = workflowInfo();
            isAhead = historyLength > last.historyLength && historySize > 0 && historySize === last.historySize;
            last = { historyLength, historySize };
          }
          next(input);
        },
      },
    ],
  };
}
