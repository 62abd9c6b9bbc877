/** Hands a message to a workflow of its own, and posts it from there. */
import { createHmac } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { MESSAGE_WORKFLOW, workflowId } from '../model/api/names.js';
import type { JobSetName } from '../model/api/types.js';
import type { Message } from '../model/messages/compose.js';
import type { Task } from './context.js';

/** Anyone who can reach Temporal may start that workflow, so `signature` shows that a JobSet's own did. */
export type Delivery = Readonly<{ receiver: string; message: Message; signature: string }>;

const TIMEOUT_MS = 10_000;

function signatureOf({ keys }: Task, receiver: string, message: Message): string {
  return createHmac('sha256', keys.own)
    .update(`message\0${receiver}\0${JSON.stringify(message)}`)
    .digest('hex');
}

/** The id begins with that of the JobSet's workflow, so that the message is sealed as its other payloads are. */
export async function sendMessage(
  task: Task,
  { namespace, name, receivers, message }: JobSetName & { receivers: string[]; message: Message },
): Promise<void> {
  const { taskQueue } = task.settings;
  const start = async (receiver: string): Promise<void> => {
    try {
      await Context.current().client.workflow.start(MESSAGE_WORKFLOW, {
        taskQueue,
        workflowId: `${workflowId(taskQueue, namespace, name)}/message-${message.id}-${receiver}`,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        args: [{ receiver, message, signature: signatureOf(task, receiver, message) } satisfies Delivery],
      });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  };
  await Promise.all(receivers.map(start));
}

/** A failure names the receiver, and nothing of its URL or its answer. */
export async function deliverMessage(task: Task, { receiver, message, signature }: Delivery): Promise<void> {
  if (signature !== signatureOf(task, receiver, message))
    throw ApplicationFailure.nonRetryable("the message is not from a JobSet's workflow", 'NotSigned');
  const fail = (what: string): never => {
    task.observer.undelivered(receiver);
    throw ApplicationFailure.retryable(`the receiver ${receiver} ${what}`, 'NotDelivered');
  };
  const url = task.urls.get(receiver) ?? fail('is not known to this worker');
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'idempotency-key': message.id },
    body: JSON.stringify(message),
    redirect: 'manual',
    signal: AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), Context.current().cancellationSignal]),
  }).catch(({ name, cause }: Error) =>
    fail(`cannot be reached (${(cause as NodeJS.ErrnoException | undefined)?.code ?? name})`),
  );
  await response.body?.cancel();
  if (!response.ok) fail(`answered ${response.status}`);
}
