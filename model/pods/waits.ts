/** Why Jobs are not ready: what their pods and Events say, as one line for each cause. */
import * as v from 'valibot';
import type { Event } from '../api/kubernetes.js';
import type { Wait } from '../api/report.js';
import { AMOUNT, type Cause, CAUSE, type Infer, TEXT } from '../schemas.js';
import { clip, count } from '../text.js';
import { ORDINARY_WAITS, type PodView } from './pod-view.js';

const WAIT = v.object({ ...CAUSE.entries, kind: v.picklist(['pod', 'Job']), count: AMOUNT, example: TEXT });

/** What the watcher concludes of a JobSet that has a Job which is not ready. */
export const PODS_NEWS = v.object({ attempt: v.number(), running: v.boolean(), waits: v.array(WAIT) });

export type PodsNews = Infer<typeof PODS_NEWS>;

export type UnreadyJob = Readonly<{ uid: string; name: string; parallelism: number; pods: readonly PodView[] }>;

/** The latest warning about the object with this UID. */
export type WarningOf = (uid: string) => Cause | undefined;

const WAITS_KEPT = 5;
const LONG_WAITS = ['Unschedulable', 'SchedulingGated', 'FailedCreate', 'Unhealthy', 'ContainerExited'];

/** The reasons of the Events that tell more than the object does. */
const TELLING =
  /^(FailedCreate|FailedMount|FailedAttachVolume|FailedCreatePodSandBox|FailedResourceClaimCreation|NetworkNotReady|Unhealthy)$/;

export function warningIn({ reason = '', message = '' }: Event): Cause | undefined {
  const nameless = message.replace(/^(\(combined from similar events\): )?(Error creating: (pods "[^"]*" is )?)?/, '');
  return TELLING.test(reason) ? { reason, message: clip(nameless.trim(), 400) } : undefined;
}

/** A pod that the API server refuses exists only as an Event of its Job. */
export function lacksPods({ parallelism, pods }: UnreadyJob): boolean {
  return pods.filter(({ phase }) => phase !== 'Failed' && phase !== 'Terminating').length < parallelism;
}

export function isOrdinary({ reason }: Cause): boolean {
  return ORDINARY_WAITS.includes(reason);
}

/** A pod may wait for hours for room, a quota, an image, an init container or a probe, and be healthy. Not for these. */
export function isFault({ reason }: Cause): boolean {
  return !ORDINARY_WAITS.includes(reason) && !LONG_WAITS.includes(reason);
}

/** Troubles come first, and then the most common. */
export function waitsOf(jobs: readonly UnreadyJob[], warningOf: WarningOf): Wait[] {
  const waits = new Map<string, Wait>();
  const add = (kind: Wait['kind'], name: string, { reason, message }: Cause): void => {
    const { count = 0, example = name } = waits.get(reason + message) ?? {};
    waits.set(reason + message, { reason, message, kind, count: count + 1, example: name < example ? name : example });
  };
  for (const job of jobs) {
    const refusal = lacksPods(job) && warningOf(job.uid);
    if (refusal) add('Job', job.name, refusal);
    for (const { uid, name, wait } of job.pods) {
      const warning = wait && isOrdinary(wait) ? warningOf(uid) : undefined;
      // A probe fails only once the container runs, and by then the earlier warnings are stale.
      const fits = warning && (warning.reason === 'Unhealthy') === (wait?.reason === 'ContainersNotReady');
      if (wait) add('pod', name, fits && wait.reason !== 'PodInitializing' ? warning : wait);
    }
  }
  return [...waits.values()]
    .sort(
      (a, b) => Number(isOrdinary(a)) - Number(isOrdinary(b)) || b.count - a.count || (a.example < b.example ? -1 : 1),
    )
    .slice(0, WAITS_KEPT);
}

export function describeWait({ kind, count: many, example, reason, message }: Wait): string {
  return `${many === 1 ? `${kind} ${example}` : `${count(many, kind)}, such as ${example}`}: ${reason}: ${message}`;
}
