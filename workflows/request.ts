import { ActivityFailure, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import type { AnyAnswer } from '../activities/requests.js';
import type { Request } from '../model/api/requests.js';
import { isObject } from '../model/json.js';
import { clip } from '../model/text.js';
import { HEARTBEAT_TIMEOUT } from './activities.js';
import { hasText, requireInput } from './input.js';

/** Answers one request of a client. Someone is waiting, so unlike a JobSet's workflow it gives up soon. */
export async function jobSetRequest(request: Request): Promise<AnyAnswer> {
  requireInput(request, (given) => hasText(given, 'kind') && isObject(request.input), '{ "kind", "input" }');
  const options = { summary: clip(request.kind, 20), retry: { initialInterval: '500ms', maximumAttempts: 3 } } as const;
  const { answer } =
    request.kind === 'watch'
      ? proxyActivities<Activities>({ ...options, scheduleToCloseTimeout: '30s', heartbeatTimeout: HEARTBEAT_TIMEOUT })
      : proxyLocalActivities<Activities>({ ...options, scheduleToCloseTimeout: '15s' });
  try {
    return await answer(request);
  } catch (error) {
    const { message } = ((error instanceof ActivityFailure && error.cause) || error) as Error;
    return { refusal: { kind: 'cluster', message: `the worker got no answer from the cluster: ${message}` } };
  }
}
