/**
 * Keeps a query from spoiling a history. To answer for a run that it has not cached, the SDK replays all events, also
 * those whose workflow task has not completed. It would keep what the workflow made of them and send that with a later
 * task, which a replay gives another time and more events. Failing the query makes the SDK drop the run.
 */
import type { WorkflowInterceptors } from '@temporalio/workflow';
import { ASK_AGAIN } from './messages.js';

export function interceptors(): WorkflowInterceptors {
  /** The history's length when the workflow last took events, if that was in a replay. */
  let replayedTo: number | undefined;
  return {
    internals: [
      {
        activate(input, next) {
          const { jobs, isReplaying, historyLength } = input.activation;
          const isQuery = jobs?.some(({ queryWorkflow }) => queryWorkflow);
          // Had their task completed, the history would go further.
          if (isQuery && historyLength === replayedTo) throw new Error(ASK_AGAIN);
          if (!isQuery) replayedTo = (isReplaying && historyLength) || undefined;
          next(input);
        },
      },
    ],
  };
}
