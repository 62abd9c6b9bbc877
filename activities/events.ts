import { KubeError } from '../kube/errors.js';
import { API_VERSION, MANAGER } from '../model/api/names.js';
import { events } from '../model/api/resources.js';
import type { JobSetRef } from '../model/api/types.js';
import { digest } from '../model/digest.js';
import type { Milestone } from '../model/state/state.js';
import { timestamp } from '../model/state/status.js';
import { clip } from '../model/text.js';
import type { Task } from './context.js';

/** An Event that is refused, as in a terminating namespace, or that hangs is dropped: nothing depends on it. */
export async function postEvent(
  { kube, call }: Task,
  { namespace, name, uid }: JobSetRef,
  { id, type, reason, message }: Milestone,
): Promise<void> {
  const now = timestamp(Date.now());
  const event = {
    metadata: { name: `${name.slice(0, 200)}.${digest([uid, id, reason])}` },
    involvedObject: { apiVersion: API_VERSION, kind: 'JobSet', namespace, name, uid },
    type,
    reason,
    message: clip(message, 1000),
    source: { component: 'temporal-jobset' },
    reportingComponent: MANAGER,
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  try {
    await kube.create(events, { namespace }, event, { ...call, timeoutMs: 3000 });
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
  }
}
