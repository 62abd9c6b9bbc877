/** Runs the detectors' observers for the JobSets that ask. Of a healthy JobSet there is nothing to say. */
import type { JobSetRef } from '../../model/api/types.js';
import type { Health, Reason } from '../../model/detectors/symptom.js';
import { same } from '../../model/digest.js';
import type { Cache } from '../cache.js';
import { warner, type Watch } from '../context.js';
import { NodeCache } from '../nodes.js';
import { PodCache } from '../pods.js';
import { needsWorkflow } from '../signals.js';
import type { Trainings } from '../training/index.js';
import { WorkQueue } from '../work-queue.js';
import { hangObserver } from './hang.js';
import { lostNodeObserver } from './lost-node.js';
import { nodeWarningObserver } from './node-warning.js';
import type { Observer } from './observer.js';

/** Changes of pods come in bursts. */
const SETTLE_MS = 500;

/** Each observer has a queue of its own, since the log on a lost node is slow to fail. */
type Lane = Readonly<{ observer: Observer; queue: WorkQueue<JobSetRef>; concluded: Map<string, Health> }>;

export class HealthChecks {
  private readonly lanes: Lane[];

  constructor(
    watch: Watch,
    private readonly cache: Cache,
    private readonly pods: PodCache,
    nodes: NodeCache,
    private readonly trainings: Trainings,
    /** Called when `cache.health` has changed. */
    private readonly changed: (jobSet: JobSetRef) => void,
  ) {
    // The workflow hears the symptom of the first that has one. It notices a late start by itself.
    const observers: Record<Exclude<Reason, 'StartupTimeout'>, Observer> = {
      NodeLost: lostNodeObserver(nodes, trainings),
      NodeWarning: nodeWarningObserver(nodes),
      NoProgress: hangObserver(watch, trainings),
    };
    this.lanes = Object.values(observers).map((observer) => {
      const queue = new WorkQueue<JobSetRef>(
        (ref) => this.look(lane, ref),
        warner(watch, 'cannot check the pods'),
        watch.signal,
      );
      const lane: Lane = { observer, queue, concluded: new Map() };
      return lane;
    });
  }

  /** For a change of the JobSet, its Jobs or its pods. */
  consider(ref: JobSetRef): void {
    const wasChecked = this.cache.health.has(ref.uid) || this.lanes.some(({ concluded }) => concluded.has(ref.uid));
    if (this.needsPods(ref) || wasChecked) for (const { queue } of this.lanes) queue.add(ref.uid, ref, SETTLE_MS);
  }

  private needsPods({ uid }: JobSetRef): boolean {
    const known = this.cache.jobSets.get(uid);
    return Boolean(
      known?.restartsInPlace || this.lanes.some(({ observer }) => known && observer.isOn(known.view.options)),
    );
  }

  private async look({ observer, queue, concluded }: Lane, ref: JobSetRef): Promise<void> {
    const { uid } = ref;
    const known = this.cache.jobSets.get(uid);
    const jobs = known && observer.isOn(known.view.options) ? this.cache.liveJobsOf(uid).map(({ view }) => view) : [];
    const live = new Set(jobs.map((job) => job.uid));
    const pods = this.pods.failure ? [] : this.pods.of(uid).filter(({ job }) => live.has(job));
    const seen =
      known && jobs.length > 0 ? await observer.look({ ...known, jobs, pods }, () => queue.add(uid, ref)) : undefined;
    if (seen) concluded.set(uid, seen.health);
    else if (concluded.delete(uid)) observer.forget(uid);
    if (seen && seen.againInMs < Infinity) queue.add(uid, ref, seen.againInMs);
    this.tell(ref);
  }

  tell(ref: JobSetRef): void {
    const { health: all, jobSets } = this.cache;
    const { view } = jobSets.get(ref.uid) ?? {};
    const concluded = this.lanes.flatMap((lane) => lane.concluded.get(ref.uid) ?? []);
    const { failure: message } = this.pods;
    const blind = message && this.needsPods(ref) ? { reason: 'PodsUnreadable', message } : undefined;
    const symptom = concluded.find((each) => each.symptom)?.symptom;
    const paused = blind ?? concluded.find((each) => each.paused)?.paused;
    const health: Health = {
      ...concluded.find((each) => each.progressed ?? each.finished),
      ...this.trainings.sicknessOf(ref.uid),
      symptom,
      paused,
    };
    if (same(health, all.get(ref.uid) ?? {})) return;
    if (Object.values(health).some(Boolean)) all.set(ref.uid, health);
    else all.delete(ref.uid);
    if (view && needsWorkflow(view)) this.changed(ref);
  }
}
