/** The watcher's picture of one namespace, or of the whole cluster. It keeps views, not objects. */
import type { Cluster } from '../../activities/context.js';
import { expiresAt } from '../../activities/expire.js';
import { inspect } from '../../activities/read.js';
import { same } from '../../model/digest.js';
import { followJob, type JobView, ownerOf, viewJob } from '../../model/job-view.js';
import type { JobSetView } from '../../model/jobset-view.js';
import type { Job, Service } from '../../model/kubernetes.js';
import { APPLIED_ANNOTATION } from '../../model/names.js';
import { holds } from '../../model/status.js';
import type { JobSet, JobSetRef, JobSetStatus } from '../../model/types.js';

export interface KnownJobSet {
  ref: JobSetRef;
  view: JobSetView;
  status?: Partial<JobSetStatus>;
  service?: string;
  expiresAt?: number;
  /** Some role waits for another to be ready, or a restart for all of them, so that readiness is pressing news. */
  awaitsReadiness: boolean;
  /** It came through the client door, so it most likely has a workflow. */
  applied: boolean;
}

export interface KnownJob {
  namespace: string;
  name: string;
  owner?: JobSetRef;
  view: JobView;
}

export interface Listener {
  /** `after` is absent if the object is gone. */
  jobSet(before: KnownJobSet | undefined, after: KnownJobSet | undefined): void;
  job(before: JobView | undefined, after: KnownJob): void;
  serviceGone(jobSet: KnownJobSet): void;
}

export class Mirror {
  readonly jobSets = new Map<string, KnownJobSet>();
  readonly jobs = new Map<string, KnownJob>();
  private readonly owned = new Map<string, Map<string, KnownJob>>();
  private services?: Set<string>;
  /** Set once the JobSets and the Jobs have both been listed. */
  listener?: Listener;

  constructor(private readonly cluster: Cluster) {}

  jobsOf(jobSetUid: string): KnownJob[] {
    return [...(this.owned.get(jobSetUid)?.values() ?? [])];
  }

  jobCount(jobSetUid: string): number {
    return this.owned.get(jobSetUid)?.size ?? 0;
  }

  hasDeletingJob(uid: string): boolean {
    for (const { view } of this.owned.get(uid)?.values() ?? []) if (view.deleting) return true;
    return false;
  }

  lacksService({ ref, service }: KnownJobSet): boolean {
    return service !== undefined && this.services?.has(`${ref.namespace}/${service}`) === false;
  }

  seeJobSet(jobSet: JobSet, deleted: boolean): void {
    const { namespace, name, uid, annotations } = jobSet.metadata;
    if (deleted) return this.loseJobSet(uid);
    const { view, spec } = inspect(this.cluster, jobSet);
    const ordered =
      spec.startupPolicy.startupPolicyOrder === 'InOrder' ||
      spec.replicatedJobs.some((role) => role.dependsOn.some(({ status }) => status === 'Ready'));
    const known = {
      ref: { namespace, name, uid },
      view,
      status: jobSet.status,
      service: spec.network.enableDNSHostnames ? spec.network.subdomain : undefined,
      expiresAt: expiresAt(jobSet),
      awaitsReadiness: ordered || holds(jobSet.status, 'RestartingJobSet') !== undefined,
      applied: annotations?.[APPLIED_ANNOTATION] !== undefined,
    };
    const before = this.jobSets.get(uid);
    this.jobSets.set(uid, known);
    this.listener?.jobSet(before, known);
  }

  seeJobSets(all: JobSet[]): void {
    for (const uid of missing(this.jobSets, all)) this.loseJobSet(uid);
    for (const jobSet of all) this.seeJobSet(jobSet, false);
  }

  seeJob(job: Job, deleted: boolean): void {
    const { namespace, name, uid } = job.metadata;
    const before = this.jobs.get(uid);
    const reference = ownerOf(job.metadata);
    const owner = reference && { namespace, name: reference.name, uid: reference.uid };
    const view = followJob(before?.view, { ...viewJob(job), gone: deleted || undefined });
    // To the JobSet that it was taken from, an orphan is as good as gone.
    if (before && before.owner?.uid !== owner?.uid) this.keep(before, { ...before, view: { ...view, gone: true } });
    this.keep(this.jobs.get(uid), { namespace, name, owner, view });
  }

  seeJobs(all: Job[]): void {
    for (const uid of missing(this.jobs, all)) {
      const before = this.jobs.get(uid);
      if (before) this.keep(before, { ...before, view: { ...before.view, gone: true } });
    }
    for (const job of all) this.seeJob(job, false);
  }

  seeService({ metadata: { namespace, name } }: Service, deleted: boolean): void {
    if (!deleted) return void this.services?.add(`${namespace}/${name}`);
    this.services?.delete(`${namespace}/${name}`);
    for (const known of this.jobSets.values()) {
      if (known.service === name && known.ref.namespace === namespace) this.listener?.serviceGone(known);
    }
  }

  seeServices(all: Service[]): void {
    this.services = new Set(all.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`));
    for (const known of this.jobSets.values()) if (this.lacksService(known)) this.listener?.serviceGone(known);
  }

  private loseJobSet(uid: string): void {
    const before = this.jobSets.get(uid);
    this.jobSets.delete(uid);
    if (before) this.listener?.jobSet(before, undefined);
  }

  private keep(before: KnownJob | undefined, after: KnownJob): void {
    const { owner, view } = after;
    const siblings = (owner && this.owned.get(owner.uid)) ?? new Map<string, KnownJob>();
    for (const map of [this.jobs, siblings]) {
      if (view.gone) map.delete(view.uid);
      else map.set(view.uid, after);
    }
    if (owner && siblings.size > 0) this.owned.set(owner.uid, siblings);
    else if (owner) this.owned.delete(owner.uid);
    if (!same({ ...before?.view, version: 0 }, { ...view, version: 0 })) this.listener?.job(before?.view, after);
  }
}

function missing(known: Map<string, unknown>, listed: { metadata: { uid: string } }[]): string[] {
  const present = new Set(listed.map(({ metadata }) => metadata.uid));
  return [...known.keys()].filter((uid) => !present.has(uid));
}
