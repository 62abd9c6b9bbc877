/** The watcher's picture of one namespace, or of the whole cluster. It keeps views, not objects. */
import { taskQueueOf } from '../activities/assignment.js';
import type { Cluster } from '../activities/context.js';
import { expiresAt } from '../activities/expire.js';
import { inspect, isAnothers } from '../activities/read.js';
import { retentionOf } from '../model/api/edits.js';
import type { Job } from '../model/api/kubernetes.js';
import { APPLIED_ANNOTATION, PLACEMENT_ANNOTATION, STEPS_ANNOTATION } from '../model/api/names.js';
import type { JobSet, JobSetRef, JobSetStatus } from '../model/api/types.js';
import type { Version } from '../model/api/versions.js';
import type { Health } from '../model/detectors/symptom.js';
import { same } from '../model/digest.js';
import type { InPlaceNews } from '../model/pods/in-place.js';
import type { PodsNews } from '../model/pods/waits.js';
import { storedLedger, type StoredLedger } from '../model/state/annotation.js';
import { followJob, hasEnded, type JobView, jobWentBack, ownerOf, viewJob } from '../model/state/job-view.js';
import type { JobSetView } from '../model/state/jobset-view.js';
import { holds } from '../model/state/status.js';
import type { Witness } from '../model/verdict/witness.js';

export interface CachedJobSet {
  ref: JobSetRef;
  view: JobSetView;
  status?: Partial<JobSetStatus>;
  /** Only for those that look out for hangs or warnings. */
  ledger?: StoredLedger;
  /** Only for those that hold something against a node, or did until they needed the room. */
  blame?: Pick<StoredLedger, 'badNodes' | 'gaveWayAt'>;
  /** The annotation that holds its series of steps. */
  steps?: string;
  service?: string;
  expiresAt?: number;
  /** Some role waits for another to be ready, or a restart for all of them, so that readiness is pressing news. */
  awaitsReadiness: boolean;
  /** It came through the client, so it most likely has a workflow. */
  applied: boolean;
  restartsInPlace: boolean;
  /** Its label names an installation; and that is another. */
  assigned: boolean;
  anothers: boolean;
  /** An annotation asks for a restart or a stop that is yet to come. */
  isAsked: boolean;
  /** That of each claim policy, joined. */
  retention: string;
  /** Its Workload is to be kept out of Kueue's queue, or to be put back there. */
  needsRequeue: boolean;
}

export interface CachedJob {
  namespace: string;
  name: string;
  owner?: JobSetRef;
  /** Its success policy lets it succeed with pods still running, which it then stops itself. */
  stopsOwnPods: boolean;
  /** The latest of its pods that were told to stop or crashed. */
  departures?: readonly Witness[];
  view: JobView;
}

export interface Listener {
  /** `after` is absent if the object is gone. */
  jobSet(before: CachedJobSet | undefined, after: CachedJobSet | undefined): void;
  job(before: JobView | undefined, after: CachedJob): void;
  serviceGone(jobSet: CachedJobSet): void;
}

export function cachedJobSet(cluster: Cluster, jobSet: JobSet): CachedJobSet {
  const { namespace, name, uid, annotations } = jobSet.metadata;
  const { view, spec } = inspect(cluster, jobSet);
  const ledger = storedLedger(jobSet);
  const { restarts = 0, restartedAt, badNodes, gaveWayAt } = ledger ?? {};
  const ordered =
    spec.startupPolicy.startupPolicyOrder === 'InOrder' ||
    spec.replicatedJobs.some((role) => role.dependsOn.some(({ status }) => status === 'Ready'));
  return {
    ref: { namespace, name, uid },
    view,
    status: jobSet.status,
    ledger: (view.options.progressTimeout ?? view.options.nodeWarnings) ? ledger : undefined,
    blame: (badNodes ?? gaveWayAt) ? { badNodes, gaveWayAt } : undefined,
    steps: jobSet.status?.terminalState ? undefined : annotations?.[STEPS_ANNOTATION],
    service: spec.network.enableDNSHostnames ? spec.network.subdomain : undefined,
    expiresAt: expiresAt(jobSet),
    awaitsReadiness: ordered || holds(jobSet.status, 'RestartingJobSet') !== undefined,
    applied: annotations?.[APPLIED_ANNOTATION] !== undefined,
    restartsInPlace: spec.failurePolicy?.restartStrategy === 'InPlaceRestart',
    assigned: taskQueueOf(jobSet.metadata) !== undefined,
    anothers: isAnothers(cluster, jobSet),
    isAsked: Boolean(view.command?.stop) || view.command?.restart === restarts || view.restartedAt !== restartedAt,
    retention: retentionOf(spec).join(),
    // With no queue in its labels, a JobSet shows no sign of Kueue once that has suspended it.
    needsRequeue:
      !view.copy && Boolean(annotations?.[PLACEMENT_ANNOTATION] ?? (view.underKueue && holds(jobSet.status, 'Held'))),
  };
}

