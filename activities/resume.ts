/** Resumes one Job, with the pod template that its role has now. */
import { hasCode } from '../kube/errors.js';
import type { Job, PodTemplate } from '../model/api/kubernetes.js';
import {
  EXECUTION_ATTEMPT_ANNOTATION,
  RESOURCES_ANNOTATION,
  SCHEDULING_ANNOTATION,
  TEMPLATE_ANNOTATION,
} from '../model/api/names.js';
import { jobs } from '../model/api/resources.js';
import type { Role } from '../model/api/types.js';
import { digest } from '../model/digest.js';
import { filterFields } from '../model/json.js';
import { PRIORITY } from '../model/render/placement.js';
import { resized, resourcesDigest } from '../model/render/resources.js';
import {
  rescheduled,
  sameScheduling,
  schedulingDigest,
  type SchedulingKeys,
  schedulingKeys,
  schedulingOf,
} from '../model/render/scheduling.js';
import { conditionOf, hasEnded, type JobRef, viewJob } from '../model/state/job-view.js';
import { checked, type Outcome, outcomeOf } from './batch.js';
import type { FencedTask } from './fence.js';
import type { JobAddress } from './release.js';
import { type Render, roleOf } from './renderer.js';

/** The Job API puts these on the pod template, and refuses a template without them. */
const JOB_API_LABELS = ['job-name', 'controller-uid'].flatMap((key) => [key, `batch.kubernetes.io/${key}`]);

const set = (path: string, value: unknown): object => ({ op: 'add', path, value });

export async function resume(
  fenced: FencedTask,
  target: JobRef,
  address: JobAddress,
  render: Render,
): Promise<Outcome> {
  const { kube, call } = fenced;
  let job = await kube.get(jobs, address, call);
  if (job?.metadata.uid !== target.uid) return outcomeOf(target, undefined);
  const view = viewJob(job);
  if (!view.suspended || view.deleting || hasEnded(view)) return { job: view };

  const role = roleOf(fenced, target);
  const draft = render(view);
  const resizing = resourceChanges(job, role);
  const changes = [...schedulingChanges(job, draft.spec.template), ...resizing];
  // Until the Job controller has acted on the suspension, pods of the old template would run on through a resume.
  if (changes.length > 0 && (!conditionOf(job, 'Suspended') || view.active)) return { job: view, stuck: true };

  try {
    if (job.status?.startTime) {
      // Before Kubernetes 1.36 a Job's deadline would count the suspension, and its template could not change.
      const patch = { metadata: { resourceVersion: job.metadata.resourceVersion }, status: { startTime: null } };
      job = await kube.patch(jobs, { ...address, subresource: 'status' }, 'merge', patch, call);
    }
    const marks = {
      [TEMPLATE_ANNOTATION]: schedulingDigest(role),
      [SCHEDULING_ANNOTATION]: JSON.stringify(schedulingKeys(role.template.spec.template)),
      [RESOURCES_ANNOTATION]: resourcesDigest(role),
      [EXECUTION_ATTEMPT_ANNOTATION]: draft.metadata.annotations?.[EXECUTION_ATTEMPT_ANNOTATION],
    };
    const patch = [
      // The version keeps a resume that lands late from undoing a later suspension.
      set('/metadata/resourceVersion', job.metadata.resourceVersion),
      set('/metadata/annotations', { ...job.metadata.annotations, ...marks }),
      ...changes,
      set('/spec/suspend', false),
    ];
    return checked(target, await kube.patch(jobs, address, 'json', patch, call), ({ suspended }) => !suspended);
  } catch (error) {
    if (hasCode(error, 404, 409)) return { stuck: true };
    if (!(resizing.length > 0 && hasCode(error, 422) && error.message.includes('immutable'))) throw error;
    // Before Kubernetes 1.35 a Job's resources cannot change. Like any that is deleted unfinished, it is made again.
    await kube.delete(jobs, address, { propagationPolicy: 'Foreground' }, call);
    const going = await kube.get(jobs, address, call);
    return outcomeOf(target, going?.metadata.uid === target.uid ? going : undefined);
  }
}

function schedulingChanges(job: Job, template: PodTemplate): object[] {
  const present = schedulingOf(job.spec.template);
  const { labels, ...others } = rescheduled(present, keysWeSet(job), schedulingOf(template));
  // The pods' affinity names this label, and cannot change.
  const wanted = { labels: { ...labels, ...filterFields(present.labels, (_, key) => key === PRIORITY) }, ...others };
  if (sameScheduling(wanted, present)) return [];
  return Object.entries(wanted).map(([field, value]) =>
    set(`/spec/template/${field === 'labels' || field === 'annotations' ? 'metadata' : 'spec'}/${field}`, value),
  );
}

/** The annotation tells an edit of the JobSet from what a webhook has made of the Job. */
function resourceChanges(job: Job, role: Role): object[] {
  const made = viewJob(job).resources ?? resourcesDigest({ ...role, template: job });
  if (made === resourcesDigest(role)) return [];
  const lists = resized(job.spec.template.spec, role.template.spec.template.spec);
  return Object.entries(lists).map(([list, containers]) => set(`/spec/template/spec/${list}`, containers));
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
