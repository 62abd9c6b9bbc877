/** Brings Jobs that exist in line with the JobSet. */
import { hasCode } from '../kube/errors.js';
import type { Job } from '../model/api/kubernetes.js';
import { FINALIZER, SCHEDULING_ANNOTATION, TEMPLATE_ANNOTATION } from '../model/api/names.js';
import { jobs } from '../model/api/resources.js';
import type { Role } from '../model/api/types.js';
import { digest } from '../model/digest.js';
import type { UpdateJobs } from '../model/plan/jobs.js';
import {
  rescheduled,
  sameScheduling,
  schedulingDigest,
  type SchedulingKeys,
  schedulingKeys,
  schedulingOf,
} from '../model/render/scheduling.js';
import { conditionOf, hasEnded, type JobRef, type JobView, viewJob } from '../model/state/job-view.js';
import { hasBarrier } from '../model/state/ledger.js';
import type { Reply } from '../model/state/replies.js';
import { forEachJob, type Outcome, outcomeOf } from './batch.js';
import type { Task } from './context.js';
import { type FencedTask, withFence } from './fence.js';
import { mayRunFor, podsOf } from './old-pods.js';
import { addressOf, type JobAddress } from './release.js';
import { type Render, rendererFor } from './renderer.js';

/** The Job API puts these on the pod template, and refuses a template without them. */
const JOB_API_LABELS = ['job-name', 'controller-uid'].flatMap((key) => [key, `batch.kubernetes.io/${key}`]);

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
          return barred ? { stuck: true } : resume(fenced, target, address, render);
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

function roleOf({ spec }: FencedTask, target: JobRef): Role {
  const role = spec.replicatedJobs.find(({ name }) => name === target.role);
  if (!role) throw new Error(`the JobSet has no role called ${target.role}`);
  return role;
}

function checked(target: JobRef, job: Job | undefined, took: (job: JobView) => unknown): Outcome {
  const outcome = outcomeOf(target, job);
  if (!outcome.job || took(outcome.job)) return outcome;
  return { ...outcome, stuck: `something in the cluster undoes our change to the Job ${job?.metadata.name}` };
}

async function resume(fenced: FencedTask, target: JobRef, address: JobAddress, render: Render): Promise<Outcome> {
  const { kube, call } = fenced;
  let job = await kube.get(jobs, address, call);
  if (job?.metadata.uid !== target.uid) return outcomeOf(target, undefined);
  const view = viewJob(job);
  if (!view.suspended || view.deleting || hasEnded(view)) return { job: view };

  const role = roleOf(fenced, target);
  const present = schedulingOf(job.spec.template);
  const wanted = rescheduled(present, keysWeSet(job), schedulingOf(render(view).spec.template));
  const replacing = !sameScheduling(wanted, present);
  // Until the Job controller has acted on the suspension, pods of the old template would run on through a resume.
  if (replacing && (!conditionOf(job, 'Suspended') || view.active)) return { job: view, stuck: true };

  try {
    if (job.status?.startTime) {
      // Before Kubernetes 1.36 a Job's deadline would count the suspension, and its template could not change.
      const patch = { metadata: { resourceVersion: job.metadata.resourceVersion }, status: { startTime: null } };
      job = await kube.patch(jobs, { ...address, subresource: 'status' }, 'merge', patch, call);
    }
    const set = (path: string, value: unknown): object => ({ op: 'add', path, value });
    const template = Object.entries(wanted).map(([field, value]) =>
      set(`/spec/template/${field === 'labels' || field === 'annotations' ? 'metadata' : 'spec'}/${field}`, value),
    );
    const marks = {
      [TEMPLATE_ANNOTATION]: schedulingDigest(role),
      [SCHEDULING_ANNOTATION]: JSON.stringify(schedulingKeys(role.template.spec.template)),
    };
    const patch = [
      // The version keeps a resume that lands late from undoing a later suspension.
      set('/metadata/resourceVersion', job.metadata.resourceVersion),
      set('/metadata/annotations', { ...job.metadata.annotations, ...marks }),
      ...(replacing ? template : []),
      set('/spec/suspend', false),
    ];
    return checked(target, await kube.patch(jobs, address, 'json', patch, call), ({ suspended }) => !suspended);
  } catch (error) {
    if (hasCode(error, 404, 409)) return { stuck: true };
    throw error;
  }
}

/** Where a Job does not say which of its scheduling came from the JobSet, all of it is taken to have. */
function keysWeSet({ metadata: { annotations = {} }, spec }: Job): SchedulingKeys {
  if (annotations[TEMPLATE_ANNOTATION] === digest({})) return {};
  try {
    return { ...(JSON.parse(annotations[SCHEDULING_ANNOTATION] ?? '') as SchedulingKeys) };
  } catch {
    const all = schedulingKeys(spec.template);
    return { ...all, labels: all.labels?.filter((key) => !JOB_API_LABELS.includes(key)) };
  }
}
