/** Watches one namespace, or the whole cluster, and passes each change on to whoever must act on it. */
import { settleClaims } from '../activities/claims.js';
import { kindOf, namingFailures } from '../activities/failures.js';
import { getJobSet } from '../activities/read.js';
import type { Resource } from '../kube/client.js';
import { KubeError } from '../kube/errors.js';
import { follow, type Follower, type WatchOptions } from '../kube/watch.js';
import { Label, ttlWorkflowId } from '../model/api/names.js';
import { jobs, jobSets, services } from '../model/api/resources.js';
import type { JobSetRef } from '../model/api/types.js';
import { same } from '../model/digest.js';
import type { PodView } from '../model/pods/pod-view.js';
import { hasEnded, type JobView } from '../model/state/job-view.js';
import type { JobSetView } from '../model/state/jobset-view.js';
import { holds } from '../model/state/status.js';
import { clip, escapeMarkdown } from '../model/text.js';
import { ttlChangedSignal } from '../workflows/messages.js';
import { Cache, cachedJob, type CachedJob, cachedJobSet, type CachedJobSet, type Listener } from './cache.js';
import { JobCleanup } from './cleanup.js';
import { callTemporal, warner, type Watch } from './context.js';
import { Departures } from './departures.js';
import { HealthChecks } from './detectors/index.js';
import { InPlaceRestarts } from './in-place.js';
import { Workloads } from './kueue.js';
import type { NodeCache } from './nodes.js';
import { PodCache } from './pods.js';
import { SharedNodes } from './shared-nodes.js';
import { needsWorkflow, SignalSender, type Urgency } from './signals.js';
import { Trainings } from './training/index.js';
import { Waits } from './waits.js';
import { WorkQueue } from './work-queue.js';

/** How long the workflow that created a JobSet gets to show itself before we ask after it. */
const APPLIED_GRACE_MS = 500;
const LASTING_MS = 5000;
/** A watch that was broken for longer than this may have meant that no pod could start. */
const OUTAGE_MS = 1000;

export class Informer implements Listener {
  readonly cache = new Cache();
  readonly signals: SignalSender;
  readonly cleanup: JobCleanup;
  /** When each watch last heard from the API server. */
  readonly heardAt = new Map<string, number>();
  readonly brokenWatches = new Map<string, { error: Error; since: number }>();
  readonly pods: PodCache;
  private readonly waits: Waits;
  private readonly trainings: Trainings;
  private readonly sharedNodes: SharedNodes;
  private readonly health: HealthChecks;
  private readonly inPlace: InPlaceRestarts;
  readonly workloads: Workloads;
  private readonly claims: WorkQueue<JobSetRef>;
  private readonly ttls: WorkQueue<JobSetRef>;
  private readonly listed = new Set<string>();

  constructor(
    private readonly watch: Watch,
    readonly namespace: string | undefined,
    nodes: NodeCache,
  ) {
    this.signals = new SignalSender(watch, this.cache, (uid, regardless) => this.trainings.takeNews(uid, regardless));
    this.cleanup = new JobCleanup(watch, this.cache);
    const failed = warner(watch, 'cannot start the TTL; trying again');
    this.ttls = new WorkQueue<JobSetRef>((ref) => this.startTtl(ref), failed, watch.signal);
    this.workloads = new Workloads(watch);
    this.sharedNodes = new SharedNodes(watch);
    const settle = (ref: JobSetRef): Promise<void> => namingFailures(watch, ref, this.settleClaims(ref));
    this.claims = new WorkQueue(
      settle,
      warner(watch, 'cannot change whether a claim is retained; trying again'),
      watch.signal,
    );
    const departures = new Departures(watch, this.cache, (ref, job, urgency) =>
      this.signals.add(ref, urgency, { job: job.view }),
    );
    this.pods = new PodCache({
      changed: (uid) => this.podChanged(uid),
      killed: (pod) => this.podKilled(pod),
      seen: (before, after) => departures.see(before, after),
      failureChanged: () => this.cache.jobSets.forEach(({ ref }) => this.consider(ref)),
    });
    this.waits = new Waits(watch, this.cache, this.pods, (ref) => this.signals.add(ref, 'later', { pods: true }));
    const tell = (ref: JobSetRef): void =>
      this.signals.add(ref, this.cache.health.get(ref.uid)?.symptom ? 'now' : 'later', { health: true });
    this.trainings = new Trainings(watch, this.cache, this.pods, (ref, what) =>
      what === 'steps' ? this.signals.add(ref, 'later', { series: true }) : this.health.tell(ref),
    );
    this.health = new HealthChecks(watch, this.cache, this.pods, nodes, this.trainings, tell);
    this.inPlace = new InPlaceRestarts(watch, this.cache, this.pods, (ref, urgency) =>
      this.signals.add(ref, urgency, { inPlace: true }),
    );
  }

  get synced(): boolean {
    return this.cache.listener !== undefined;
  }

