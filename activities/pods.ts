/** Reads of pods that only explain things, so nothing waits long for them. */
import { orNothing } from '../kube/errors.js';
import type { Event, Pod } from '../model/api/kubernetes.js';
import { events, pods } from '../model/api/resources.js';
import type { Task } from './context.js';

const WAIT_MS = 5000;

interface Selection {
  namespace: string;
  labelSelector: string;
  fieldSelector?: string;
  /** A list that is not cached may have etcd go through all the pods of the namespace. */
  cached?: boolean;
}

export async function listPods({ kube, call }: Task, { namespace, cached, ...selectors }: Selection): Promise<Pod[]> {
  const query = { ...selectors, resourceVersion: cached ? 0 : undefined };
  return (await kube.list(pods, { namespace }, { ...call, query, timeoutMs: WAIT_MS })).items;
}

/** The Events of one object, oldest first; none if they cannot be read in that time. */
export async function eventsOf(
  { kube, call }: Task,
  { namespace, uid }: { namespace: string; uid: string },
  timeoutMs = WAIT_MS,
): Promise<Event[]> {
  const options = { ...call, query: { fieldSelector: `involvedObject.uid=${uid}` }, timeoutMs, tries: 1 };
  const { items = [] } = (await orNothing(kube.list(events, { namespace }, options))) ?? {};
  return items.sort((a, b) => (a.lastTimestamp ?? '').localeCompare(b.lastTimestamp ?? ''));
}
