/** Asks a Job's pods what went wrong. */
import { text } from 'node:stream/consumers';
import { KubeError } from '../kube/errors.js';
import type { Pod } from '../model/api/kubernetes.js';
import { jobs, pods } from '../model/api/resources.js';
import { firstToFail, type PodCause, whyNotReady } from '../model/policy/pod-causes.js';
import type { JobRef } from '../model/state/job-view.js';
import type { Preconditions, Reply } from '../model/state/replies.js';
import { clip } from '../model/text.js';
import { outcomeOf } from './batch.js';
import type { Task } from './context.js';
import { withFence } from './fence.js';
import { addressOf, type JobAddress } from './release.js';

/** The log comes from the node, which may be dead. At the end of a JobSet no restart is waiting. */
const LOG_WAIT_MS = { restart: 3000, end: 10_000 };
/** Pods only explain a failure, so nothing waits long for them. */
const PODS_WAIT_MS = 5000;
const LINES_KEPT = 10;
const LINE_LENGTH = 200;

/** A list that is not `cached` may have etcd go through all the pods of the namespace. */
async function podsOfJob({ kube, call }: Task, job: JobAddress, { cached = false } = {}): Promise<Pod[]> {
  const query = {
    labelSelector: `batch.kubernetes.io/controller-uid=${job.uid}`,
    resourceVersion: cached ? 0 : undefined,
  };
  return (await kube.list(pods, job, { ...call, query, timeoutMs: PODS_WAIT_MS })).items;
}

/** Gives what it can learn, and never fails. */
export async function findCause(task: Task, job: JobAddress, at: keyof typeof LOG_WAIT_MS): Promise<PodCause> {
  const look = (cached: boolean): Promise<ReturnType<typeof firstToFail>> =>
    podsOfJob(task, job, { cached }).then(firstToFail, () => undefined);
  const { previous, ...cause } = (await look(true)) ?? (await look(false)) ?? {};
  if (!cause.container) return cause;
  const address = { namespace: job.namespace, name: cause.pod, subresource: 'log' };
  const query = { container: cause.container, previous, tailLines: LINES_KEPT, limitBytes: 256 * 1024 };
  const signal = AbortSignal.timeout(LOG_WAIT_MS[at]);
  const log = await task.kube
    .stream(pods, address, { query, signal })
    .then(text)
    .catch(() => '');
  // A progress bar redraws its line after a carriage return, and only its last state is of interest.
  const lines = log
    .trimEnd()
    .split(/\r?\n/)
    .map((line) => clip(line.slice(line.lastIndexOf('\r') + 1), LINE_LENGTH));
  return log.trim() ? { ...cause, lastLines: lines.slice(-LINES_KEPT) } : cause;
}

/** Reads a Job that seems to be late, so that no timer fails it on hearsay. */
export function checkStartup(task: Task, input: Preconditions & { job: JobRef }): Promise<Reply & { why?: string }> {
  return withFence(task, input, async (fenced) => {
    const address = addressOf(input, input.job);
    const why = await podsOfJob(fenced, address).then(whyNotReady, (error: unknown) => {
      if (error instanceof KubeError) return clip(error.explanation, 300);
      throw error;
    });
    const live = await fenced.kube.get(jobs, address, fenced.call);
    const { job, vanished } = outcomeOf(input.job, live?.metadata.uid === address.uid ? live : undefined);
    return { why, jobs: job && [job], vanished: vanished && [vanished] };
  });
}
