/** Live reads of a JobSet and its Jobs. */
import { unless } from '../kube/errors.js';
import { commandOn } from '../model/api/commands.js';
import { withDefaults } from '../model/api/defaults.js';
import { fixedDigest } from '../model/api/edits.js';
import { isMultiKueueCopy, isPinnedByKueue, isUnderKueue } from '../model/api/kueue.js';
import { PREFIX, TASK_QUEUE_LABEL, Label, RESTARTED_AT_ANNOTATION } from '../model/api/names.js';
import { readOptions } from '../model/api/options.js';
import type { JobSetReport } from '../model/api/report.js';
import type { Target } from '../model/api/requests.js';
import { jobs, jobSets } from '../model/api/resources.js';
import type { JobSet, JobSetRef, Spec } from '../model/api/types.js';
import { digest } from '../model/digest.js';
import { ledgerOf, storedLedger } from '../model/state/annotation.js';
import { ownerOf, viewJob } from '../model/state/job-view.js';
import { type JobSetView, specDigest } from '../model/state/jobset-view.js';
import { reportFromObject } from '../model/state/progress.js';
import type { Found, JobPage } from '../model/state/replies.js';
import { NO_STATUS } from '../model/state/status.js';
import { otherTaskQueue, taskQueueOf } from './assignment.js';
import type { Caller, Cluster, Task } from './context.js';
import { hasBudget } from '../model/api/unattended.js';
import { without } from '../model/json.js';

/** They go along with every view. */
const LABEL_BYTES = 4096;

export function optionsOf(
  { settings: { defaults, hooks, receivers = [] } }: Pick<Caller, 'settings'>,
  annotations: Record<string, string> | undefined,
  spec: Spec,
  hasBudget = true,
): ReturnType<typeof readOptions> {
  const roles = spec.replicatedJobs.map(({ name }) => name);
  // A default for `progress-role` is for the JobSets that have such a role.
  const progressRole = roles.find((role) => role === defaults.progressRole);
  return readOptions(
    annotations,
    { ...defaults, progressRole },
    { roles, hooks: hooks.map(({ name }) => name), receivers, hasBudget },
  );
}

/** Another installation runs it, or is about to. */
export function isAnothers({ settings: { taskQueue, assignedOnly } }: Cluster, { metadata }: JobSet): boolean {
  return taskQueueOf(metadata) ? otherTaskQueue(metadata, taskQueue) !== undefined : assignedOnly;
}

export function inspect(cluster: Cluster, jobSet: JobSet): { view: JobSetView; spec: Spec } {
  const { settings, ownership, openness } = cluster;
  const { namespace, name, resourceVersion, generation = 1, annotations, deletionTimestamp } = jobSet.metadata;
  const spec = withDefaults(jobSet.spec, name);
  const ledger = storedLedger(jobSet);
  const { options: written, problems } = optionsOf(cluster, annotations, spec, hasBudget(jobSet.spec));
  // A mistyped option must not bring in a default. But whoever turns off `keep-logs` is obeyed at once.
  const options =
    problems.length > 0 && ledger?.options
      ? { ...ledger.options, ...(written.keepLogs === 'off' && { keepLogs: 'off' }) }
      : written;
  const hook = settings.hooks.find(({ name }) => name === options.recoveryHook);
  const restartedAt = annotations?.[RESTARTED_AT_ANNOTATION];
  let room = LABEL_BYTES;
  const labels = Object.entries(without(jobSet.metadata.labels ?? {}, [TASK_QUEUE_LABEL])).filter(
    ([key, value]) => (room -= key.length + value.length) >= 0,
  );
  const command = commandOn(jobSet.metadata);
  const view: JobSetView = {
    version: resourceVersion,
    generation,
    suspend: spec.suspend,
    specDigest: specDigest(spec),
    revision: ledger?.revision ?? 0,
    statusDigest: digest(jobSet.status ?? {}),
    options,
    ...(problems.length > 0 && { optionProblems: problems }),
    ...(labels.length > 0 && { labels: Object.fromEntries(labels) }),
    ...(hook && { hook }),
    ...(options.notify && annotations?.[`${PREFIX}notify`] === options.notify && { asksToNotify: true }),
    ...(restartedAt && { restartedAt: digest(restartedAt) }),
    ...(deletionTimestamp && { deleting: true }),
    ...(jobSet.status?.terminalState && { finished: true }),
    ...((!ownership.isOurs(spec.managedBy) || isAnothers(cluster, jobSet)) && { foreign: true }),
    ...(isUnderKueue(jobSet.metadata, spec) && { underKueue: true }),
    ...(isPinnedByKueue(spec) && { pinned: true }),
    ...(isMultiKueueCopy(jobSet.metadata) && { copy: true }),
    ...(command && { command }),
    ...(!openness.isOpen(namespace) && { closed: true }),
    ...(settings.encrypted && { encrypted: true }),
    maxHistoryEvents: settings.maxHistoryEvents,
  };
  return { view, spec };
}

export async function getJobSet({ kube, call }: Caller, { namespace, name, uid }: Target): Promise<JobSet | undefined> {
  const jobSet = await kube.get(jobSets, { namespace, name }, call);
  return uid === undefined || jobSet?.metadata.uid === uid ? jobSet : undefined;
}

export function describe(cluster: Cluster, jobSet: JobSet): Found {
  const { namespace, name, uid } = jobSet.metadata;
  const { view, spec } = inspect(cluster, jobSet);
  return {
    ref: { namespace, name, uid },
    view: { ...view, spec },
    ledger: {
      accepted: fixedDigest(spec),
      ...(view.revision === 0 && { restartedAt: view.restartedAt }),
      ...ledgerOf(jobSet, spec),
    },
    status: { ...NO_STATUS, ...jobSet.status },
    untouched: view.revision === 0 && !jobSet.status?.replicatedJobsStatus,
  };
}

export async function readJobSet(task: Task, ref: JobSetRef): Promise<Found | null> {
  const jobSet = await getJobSet(task, ref);
  return jobSet ? describe(task, jobSet) : null;
}

/** Gives null if `next` has expired, and the listing must begin again. */
export async function readJobs({ kube, call }: Task, input: JobSetRef & { next?: string }): Promise<JobPage | null> {
  const query = { labelSelector: `${Label.jobSetName}=${input.name}`, limit: 500, continue: input.next };
  // 400: the name is too long for a label, so no Job has it.
  const page = await unless([400, 410], kube.page(jobs, input, { ...call, query }));
  if (!page) return input.next ? null : { jobs: [], version: '0' };
  return {
    jobs: page.items.filter((job) => ownerOf(job.metadata)?.uid === input.uid).map(viewJob),
    version: page.metadata.resourceVersion,
    next: page.metadata.continue || undefined,
  };
}

export function reportOn(caller: Caller, jobSet: JobSet): JobSetReport {
  const { name, annotations } = jobSet.metadata;
  return reportFromObject(
    jobSet,
    optionsOf(caller, annotations, withDefaults(jobSet.spec, name), hasBudget(jobSet.spec)).options,
    Date.now(),
  );
}
