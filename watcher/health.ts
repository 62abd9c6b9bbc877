/** Looks out for hangs and lost nodes, for the JobSets that ask. Of a healthy one there is nothing to say. */
import type { JobSetRef } from '../model/api/types.js';
import { digest, same } from '../model/digest.js';
import { type Health, podsToRead } from '../model/pods/health.js';
import type { PodView } from '../model/pods/pod-view.js';
import type { JobView } from '../model/state/job-view.js';
import type { Cache } from './cache.js';
import { warner, type Watch } from './context.js';
import { HangDetector } from './hangs.js';
import type { NodeCache } from './nodes.js';
import type { PodCache } from './pods.js';
import { needsWorkflow } from './signals.js';
import { WorkQueue } from './work-queue.js';

/** Changes of pods come in bursts. */
const SETTLE_MS = 500;

export class HealthChecks {
  private readonly hangs = new Map<string, { key: string; detector: HangDetector; dueAt: number; health: Health }>();
  private readonly ofNodes = new Map<string, Health>();
  /** Apart from each other, since the log on a lost node is slow to fail. */
  private readonly queues: WorkQueue<JobSetRef>[];

  constructor(
    private readonly watch: Watch,
    private readonly cache: Cache,
    private readonly pods: PodCache,
    private readonly nodes: NodeCache,
    /** Called when `cache.health` has changed. */
    private readonly changed: (jobSet: JobSetRef) => void,
  ) {
    const checks = [(ref: JobSetRef) => this.checkLogs(ref), (ref: JobSetRef) => Promise.resolve(this.checkNodes(ref))];
    this.queues = checks.map((check) => {
      const work = async (ref: JobSetRef): Promise<void> => {
        const againInMs = await check(ref);
        if (againInMs < Infinity) queue.add(ref.uid, ref, againInMs);
        this.tell(ref);
      };
      const queue: WorkQueue<JobSetRef> = new WorkQueue(work, warner(watch, 'cannot check the pods'), watch.signal);
      return queue;
    });
  }

  /** For a change of the JobSet, its Jobs or its pods. */
  consider(ref: JobSetRef): void {
    const wasChecked = [this.hangs, this.ofNodes, this.cache.health].some((map) => map.has(ref.uid));
    if (this.needsPods(ref) || wasChecked) for (const queue of this.queues) queue.add(ref.uid, ref, SETTLE_MS);
  }

  private needsPods({ uid }: JobSetRef): boolean {
    const { view, restartsInPlace } = this.cache.jobSets.get(uid) ?? {};
    return Boolean(view?.options.progressTimeout ?? view?.options.nodeFailureTimeout ?? restartsInPlace);
  }

  private subjectOf({ uid }: JobSetRef): { jobs: Map<string, JobView>; pods: PodView[] } {
    const jobs = new Map(this.cache.liveJobsOf(uid).map(({ view }) => [view.uid, view]));
    return { jobs, pods: this.pods.of(uid).filter(({ job }) => jobs.has(job)) };
  }

  /** Gives when to look again. The time runs once all Jobs have been ready: until then it is the start-up timeout's. */
  private async checkLogs(ref: JobSetRef): Promise<number> {
    const { view: { options = {} } = {}, status = {} } = this.cache.jobSets.get(ref.uid) ?? {};
    const { progressTimeout, progressGrace, progressPattern, progressRole } = options;
    const { jobs, pods } = this.subjectOf(ref);
    const started = [...jobs.values()].every((job) => job.wasReady ?? showsReadiness(job, pods));
    const { currentInPlaceRestartAttempt: current, previousInPlaceRestartAttempt: previous = -1 } = status;
    const atBarrier =
      previous >= (current ?? 0) ||
      pods.some(({ phase, inPlaceAttempt = current }) => phase === 'Running' && inPlaceAttempt !== current);
    const chosen = started && !atBarrier && !this.pods.failure ? podsToRead(pods, progressRole) : [];
    if (!progressTimeout || chosen.length === 0) {
      this.hangs.delete(ref.uid);
      return Infinity;
    }

    const settings = { progressTimeout, progressGrace, progressPattern };
    const key = digest([chosen.map(({ uid }) => uid), settings, current]);
    let entry = this.hangs.get(ref.uid);
    if (entry?.key !== key) {
      entry = { key, detector: new HangDetector(this.watch, ref, chosen, settings), dueAt: 0, health: {} };
      this.hangs.set(ref.uid, entry);
    }
    if (entry.dueAt <= performance.now() + 1) {
      const { health, againInMs } = await entry.detector.look();
      Object.assign(entry, { health, dueAt: performance.now() + againInMs });
    }
    return entry.dueAt - performance.now();
  }

  /** Gives when to look again. */
  private checkNodes(ref: JobSetRef): number {
    const { nodeFailureTimeout: forMs } = this.cache.jobSets.get(ref.uid)?.view.options ?? {};
    const { jobs, pods } = this.subjectOf(ref);
    if (!forMs || jobs.size === 0) {
      this.nodes.leave(ref.uid);
      this.ofNodes.delete(ref.uid);
      return Infinity;
    }
    this.nodes.use(ref.uid, () => this.queues[1]?.add(ref.uid, ref));

    // A Job that has replaced an evicted pod, and is ready again, no longer needs it.
    const isNeeded = ({ phase, job }: PodView): boolean =>
      phase === 'Running' || phase === 'Pending' || (phase === 'Terminating' && !jobs.get(job)?.ready);
    const [first] = (this.pods.failure ? [] : pods.filter(isNeeded))
      .flatMap(({ name: pod, job, node }) => (node ? { lost: { pod, job, node }, at: this.nodes.downSince(node) } : []))
      .filter(({ at }) => at < Infinity)
      .sort((a, b) => a.at - b.at || (a.lost.pod < b.lost.pod ? -1 : 1));
    const leftMs = (first?.at ?? Infinity) + forMs - performance.now();
    const known = this.ofNodes.get(ref.uid)?.symptom;
    const since = known?.pod === first?.lost.pod && known ? known.since : Math.round(Date.now() + leftMs - forMs);
    const symptom = first && leftMs <= 0 ? ({ ...first.lost, reason: 'NodeLost', forMs, since } as const) : undefined;
    this.ofNodes.set(ref.uid, { symptom, paused: this.nodes.paused });
    return symptom ? Infinity : leftMs;
  }

  private tell(ref: JobSetRef): void {
    const { health: all, jobSets } = this.cache;
    const { view } = jobSets.get(ref.uid) ?? {};
    const [ofNodes, ofLogs] = [this.ofNodes.get(ref.uid), this.hangs.get(ref.uid)?.health];
    const { failure: message } = this.pods;
    const blind = message && this.needsPods(ref) ? { reason: 'PodsUnreadable', message } : undefined;
    const health = { symptom: ofNodes?.symptom ?? ofLogs?.symptom, paused: blind ?? ofNodes?.paused ?? ofLogs?.paused };
    if (same(health, all.get(ref.uid) ?? {})) return;
    if (health.symptom ?? health.paused) all.set(ref.uid, health);
    else all.delete(ref.uid);
    if (view && needsWorkflow(view)) this.changed(ref);
  }
}

/** A watcher that has just taken over has not seen the Job be ready. Its present pods may show that it was. */
function showsReadiness({ uid, parallelism }: JobView, pods: PodView[]): boolean {
  const own = pods.filter(({ job, phase }) => job === uid && (phase === 'Running' || phase === 'Pending'));
  return own.length >= Math.max(1, parallelism) && own.every(({ phase, wasReady }) => phase === 'Running' && wasReady);
}
