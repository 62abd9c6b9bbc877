/** Looks after the Jobs that no workflow will: those whose JobSet is gone, deleting, finished or another controller's. */
import pLimit from 'p-limit';
import { deleteJob } from '../activities/delete-jobs.js';
import { namingFailures } from '../activities/failures.js';
import { forceOverduePods, podsOf } from '../activities/old-pods.js';
import { getJobSet, inspect, isAnothers } from '../activities/read.js';
import { releaseJob } from '../activities/release.js';
import type { JobSetRef } from '../model/api/types.js';
import { hasEnded } from '../model/state/job-view.js';
import type { CachedJob, Cache } from './cache.js';
import { warner, type Watch } from './context.js';
import { needsWorkflow } from './signals.js';
import { WorkQueue } from './work-queue.js';

/** The workflow of a JobSet that has just finished is doing the same work. */
const HEAD_START_MS = 2000;
const POD_CHECK_MS = 5000;

export class JobCleanup {
  private readonly owners: WorkQueue<JobSetRef>;
  private readonly orphans: WorkQueue<CachedJob>;
  /** Jobs that we have released, until the watch shows it. */
  private readonly released = new Set<string>();

  constructor(
    private readonly watch: Watch,
    private readonly cache: Cache,
  ) {
    const failed = warner(watch, 'cannot clean up Jobs; trying again');
    const tidy = (owner: JobSetRef): Promise<void> => namingFailures(watch, owner, this.tidy(owner));
    this.owners = new WorkQueue<JobSetRef>(tidy, failed, watch.signal);
    this.orphans = new WorkQueue<CachedJob>((job) => this.release(job, job.namespace), failed, watch.signal);
  }

  consider(job: CachedJob): void {
    const { owner, view } = job;
    if (!view.tracked || view.gone) this.released.delete(view.uid);
    if (view.gone) return;
    if (!owner) return view.tracked && this.orphans.add(view.uid, job);

    const { view: jobSet, anothers } = this.cache.jobSets.get(owner.uid) ?? {};
    if (jobSet && (needsWorkflow(jobSet) || (anothers && !jobSet.deleting))) return;
    const finished = jobSet?.finished && !jobSet.deleting && !jobSet.foreign;
    const toStop = finished && (view.deleting ? jobSet.options.forceDeleteAfter !== undefined : !hasEnded(view));
    if (view.tracked || toStop) this.owners.add(owner.uid, owner, finished ? HEAD_START_MS : 20);
  }

  considerAll(): void {
    this.released.clear();
    for (const job of this.cache.jobs.values()) this.consider(job);
  }

  private async tidy(owner: JobSetRef): Promise<void> {
    const { kube, call } = this.watch;
    const isDone = ({ view }: CachedJob): boolean => !view.tracked && !view.deleting && hasEnded(view);
    if (this.cache.jobsOf(owner.uid).every(isDone)) return;
    // The watch of JobSets may lag behind that of Jobs, so only a read shows that an owner is gone.
    const live = await getJobSet(this.watch, owner);
    const jobSet = live && inspect(this.watch, live).view;
    if (jobSet && (needsWorkflow(jobSet) || (isAnothers(this.watch, live) && !jobSet.deleting))) return;

    // What a deleted JobSet leaves is the garbage collector's to delete, or to spare.
    const finished = jobSet?.finished && !jobSet.deleting && !jobSet.foreign;
    const owned = this.cache.jobsOf(owner.uid);
    await pLimit(50).map(owned, async (job) => {
      const { namespace, name, view } = job;
      if (finished && !hasEnded(view) && !view.deleting) {
        await deleteJob(kube, { namespace, name, uid: view.uid }, { ...call, lane: owner.uid });
      } else {
        await this.release(job, owner.uid);
      }
    });

    const afterMs = finished ? jobSet.options.forceDeleteAfter : undefined;
    if (afterMs === undefined || !owned.some(({ view }) => view.deleting)) return;
    const dueAt = await forceOverduePods(this.watch, owner, await podsOf(this.watch, owner), afterMs);
    this.owners.add(owner.uid, owner, Math.max(100, Math.min((dueAt ?? Infinity) - Date.now(), POD_CHECK_MS)));
  }

  private async release({ namespace, name, view: { uid, tracked } }: CachedJob, lane: string): Promise<void> {
    if (!tracked || this.released.has(uid)) return;
    await releaseJob(this.watch.kube, { namespace, name, uid }, { ...this.watch.call, lane });
    if (this.cache.jobs.get(uid)?.view.tracked) this.released.add(uid);
  }
}