  async run(): Promise<void> {
    const { cache } = this;
    await Promise.all([
      this.pods.run(this.watch, this.namespace),
      this.follow(jobSets, {
        keep: (jobSet) => cachedJobSet(this.watch, jobSet),
        listed: cache.seeJobSets.bind(cache),
        changed: cache.seeJobSet.bind(cache),
      }),
      this.follow(jobs, {
        query: { labelSelector: Label.jobSetName },
        keep: cachedJob,
        listed: cache.seeJobs.bind(cache),
        changed: cache.seeJob.bind(cache),
      }),
      this.follow(services, {
        metadataOnly: true,
        keep: ({ metadata }) => `${metadata.namespace}/${metadata.name}`,
        listed: cache.seeServices.bind(cache),
        changed: cache.seeService.bind(cache),
      }),
    ]);
  }

  jobSet(before: CachedJobSet | undefined, after: CachedJobSet | undefined): void {
    const { ref } = (after ?? before) as CachedJobSet;
    const wasLive = before !== undefined && needsWorkflow(before.view);
    const isLive = after !== undefined && needsWorkflow(after.view);
    if (isLive && !wasLive) {
      this.signals.ensureWorkflow(ref, after.applied ? APPLIED_GRACE_MS : 0);
      // The watch of Jobs can run ahead of this one, and then had no one to tell.
      if (this.cache.jobCount(ref.uid) > 0) this.signals.add(ref, 'soon', { census: true });
    }
    if (after?.view.finished) this.signals.forget(ref);
    else if (wasLive && (!after || matters(before.view, after.view))) this.signals.add(ref, 'now', { jobSet: true });
    if (isLive !== wasLive || before?.status?.restarts !== after?.status?.restarts) this.waits.jobChanged(ref);
    this.consider(ref);
    if (!isLive) for (const job of this.cache.jobsOf(ref.uid)) this.cleanup.consider(job);
    if (after && after.expiresAt !== before?.expiresAt) this.ensureTtl(after);
    if (after && before && after.retention !== before.retention) this.ensureRetention(after);
    if (after) this.workloads.consider(after);
    if (after) this.sharedNodes.see(before, after);
    // Another installation has handed it over, or its label was lost.
    if (isLive && before && (before.anothers || (before.assigned !== after.assigned && before.view.revision > 0)))
      this.signals.add(ref, 'soon', { census: true });
  }

  job(before: JobView | undefined, after: CachedJob): void {
    this.cleanup.consider(after);
    const owner = after.owner && this.cache.jobSets.get(after.owner.uid);
    if (!owner || !needsWorkflow(owner.view)) return;
    // During an upgrade, a worker of format 1 may just have made the claims, to go with the JobSet.
    if (!before && this.cache.jobCount(owner.ref.uid) === 1) this.ensureRetention(owner);
    this.waits.jobChanged(owner.ref);
    this.consider(owner.ref);
    const isOld = after.view.attempt < (owner.status?.restarts ?? 0);
    const lastToGo = isOld && after.view.gone && !this.cache.hasDeletingJob(owner.ref.uid);
    // Of a Job that the workflow has deleted, only its going is news.
    const isGoing = isOld && after.view.deleting && !after.view.tracked && !after.view.gone;
    // The watch of pods may be behind, and be about to show that this success is none.
    const isDoubtful =
      after.view.succeeded &&
      !before?.succeeded &&
      this.pods
        .of(owner.ref.uid)
        .some(
          ({ job, phase, counts }) =>
            job === after.view.uid && (phase === 'Terminating' || phase === 'Running') && counts,
        );
    const urgency = lastToGo ? 'now' : isGoing ? 'along' : isDoubtful ? 'later' : urgencyOf(before, after.view, owner);
    this.signals.add(owner.ref, urgency, { job: after.view });
  }

  serviceGone({ ref, view }: CachedJobSet): void {
    if (needsWorkflow(view)) this.signals.add(ref, 'soon', { noService: true });
  }

  ensureTtl({ ref, view, expiresAt }: CachedJobSet): void {
    if (expiresAt !== undefined && !view.foreign && !view.deleting) this.ttls.add(ref.uid, ref);
  }

  private ensureRetention({ ref, view, retention }: CachedJobSet): void {
    if (retention && !view.foreign) this.claims.add(ref.uid, ref);
  }

  private async settleClaims(ref: JobSetRef): Promise<void> {
    const jobSet = await getJobSet(this.watch, ref);
    if (jobSet) await settleClaims(this.watch, jobSet);
  }

  /** Gives why no news comes, if a watch has been refused for a while. Services are not needed for that. */
  async checkWatches(): Promise<string | undefined> {
    const broken = this.brokenWatches.get(jobs.plural) ?? this.brokenWatches.get(jobSets.plural);
    const lasting = broken && performance.now() - broken.since > LASTING_MS && broken.error;
    const refused = lasting instanceof KubeError && (await kindOf(this.watch, lasting)) === 'Refused';
    const [before, now] = [this.cache.watchFailure, refused ? clip(lasting.explanation, 600) : undefined];
    this.cache.watchFailure = now;
    if (before && !now) this.tellAll();
    return now;
  }

