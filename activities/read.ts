/** Live reads of a JobSet and its Jobs. */
import { unless } from '../kube/errors.js';
import { withDefaults } from '../model/defaults.js';
import { digest } from '../model/digest.js';
import { fixedDigest } from '../model/edits.js';
import { type JobView, ownerOf, viewJob } from '../model/job-view.js';
import { type JobSetView, specDigest } from '../model/jobset-view.js';
import { isQueued } from '../model/kueue.js';
import { type Ledger, ledgerOf, storedLedger } from '../model/ledger.js';
import { Label } from '../model/names.js';
import { readOptions } from '../model/options.js';
import type { Target } from '../model/requests.js';
import { jobs, jobSets } from '../model/resources.js';
import { NO_STATUS } from '../model/status.js';
import type { JobSet, JobSetRef, JobSetStatus, Spec } from '../model/types.js';
import type { Version } from '../model/versions.js';
import type { Cluster, Task } from './context.js';

/** All that a workflow needs of the object to take it up. */
export interface Found {
  ref: JobSetRef;
  view: JobSetView & { spec: Spec };
  ledger: Ledger;
  status: JobSetStatus;
  /** No controller has written to it yet. */
  untouched: boolean;
}

export interface JobPage {
  jobs: JobView[];
  /** The version at which the listing is complete. */
  version: Version;
  next?: string;
}

export function inspect({ settings, ownership }: Cluster, jobSet: JobSet): { view: JobSetView; spec: Spec } {
  const { name, resourceVersion, generation = 1, annotations, deletionTimestamp } = jobSet.metadata;
  const spec = withDefaults(jobSet.spec, name);
  const { options, problems } = readOptions(annotations, settings.defaults);
  const view: JobSetView = {
    version: resourceVersion,
    generation,
    suspend: spec.suspend,
    specDigest: specDigest(spec),
    revision: storedLedger(jobSet)?.revision ?? 0,
    statusDigest: digest(jobSet.status ?? {}),
    options,
    ...(problems.length > 0 && { optionProblems: problems }),
    ...(deletionTimestamp && { deleting: true }),
    ...(jobSet.status?.terminalState && { finished: true }),
    ...(!ownership.isOurs(spec.managedBy) && { foreign: true }),
    ...(isQueued(jobSet.metadata, spec) && { queued: true }),
    settings: { kubernetesOnly: settings.kubernetesOnly, maxHistoryEvents: settings.maxHistoryEvents },
  };
  return { view, spec };
}

export async function getJobSet({ kube, call }: Task, { namespace, name, uid }: Target): Promise<JobSet | undefined> {
  const jobSet = await kube.get(jobSets, { namespace, name }, call);
  return uid === undefined || jobSet?.metadata.uid === uid ? jobSet : undefined;
}

export function describe(cluster: Cluster, jobSet: JobSet): Found {
  const { namespace, name, uid } = jobSet.metadata;
  const { view, spec } = inspect(cluster, jobSet);
  return {
    ref: { namespace, name, uid },
    view: { ...view, spec },
    ledger: { accepted: fixedDigest(spec), ...ledgerOf(jobSet, spec) },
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