export function cachedJob(job: Job): CachedJob {
  const { namespace, name } = job.metadata;
  const reference = ownerOf(job.metadata);
  const owner = reference && { namespace, name: reference.name, uid: reference.uid };
  return { namespace, name, owner, stopsOwnPods: job.spec.successPolicy !== undefined, view: viewJob(job) };
}

export class Cache {
  readonly jobSets = new Map<string, CachedJobSet>();
  readonly jobs = new Map<string, CachedJob>();
  /** By the JobSet's UID, for those that have a Job which is not ready. */
  readonly podsNews = new Map<string, PodsNews>();
  /** Likewise, for those that hang, have lost a node, or cannot be checked for that. */
  readonly health = new Map<string, Health>();
  /** Likewise, for those whose pods gather for a restart in place, or whose containers have restarted. */
  readonly inPlace = new Map<string, InPlaceNews>();
  /** Likewise: when a pod last failed, crashed or was deleted, by `performance.now()`. */
  readonly troubledAt = new Map<string, { attempt: number; at: number }>();
  private readonly owned = new Map<string, Map<string, CachedJob>>();
  private services?: Set<string>;
  /** How far the Jobs have been followed. */
  jobsVersion?: Version;
  /** Why it may be out of date. */
  watchFailure?: string;
  /** Set once the JobSets and the Jobs have both been listed. */
  listener?: Listener;

  jobsOf(jobSetUid: string): CachedJob[] {
    return [...(this.owned.get(jobSetUid)?.values() ?? [])];
  }

  /** While the cluster takes no write of the status, the Jobs are ahead of it. */
  attemptOf(jobSetUid: string): number {
    const stored = this.jobSets.get(jobSetUid)?.status?.restarts ?? 0;
    return this.jobsOf(jobSetUid).reduce((latest, { view }) => (view.attempt > latest ? view.attempt : latest), stored);
  }

  /** Those of the present attempt that should be running. */
  liveJobsOf(jobSetUid: string): CachedJob[] {
    const { view } = this.jobSets.get(jobSetUid) ?? {};
    const runs = view && !view.suspend && !view.finished && !view.deleting && !view.foreign;
    const attempt = this.attemptOf(jobSetUid);
    return (runs ? this.jobsOf(jobSetUid) : []).filter(
      ({ view: job }) => job.attempt === attempt && !job.suspended && !job.deleting && !hasEnded(job),
    );
  }

  jobCount(jobSetUid: string): number {
    return this.owned.get(jobSetUid)?.size ?? 0;
  }

  hasDeletingJob(uid: string): boolean {
    for (const { view } of this.owned.get(uid)?.values() ?? []) if (view.deleting) return true;
    return false;
  }

  /** Whether the status counts the Jobs as they are. */
  statusAgrees({ ref, view, status }: CachedJobSet): boolean {
    const live = this.jobsOf(ref.uid)
      .map(({ view }) => view)
      .filter((job) => !job.deleting && !hasEnded(job));
    // Under Kueue, `ready` also counts the Jobs that succeeded.
    const counters = ['active', 'suspended', ...(view.underKueue ? [] : (['ready'] as const))] as const;
    return counters.every(
      (counter) =>
        live.filter((job) => job[counter]).length ===
        status?.replicatedJobsStatus?.reduce((sum, role) => sum + role[counter], 0),
    );
  }

