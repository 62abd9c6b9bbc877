import { proxyActivities } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import type { Delivery } from '../activities/messages.js';
import { isObject } from '../model/json.js';
import { HEARTBEAT_TIMEOUT } from './activities.js';
import { hasText, requireInput } from './input.js';

const { deliverMessage } = proxyActivities<Activities>({
  summary: 'post the message',
  scheduleToCloseTimeout: '24h',
  startToCloseTimeout: '30s',
  heartbeatTimeout: HEARTBEAT_TIMEOUT,
  retry: { initialInterval: '1s', backoffCoefficient: 1.5, maximumInterval: '30s' },
});

/** Delivers one message to one receiver, whatever becomes of the JobSet meanwhile. */
export async function jobSetMessage(delivery: Delivery): Promise<void> {
  const fits = (given: unknown): boolean => hasText(given, 'receiver', 'signature') && isObject(delivery.message);
  requireInput(delivery, fits, '{ "receiver", "message", "signature" }');
  await deliverMessage(delivery);
}
