/** Brings Jobs that exist in line with the JobSet. */
import { FINALIZER } from '../model/api/names.js';
import { jobs } from '../model/api/resources.js';
import type { UpdateJobs } from '../model/plan/jobs.js';
import type { JobRef, JobView } from '../model/state/job-view.js';
import { hasBarrier } from '../model/state/ledger.js';
import type { Reply } from '../model/state/replies.js';
import { checked, forEachJob, type Outcome } from './batch.js';
import type { Task } from './context.js';
import { type FencedTask, withFence } from './fence.js';
import { mayRunFor, podsOf } from './old-pods.js';
import { addressOf } from './release.js';
import { rendererFor, roleOf } from './renderer.js';
import { resume } from './resume.js';

export function updateJobs(task: Task, input: UpdateJobs): Promise<Reply> {
  return withFence(task, input, async (fenced) => {
    const { kube, call } = fenced;
    const resumed = input.jobs.filter(({ change }) => change === 'resume');
    const render = await rendererFor(fenced, resumed);
    const barred = await isBarred(fenced, resumed);

    return forEachJob(input, 'JobUpdateFailed', async (target) => {
      const address = addressOf(input, target);
      // With no version in it, a patch cannot conflict with the Job controller's status writes.
      const patch = async (metadata: object, spec: object, took: (job: JobView) => unknown): Promise<Outcome> => {
        const body = { metadata: { uid: target.uid, ...metadata }, spec };
        const job = await kube.unlessGone(jobs, address, kube.patch(jobs, address, 'strategic', body, call), call);
        return checked(target, job, took);
      };
      switch (target.change) {
        case 'suspend':
          return patch({}, { suspend: true }, (job) => job.suspended);
        case 'track':
          return patch({ finalizers: [FINALIZER] }, {}, (job) => job.tracked);
        case 'resize': {
          const { parallelism, completions } = roleOf(fenced, target).template.spec;
          return patch({}, { parallelism, completions }, (job) => job.parallelism === parallelism);
        }
        case 'resume':
          if (input.spec && input.spec !== fenced.spec)
            return { stuck: 'no Job is resumed while the spec holds a refused edit; undo it' };
          return barred
            ? { stuck: true }
            : resume(fenced, target, address, (job) => render({ ...job, executionAttempt: input.executionAttempt }));
      }
    });
  });
}

/** The barrier, for a resume. A Job's status can trail its pods, so the pods themselves are read. */
async function isBarred(fenced: FencedTask, resumed: JobRef[]): Promise<boolean> {
  if (resumed.length === 0 || !hasBarrier(fenced.spec)) return false;
  const uids = resumed.map(({ uid }) => uid);
  return (await podsOf(fenced, fenced.jobSet.metadata)).some((pod) => mayRunFor(uids, pod));
}
