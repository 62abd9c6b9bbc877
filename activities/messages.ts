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
export type Delivery = Readonly<{ receiver: string; message: Message; expiresAt: number; signature: string }>;

const TIMEOUT_MS = 10_000;
/** Longer than it is tried for. */
const VALID_MS = 48 * 3_600_000;

function signatureOf(
  { keys }: Task,
  id: string,
  { receiver, message, expiresAt }: Omit<Delivery, 'signature'>,
): string {
  return createHmac('sha256', keys.own)
    .update(JSON.stringify(['message', id, receiver, message, expiresAt]))
    .digest('hex');
}

/** The id begins with that of the JobSet's workflow, so that the message is sealed as its other payloads are. */
export async function sendMessage(
  task: Task,
  { namespace, name, receivers, message }: JobSetName & { receivers: string[]; message: Message },
): Promise<void> {
  const { taskQueue } = task.settings;
  const start = async (receiver: string): Promise<void> => {
    const id = `${workflowId(taskQueue, namespace, name)}/message-${message.id}-${receiver}`;
    const unsigned = { receiver, message, expiresAt: Date.now() + VALID_MS };
    try {
      await Context.current().client.workflow.start(MESSAGE_WORKFLOW, {
        taskQueue,
        workflowId: id,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        args: [{ ...unsigned, signature: signatureOf(task, id, unsigned) } satisfies Delivery],
      });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  };
  await Promise.all(receivers.map(start));
}

/** A failure names the receiver, and nothing of its URL or its answer. */
export async function deliverMessage(task: Task, delivery: Delivery): Promise<void> {
  const { receiver, message, expiresAt, signature } = delivery;
  const id = Context.current().info.workflowExecution?.workflowId ?? '';
  if (signature !== signatureOf(task, id, delivery) || expiresAt < Date.now())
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