  private consider(ref: JobSetRef): void {
    this.trainings.consider(ref);
    this.health.consider(ref);
    this.inPlace.consider(ref);
  }

  private podChanged(jobSetUid: string): void {
    const owner = this.cache.jobSets.get(jobSetUid);
    if (!owner) return;
    this.waits.podChanged(owner.ref);
    this.consider(owner.ref);
  }

  private podKilled({ jobSet, attempt, name: pod, node }: PodView): void {
    const owner = this.cache.jobSets.get(jobSet);
    const isOver = attempt < (owner?.status?.restarts ?? 0) || holds(owner?.status, 'Held');
    if (!owner || !needsWorkflow(owner.view) || !isOver) return;
    this.signals.add(owner.ref, 'later', { killed: [{ attempt, pod, node }] });
  }

  private follow<T extends { metadata: { resourceVersion: string } }, Kept>(
    resource: Resource<T>,
    { query, metadataOnly, ...handlers }: Follower<T, Kept> & Pick<WatchOptions, 'query' | 'metadataOnly'>,
  ): Promise<void> {
    const { kube, log, signal } = this.watch;
    const { namespace, brokenWatches } = this;
    const { plural } = resource;
    const alive = (): void => void this.heardAt.set(plural, performance.now());
    alive();
    const follower: Follower<T, Kept> = {
      ...handlers,
      listed: (all, version) => {
        handlers.listed(all, version);
        this.listed.add(plural);
        if (plural !== services.plural) this.tellAll();
      },
      alive,
      failed: (error) => {
        const since = brokenWatches.get(plural)?.since;
        if (!since) log.warn({ namespace, error: error.message }, `the watch of ${plural} broke`);
        brokenWatches.set(plural, { error, since: since ?? performance.now() });
      },
    };
    const opened = (): void => {
      const brokenMs = performance.now() - (brokenWatches.get(plural)?.since ?? Infinity);
      brokenWatches.delete(plural);
      if (plural === jobs.plural && brokenMs > OUTAGE_MS) this.tellOfOutage();
    };
    return follow(kube, resource, { namespace }, follower, { query, metadataOnly, signal, opened });
  }

  private tellOfOutage(): void {
    for (const { ref, view } of this.cache.jobSets.values()) {
      const isStarting =
        view.options.startupTimeout && this.cache.liveJobsOf(ref.uid).some((job) => !job.view.wasReady);
      if (isStarting) this.signals.add(ref, 'now', { outage: true });
    }
  }

  /** Events may have been missed, so every workflow is told how things stand, and first those with work to do. */
  private tellAll(): void {
    if (!this.listed.has(jobs.plural) || !this.listed.has(jobSets.plural)) return;
    const takesOver = !this.synced;
    this.cache.listener = this;
    for (const known of this.cache.jobSets.values()) {
      this.ensureTtl(known);
      this.ensureRetention(known);
      this.workloads.consider(known);
      this.sharedNodes.see(undefined, known);
      if (!needsWorkflow(known.view)) continue;
      if (this.cache.isSettled(known)) this.signals.routine.add(known.ref);
      else {
        this.signals.add(known.ref, 'soon', { census: true, resetSticky: takesOver });
        this.signals.ensureWorkflow(known.ref);
      }
      this.waits.jobChanged(known.ref);
      this.consider(known.ref);
    }
    this.cleanup.considerAll();
  }

  private async startTtl(ref: JobSetRef): Promise<void> {
    const { taskQueue } = this.watch;
    const options = {
      taskQueue,
      workflowId: ttlWorkflowId(taskQueue, ref.uid),
      args: [ref],
      signal: ttlChangedSignal,
      staticSummary: `Deletes ${escapeMarkdown(`${ref.namespace}/${ref.name}`)} when its TTL runs out`,
    };
    await callTemporal(this.watch, (temporal) => temporal.workflow.signalWithStart('jobSetTtl', options));
  }
}

/** Our own writes of the status and the ledger come back through the watch too, and are no news. */
function matters(before: JobSetView, after: JobSetView): boolean {
  const essence = ({ version, revision, statusDigest, ...rest }: JobSetView): object => rest;
  return after.revision < before.revision || !same(essence(before), essence(after));
}

function urgencyOf(before: JobView | undefined, after: JobView, owner: CachedJobSet): Urgency {
  if (after.failure && !before?.failure) return 'now';
  const ended = hasEnded(after) && !(before && hasEnded(before));
  const leaving = after.gone ?? (after.deleting && after.tracked);
  const outOfLine = (after.suspended ?? false) !== owner.view.suspend;
  const stopped = owner.view.suspend && before?.active && !after.active;
  return ended || leaving || outOfLine || stopped || (after.ready && owner.awaitsReadiness) ? 'soon' : 'later';
}
