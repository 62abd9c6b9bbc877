/** Reads the logs of the JobSets that have a `progress-timeout`, and concludes when one has made no progress. */
import { readProgress, UnreadableLog } from '../activities/progress.js';
import type { JobSetRef, Options } from '../model/api/types.js';
import type { Health } from '../model/pods/health.js';
import type { PodView } from '../model/pods/pod-view.js';
import { clip } from '../model/text.js';
import type { Watch } from './context.js';

/** So many reads in each timeout while there is progress, and in each from when there may have been none. */
const READS = { calm: 3, close: 20 };
const LEAST_PAUSE_MS = 1000;

/** One JobSet's pods, for as long as they and the options stay the same. Times are by `performance.now()`. */
export class HangDetector {
  private readonly heads = new Map<string, string>();
  /** The last progress came no earlier than this. */
  private quietSince = performance.now();
  private readUntil = performance.now();
  private allowedMs: number;
  private concluded: Health = {};

  constructor(
    private readonly watch: Watch,
    private readonly jobSet: JobSetRef,
    private readonly pods: readonly PodView[],
    private readonly options: Options & { progressTimeout: number },
  ) {
    this.allowedMs = options.progressGrace ?? options.progressTimeout;
    // The pods may have made their first progress before they were all ready, or before this worker began to watch.
    // But after a restart in place their logs still end with the progress of the attempt before.
    this.readUntil += pods[0]?.inPlaceAttempt ? LEAST_PAUSE_MS : -options.progressTimeout;
  }

  /** Gives what it concludes, and when to look again. */
  async look(): Promise<{ health: Health; againInMs: number }> {
    const { progressTimeout } = this.options;
    const [from, now] = [this.readUntil, performance.now()];
    if (now <= from) return { health: {}, againInMs: 2 * LEAST_PAUSE_MS };
    const dueAt = (): number => this.quietSince + this.allowedMs;
    try {
      if (await this.anyProgress(now - from)) {
        [this.quietSince, this.allowedMs] = [Math.max(from, this.quietSince), progressTimeout];
        this.concluded = {};
      } else if (now >= dueAt() && !this.concluded.symptom) {
        this.concluded = (await this.anyProgress(this.allowedMs)) ? {} : { symptom: this.symptom() };
      }
      this.readUntil = now;
    } catch (error) {
      if (!(error instanceof UnreadableLog)) throw error;
      const paused = { reason: 'LogUnreadable', message: clip(error.message, 400) };
      // Said once, since the words may differ from one try to the next.
      if (!this.concluded.paused) this.concluded = now >= dueAt() ? { paused } : {};
    }
    const untilDue = Math.max(dueAt() - performance.now(), progressTimeout / READS.close);
    const againInMs = Math.max(LEAST_PAUSE_MS, Math.min(progressTimeout / READS.calm, untilDue));
    return { health: this.concluded, againInMs };
  }

  /** Stops at the first log that has any. One that cannot be read matters only if none has. */
  private async anyProgress(ms: number): Promise<boolean> {
    const window = { namespace: this.jobSet.namespace, pattern: this.options.progressPattern, ms };
    let unreadable: Error | undefined;
    for (const { name: pod, container } of this.pods) {
      const before = this.heads.get(pod);
      const read = await readProgress(this.watch, window, { pod, container, head: before }).catch(
        (error: Error) => void (unreadable ??= error),
      );
      if (!read) continue;
      this.heads.set(pod, read.head);
      // After a rotation nothing is known of the time before it.
      if (before && read.head !== before) this.quietSince = performance.now();
      if (read.progress) return true;
    }
    if (unreadable) throw unreadable;
    return false;
  }

  private symptom(): Health['symptom'] {
    const logs = this.pods.map(({ name: pod, container }) => ({ pod, container, head: this.heads.get(pod) }));
    const { job = '', name: pod = '', inPlaceAttempt } = this.pods[0] ?? {};
    const { allowedMs: forMs } = this;
    return { reason: 'NoProgress', job, pod, logs, inPlaceAttempt, forMs, since: Date.now() - forMs };
  }
}
