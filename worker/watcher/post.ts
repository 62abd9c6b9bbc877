/** Watches one namespace, or the whole cluster, and passes each change on to whoever must act on it. */
import type { Resource } from '../../kube/client.js';
import { follow, type WatchOptions } from '../../kube/watch.js';
import { same } from '../../model/digest.js';
import { hasEnded, type JobView } from '../../model/job-view.js';
import type { JobSetView } from '../../model/jobset-view.js';
import { Label, ttlWorkflowId } from '../../model/names.js';
import { jobs, jobSets, services } from '../../model/resources.js';
import { escapeMarkdown } from '../../model/text.js';
import type { JobSetRef } from '../../model/types.js';
import { ttlChangedSignal } from '../../workflows/messages.js';
import { Agenda } from './agenda.js';
import { callTemporal, warner, type Watch } from './context.js';
import { Courier, needsWorkflow, type Urgency } from './courier.js';
import { Janitor } from './janitor.js';
import { type KnownJob, type KnownJobSet, type Listener, Mirror } from './mirror.js';

/** How long the workflow that created a JobSet gets to show itself before we ask after it. */
const APPLIED_GRACE_MS = 500;

export class Post implements Listener {
  readonly mirror: Mirror;
  readonly courier: Courier;
  readonly janitor: Janitor;
  /** When each watch last heard from the API server. */
  readonly heardAt = new Map<string, number>();
  private readonly ttls: Agenda<JobSetRef>;
  private readonly listed = new Set<string>();

  constructor(
    private readonly watch: Watch,
    readonly namespace: string | undefined,
  ) {
    this.mirror = new Mirror(watch);
    this.courier = new Courier(watch, this.mirror);
    this.janitor = new Janitor(watch, this.mirror);
    this.ttls = new Agenda<JobSetRef>(
      (ref) => this.startTtl(ref),
      warner(watch, 'cannot start the TTL; trying again'),
      watch.signal,
    );
  }

  get synced(): boolean {
    return this.mirror.listener !== undefined;
  }

  async run(): Promise<void> {
    const { mirror } = this;
    await Promise.all([
      this.follow(jobSets, mirror.seeJobSets.bind(mirror), mirror.seeJobSet.bind(mirror)),
      this.follow(jobs, mirror.seeJobs.bind(mirror), mirror.seeJob.bind(mirror), {
        query: { labelSelector: Label.jobSetName },
      }),
      this.follow(services, mirror.seeServices.bind(mirror), mirror.seeService.bind(mirror), { metadataOnly: true }),
    ]);
  }

  jobSet(before: KnownJobSet | undefined, after: KnownJobSet | undefined): void {
    const { ref } = (after ?? before) as KnownJobSet;
    const wasLive = before !== undefined && needsWorkflow(before.view);
    const isLive = after !== undefined && needsWorkflow(after.view);
    if (isLive && !wasLive) {
      this.courier.ensureWorkflow(ref, after.applied ? APPLIED_GRACE_MS : 0);
      // The watch of Jobs can run ahead of this one, and then had no one to tell.
      if (this.mirror.jobCount(ref.uid) > 0) this.courier.post(ref, 'soon', { census: true });
    }
    if (after?.view.finished) this.courier.forget(ref);
    else if (wasLive && (!after || matters(before.view, after.view))) this.courier.post(ref, 'now', { jobSet: true });
    if (!isLive) for (const job of this.mirror.jobsOf(ref.uid)) this.janitor.consider(job);
    if (after && after.expiresAt !== before?.expiresAt) this.ensureTtl(after);
  }

  job(before: JobView | undefined, after: KnownJob): void {
    this.janitor.consider(after);
    const owner = after.owner && this.mirror.jobSets.get(after.owner.uid);
    if (!owner || !needsWorkflow(owner.view)) return;
    const isOld = after.view.attempt < (owner.status?.restarts ?? 0);
    const lastToGo = isOld && after.view.gone && !this.mirror.hasDeletingJob(owner.ref.uid);
    this.courier.post(owner.ref, lastToGo ? 'now' : urgencyOf(before, after.view, owner), { job: after.view });
  }

  serviceGone({ ref, view }: KnownJobSet): void {
    if (needsWorkflow(view)) this.courier.post(ref, 'soon', { noService: true });
  }

  ensureTtl({ ref, view, expiresAt }: KnownJobSet): void {
    if (expiresAt !== undefined && !view.foreign && !view.deleting) this.ttls.add(ref.uid, ref);
  }

  private follow<T extends { metadata: { resourceVersion: string } }>(
    resource: Resource<T>,
    listed: (all: T[]) => void,
    changed: (object: T, deleted: boolean) => void,
    options: Omit<WatchOptions, 'signal'> = {},
  ): Promise<void> {
    const { kube, log, signal } = this.watch;
    const { namespace } = this;
    let broken = false;
    const alive = (): void => {
      broken = false;
      this.heardAt.set(resource.plural, performance.now());
    };
    alive();
    const follower = {
      listed: (all: T[]): void => {
        listed(all);
        this.afterList(resource.plural);
      },
      changed,
      alive,
      failed: (error: Error): void => {
        if (!broken) log.warn({ namespace, error: error.message }, `the watch of ${resource.plural} broke`);
        broken = true;
      },
    };
    return follow(kube, resource, { namespace }, follower, { ...options, signal });
  }

  /** Events may have been missed, so every workflow is told how things stand. */
  private afterList(plural: string): void {
    this.listed.add(plural);
    if (plural === services.plural || !this.listed.has(jobs.plural) || !this.listed.has(jobSets.plural)) return;
    this.mirror.listener = this;
    for (const known of this.mirror.jobSets.values()) {
      this.ensureTtl(known);
      if (!needsWorkflow(known.view)) continue;
      this.courier.post(known.ref, 'soon', { census: true });
      this.courier.ensureWorkflow(known.ref);
    }
    this.janitor.considerAll();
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

function urgencyOf(before: JobView | undefined, after: JobView, owner: KnownJobSet): Urgency {
  if (after.failure && !before?.failure) return 'now';
  const ended = hasEnded(after) && !(before && hasEnded(before));
  const leaving = after.gone ?? (after.deleting && after.tracked);
  const outOfLine = (after.suspended ?? false) !== owner.view.suspend;
  const stopped = owner.view.suspend && before?.active && !after.active;
  return ended || leaving || outOfLine || stopped || (after.ready && owner.awaitsReadiness) ? 'soon' : 'later';
}