  /** Whether its workflow has, for all that the cluster shows, nothing to do. */
  isSettled(known: CachedJobSet): boolean {
    const { ref, view, status, isAsked } = known;
    const isCounted = this.jobsOf(ref.uid).every(({ view: job }) => !job.deleting && !(job.tracked && hasEnded(job)));
    const isStill = view.suspend === Boolean(holds(status, 'Suspended')) && !holds(status, 'RestartingJobSet');
    return view.revision > 0 && !isAsked && isCounted && isStill && this.statusAgrees(known);
  }

  lacksService({ ref, service }: CachedJobSet): boolean {
    return service !== undefined && this.services?.has(`${ref.namespace}/${service}`) === false;
  }

  seeJobSet(known: CachedJobSet, deleted: boolean): void {
    const { uid } = known.ref;
    if (deleted) return this.loseJobSet(uid);
    const before = this.jobSets.get(uid);
    this.jobSets.set(uid, known);
    this.listener?.jobSet(before, known);
  }

  /** For a namespace that has been opened or closed. */
  seeOpenness(namespace: string, isOpen: boolean): void {
    for (const known of this.jobSets.values()) {
      if (known.ref.namespace !== namespace) continue;
      this.seeJobSet({ ...known, view: { ...known.view, closed: isOpen ? undefined : true } }, false);
    }
  }

  seeJobSets(all: CachedJobSet[]): void {
    const uids = all.map(({ ref }) => ref.uid);
    for (const uid of missing(this.jobSets, uids)) this.loseJobSet(uid);
    for (const known of all) this.seeJobSet(known, false);
  }

  seeJob(seen: CachedJob, deleted: boolean): void {
    const { uid, version } = seen.view;
    const before = this.jobs.get(uid);
    const trusted = before && !jobWentBack(before.view, seen.view) ? before.view : undefined;
    const view = followJob(trusted, { ...seen.view, gone: deleted || undefined });
    this.jobsVersion = version;
    // To the JobSet that it was taken from, an orphan is as good as gone.
    if (before && before.owner?.uid !== seen.owner?.uid)
      this.keep(before, { ...before, view: { ...view, gone: true } });
    this.keep(this.jobs.get(uid), { ...seen, view, departures: before?.departures });
  }

  seeJobs(all: CachedJob[], version: Version): void {
    const uids = all.map(({ view }) => view.uid);
    for (const uid of missing(this.jobs, uids)) {
      const before = this.jobs.get(uid);
      if (before) this.keep(before, { ...before, view: { ...before.view, gone: true } });
    }
    for (const job of all) this.seeJob(job, false);
    this.jobsVersion = version;
  }

  /** `service` is `<namespace>/<name>`. */
  seeService(service: string, deleted: boolean): void {
    if (!deleted) return void this.services?.add(service);
    this.services?.delete(service);
    for (const known of this.jobSets.values()) {
      if (`${known.ref.namespace}/${known.service}` === service) this.listener?.serviceGone(known);
    }
  }

  seeServices(all: string[]): void {
    this.services = new Set(all);
    for (const known of this.jobSets.values()) if (this.lacksService(known)) this.listener?.serviceGone(known);
  }

  private loseJobSet(uid: string): void {
    const before = this.jobSets.get(uid);
    this.jobSets.delete(uid);
    this.troubledAt.delete(uid);
    if (before) this.listener?.jobSet(before, undefined);
  }

  private keep(before: CachedJob | undefined, after: CachedJob): void {
    const { owner, view } = after;
    const siblings = (owner && this.owned.get(owner.uid)) ?? new Map<string, CachedJob>();
    for (const map of [this.jobs, siblings]) {
      if (view.gone) map.delete(view.uid);
      else map.set(view.uid, after);
    }
    if (owner && siblings.size > 0) this.owned.set(owner.uid, siblings);
    else if (owner) this.owned.delete(owner.uid);
    if (!same({ ...before?.view, version: 0 }, { ...view, version: 0 })) this.listener?.job(before?.view, after);
  }
}

function missing(known: Map<string, unknown>, listed: string[]): string[] {
  const present = new Set(listed);
  return [...known.keys()].filter((uid) => !present.has(uid));
}
