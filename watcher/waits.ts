/** Concludes why a JobSet's Jobs are not ready. Of a JobSet that starts promptly, or runs, there is nothing to say. */
import type { Wait } from '../model/api/report.js';
import type { JobSetRef } from '../model/api/types.js';
import { same } from '../model/digest.js';
import { isOrdinary, lacksPods, type PodsNews, type UnreadyJob, waitsOf } from '../model/pods/waits.js';
import { holds } from '../model/state/status.js';
import type { Cache, CachedJob } from './cache.js';
import { warner, type Watch } from './context.js';
import type { CachedPod, PodCache } from './pods.js';
import { needsWorkflow } from './signals.js';
import { Warnings } from './warnings.js';
import { WorkQueue } from './work-queue.js';

/** How long a trouble, and a wait that every pod has, must last to be told. */
const PATIENCE_MS = { trouble: 2000, ordinary: 10_000 };
const LOOK_MS = { least: 1000, most: 30_000 };

export class Waits {
  private readonly unreadySince = new Map<string, number>();
  private readonly queue: WorkQueue<JobSetRef>;
  private readonly warnings: Warnings;

  constructor(
    watch: Watch,
    private readonly cache: Cache,
    private readonly pods: PodCache,
    /** Called when `cache.podsNews` has changed. */
    private readonly changed: (jobSet: JobSetRef) => void,
  ) {
    const look = (ref: JobSetRef): Promise<void> => Promise.resolve(this.look(ref));
    this.queue = new WorkQueue(look, warner(watch, 'cannot tell why pods wait'), watch.signal);
    this.warnings = new Warnings(watch, (ref) => this.podChanged(ref));
  }

  jobChanged(ref: JobSetRef): void {
    this.queue.add(ref.uid, ref, LOOK_MS.least);
  }

  /** The longer a trouble has lasted, the less often it is told anew, so that pods that flap cost little history. */
  podChanged(ref: JobSetRef): void {
    const since = this.unreadySince.get(ref.uid);
    if (since === undefined) return;
    this.queue.add(ref.uid, ref, Math.min(Math.max(LOOK_MS.least, (performance.now() - since) / 10), LOOK_MS.most));
  }

  private look(ref: JobSetRef): void {
    const { podsNews, jobSets } = this.cache;
    const known = jobSets.get(ref.uid);
    const isLive = known !== undefined && needsWorkflow(known.view);
    const attempt = this.cache.attemptOf(ref.uid);
    const jobs = this.cache.liveJobsOf(ref.uid);
    if (jobs.every(({ view }) => view.ready)) {
      this.unreadySince.delete(ref.uid);
      this.warnings.leave(ref);
      if (podsNews.delete(ref.uid) && isLive) this.changed(ref);
      return;
    }
    const since = this.unreadySince.get(ref.uid) ?? performance.now();
    this.unreadySince.set(ref.uid, since);
    const lastedMs = performance.now() - since;
    // A watcher that has just begun leaves what the last one said until it knows as much.
    const isTold = holds(known?.status, 'PodsNotReady') && !podsNews.has(ref.uid);
    if (lastedMs < PATIENCE_MS.ordinary || !this.pods.current) this.podChanged(ref);
    if (lastedMs < (isTold ? PATIENCE_MS.ordinary : PATIENCE_MS.trouble)) return;
    const news = { attempt, ...(this.pods.current ? this.conclude(ref, jobs, lastedMs) : this.guess(jobs, lastedMs)) };
    if (same(news, podsNews.get(ref.uid))) return;
    podsNews.set(ref.uid, news);
    this.changed(ref);
  }

  private conclude(ref: JobSetRef, jobs: CachedJob[], lastedMs: number): Omit<PodsNews, 'attempt'> {
    const byJob = new Map(jobs.map(({ view }) => [view.uid, [] as CachedPod[]]));
    for (const pod of this.pods.of(ref.uid)) byJob.get(pod.job)?.push(pod);
    const now = performance.now();
    const ifLasting = (pod: CachedPod): CachedPod => {
      if (!pod.wait || now - pod.since >= PATIENCE_MS[isOrdinary(pod.wait) ? 'ordinary' : 'trouble']) return pod;
      this.podChanged(ref);
      return { ...pod, wait: undefined };
    };
    const unready = jobs.flatMap(({ name, view }): UnreadyJob[] =>
      view.ready ? [] : [{ ...view, name, pods: byJob.get(view.uid)?.map(ifLasting) ?? [] }],
    );
    const unexplained = unready.filter(
      (job) => lacksPods(job) || job.pods.some(({ wait }) => wait && isOrdinary(wait)),
    );
    const warnings = unexplained.length > 0 ? this.warnings.use(ref) : void this.warnings.leave(ref);
    const waits = waitsOf(unready, (uid) => warnings?.latest.get(uid)?.warning);
    const running = [...byJob.values()].some((pods) => pods.some(({ phase }) => phase === 'Running'));
    return { running, waits: [...waits, ...unknown(unexplained, warnings?.failure, lastedMs)] };
  }

  /** Without pods to go by, a Job that is active counts as running. */
  private guess(jobs: CachedJob[], lastedMs: number): Omit<PodsNews, 'attempt'> {
    const unready = jobs.filter(({ view }) => !view.ready);
    return { running: jobs.some(({ view }) => view.active), waits: unknown(unready, this.pods.failure, lastedMs) };
  }
}

/** Names the permission for lack of which a wait has no cause. */
function unknown(jobs: { name: string }[], message: string | undefined, lastedMs: number): Wait[] {
  const [example = ''] = jobs.map(({ name }) => name).sort();
  if (!message || lastedMs < PATIENCE_MS.ordinary) return [];
  return [{ reason: 'PodsUnknown', message, kind: 'Job', count: jobs.length, example }];
}
