/** Tells the workflows of JobSets that restart in place when their pods begin to gather, and when all are there. */
import type { JobSetRef } from '../model/api/types.js';
import { same } from '../model/digest.js';
import { concludeInPlace } from '../model/pods/in-place.js';
import type { Cache } from './cache.js';
import { warner, type Watch } from './context.js';
import type { PodCache } from './pods.js';
import { needsWorkflow, type Urgency } from './signals.js';
import { WorkQueue } from './work-queue.js';

/** Each look goes through all pods, so the more there are, the more changes share one. */
const MS_PER_POD = 0.02;

export class InPlaceRestarts {
  private readonly queue: WorkQueue<JobSetRef>;

  constructor(
    watch: Watch,
    private readonly cache: Cache,
    private readonly pods: PodCache,
    /** Called when `cache.inPlace` has changed. */
    private readonly changed: (jobSet: JobSetRef, urgency: Urgency) => void,
  ) {
    const look = (ref: JobSetRef): Promise<void> => Promise.resolve(this.look(ref));
    this.queue = new WorkQueue(look, warner(watch, 'cannot follow the restarts in place'), watch.signal);
  }

  /** For a change of the JobSet, its Jobs or its pods. */
  consider(ref: JobSetRef): void {
    if (!this.cache.jobSets.get(ref.uid)?.restartsInPlace && !this.cache.inPlace.has(ref.uid)) return;
    this.queue.add(ref.uid, ref, this.pods.countOf(ref.uid) * MS_PER_POD);
  }

  private look(ref: JobSetRef): void {
    const { inPlace, jobSets } = this.cache;
    const known = jobSets.get(ref.uid);
    const jobs = this.cache.liveJobsOf(ref.uid).map(({ view }) => view);
    const pods = this.pods.of(ref.uid).sort((a, b) => a.inPlaceSince - b.inPlaceSince);
    const [before, news] = [
      inPlace.get(ref.uid),
      concludeInPlace(jobs, pods, known?.status?.currentInPlaceRestartAttempt),
    ];
    if (same(news, before)) return;
    if (news) inPlace.set(ref.uid, news);
    else inPlace.delete(ref.uid);
    if (known && needsWorkflow(known.view)) this.changed(ref, news?.gathering ? 'now' : 'later');
  }
}
