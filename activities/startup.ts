import { KubeError } from '../kube/errors.js';
import { JOB_UID_LABEL } from '../model/api/names.js';
import { jobs } from '../model/api/resources.js';
import { viewPod } from '../model/pods/pod-view.js';
import { describeWait, waitsOf, warningIn } from '../model/pods/waits.js';
import type { JobRef } from '../model/state/job-view.js';
import type { Preconditions, Reply } from '../model/state/replies.js';
import { clip } from '../model/text.js';
import { outcomeOf } from './batch.js';
import type { Task } from './context.js';
import { withFence } from './fence.js';
import { eventsOf, listPods } from './pods.js';
import { addressOf, type JobAddress } from './release.js';

async function whyNotReady(task: Task, job: JobAddress): Promise<string> {
  const { namespace } = job;
  const pods = (await listPods(task, { namespace, labelSelector: `${JOB_UID_LABEL}=${job.uid}` })).map(viewPod);
  const { uid } = pods.find(({ wait }) => wait) ?? job;
  const warning = (await eventsOf(task, { namespace, uid })).map(warningIn).findLast(Boolean);
  const [wait] = waitsOf([{ ...job, parallelism: Infinity, pods }], (each) => (each === uid ? warning : undefined));
  return wait ? describeWait(wait) : 'its pods have not all been created';
}

/** Reads a Job that seems to be late, so that no timer fails it on hearsay. */
export function checkStartup(task: Task, input: Preconditions & { job: JobRef }): Promise<Reply & { why?: string }> {
  return withFence(task, input, async (fenced) => {
    const address = addressOf(input, input.job);
    const why = await whyNotReady(fenced, address).catch((error: unknown) => {
      if (error instanceof KubeError) return error.explanation;
      throw error;
    });
    const live = await fenced.kube.get(jobs, address, fenced.call);
    const { job, vanished } = outcomeOf(input.job, live?.metadata.uid === address.uid ? live : undefined);
    return { why: clip(why, 400), jobs: job && [job], vanished: vanished && [vanished] };
  });
}
