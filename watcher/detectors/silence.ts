/** Times the silence of one JobSet's pods, while they and the options stay the same. Times are by `performance.now()`. */
import { followProgress, readProgress, UnreadableLog } from '../../activities/progress.js';
import type { Options } from '../../model/api/options.js';
import type { JobSetRef } from '../../model/api/types.js';
import type { Health, ReadLog } from '../../model/detectors/symptom.js';
import type { PodView } from '../../model/pods/pod-view.js';
import { clip } from '../../model/text.js';
import type { Watch } from '../context.js';
import type { Observation } from './observer.js';

/** Reads for each timeout: normally, and at most when its end is near. */
const READS = { calm: 3, close: 20 };
const LEAST_PAUSE_MS = 1000;
/** So many logs are read each time. The others are read only before a hang is called. */
const USUAL_LOGS = 8;

/** Each is a connection to the API server. */
const MOST_FOLLOWED = 8;

const NONE_YET = {
  reason: 'NoProgressYet',
  message:
    'no attempt has shown progress yet, so silence is not taken for a hang. Check progress-pattern, and that the ' +
    'program ends its lines and does not buffer them; or set progress-grace',
};

type Settings = Pick<Options, 'progressGrace' | 'progressPattern'> & {
  progressTimeout: number;
  /** What counts as progress, as a digest, and whether the ledger says that there has been any. */
  sought: string;
  hasProgressed: boolean;
  hasRestarted: boolean;
};

export class Silence {
  private readonly heads = new Map<string, string>();
  /** The logs that rotate with no progress in sight. Since these are followed, no line of theirs is missed. */
  private readonly followed = new Set<string>();
  private readonly ended = new AbortController();
  /** The last progress came no earlier than this. */
  private quietSince = performance.now();
  private readUntil = performance.now();
  private allowedMs: number;
  private concluded: Health = {};
  /** Whether any of these pods has shown progress. Undefined until one has, or all logs have been read whole. */
  private hasWriter?: boolean;

  constructor(
    private readonly watch: Watch,
    private readonly jobSet: JobSetRef,
    /** The one that last showed progress is moved to the front. */
    private pods: readonly PodView[],
    private readonly settings: Settings,
  ) {
    this.allowedMs = settings.progressGrace ?? settings.progressTimeout;
    // The pods may have made their first progress before they were all ready, or before this worker began to watch.
    this.readUntil += settings.hasRestarted ? LEAST_PAUSE_MS : -settings.progressTimeout;
  }

  async look(): Promise<Observation> {
    const { progressTimeout, sought, hasProgressed } = this.settings;
    const [from, now] = [this.readUntil, performance.now()];
    if (now <= from) return { health: {}, againInMs: 2 * LEAST_PAUSE_MS };
    const dueAt = (): number => this.quietSince + this.allowedMs;
    try {
      if (await this.anyProgress(this.pods.slice(0, USUAL_LOGS), now - from)) {
        [this.quietSince, this.allowedMs] = [Math.max(from, this.quietSince), progressTimeout];
        this.concluded = {};
      } else if (now >= dueAt() && !this.concluded.symptom) {
        this.concluded = await this.judge();
      }
      this.readUntil = now;
    } catch (error) {
      if (!(error instanceof UnreadableLog)) throw error;
      const paused = { reason: 'LogUnreadable', message: clip(error.message, 400) };
      // Said once, since the words may differ from one try to the next.
      if (this.concluded.paused?.reason !== paused.reason) this.concluded = now >= dueAt() ? { paused } : {};
    }
    const untilDue = Math.max(dueAt() - performance.now(), progressTimeout / READS.close);
    const againInMs = Math.max(LEAST_PAUSE_MS, Math.min(progressTimeout / READS.calm, untilDue));
    return {
      health: { ...this.concluded, progressed: this.hasWriter && !hasProgressed ? sought : undefined },
      againInMs,
    };
  }

  /** For when the usual logs have been silent for too long. */
  private async judge(): Promise<Health> {
    if (await this.anyProgress(this.pods, this.allowedMs)) return {};
    this.hasWriter ??= await this.anyProgress(this.pods, Infinity);
    const { hasProgressed, progressGrace } = this.settings;
    if (this.hasWriter || hasProgressed || progressGrace !== undefined) return { symptom: this.symptom() };
    this.quietSince = performance.now();
    return { paused: NONE_YET };
  }

  /** Stops at the first log that has any. One that cannot be read matters only if none has. */
  private async anyProgress(pods: readonly PodView[], ms: number): Promise<boolean> {
    const window = { namespace: this.jobSet.namespace, pattern: this.settings.progressPattern, ms };
    let unreadable: Error | undefined;
    for (const pod of pods) {
      const log = this.logOf(pod);
      const read = await readProgress(this.watch, window, log).catch((error: Error) => void (unreadable ??= error));
      if (!read) continue;
      this.heads.set(pod.name, read.head);
      // After a rotation nothing is known of the time before it.
      if (read.rotated) this.quietSince = performance.now();
      if (read.rotated && !read.matched) this.follow(log);
      if (read.matched) [this.hasWriter, this.pods] = [true, [pod, ...this.pods.filter((each) => each !== pod)]];
      if (read.matched || read.rotated) return true;
    }
    if (unreadable) throw unreadable;
    return false;
  }

  private logOf({ name: pod, container }: PodView): ReadLog {
    return { pod, container, head: this.followed.has(pod) ? undefined : this.heads.get(pod) };
  }

  private follow(log: ReadLog): void {
    if (this.followed.size >= MOST_FOLLOWED) return;
    this.followed.add(log.pod);
    const window = { namespace: this.jobSet.namespace, pattern: this.settings.progressPattern };
    void followProgress(this.watch, window, log, AbortSignal.any([this.watch.signal, this.ended.signal])).then(
      (matched) => {
        this.followed.delete(log.pod);
        // A stream that broke may have missed a line, and the next read shows whether a rotation took it.
        if (matched) [this.hasWriter, this.quietSince, this.concluded] = [true, performance.now(), {}];
      },
    );
  }

  end(): void {
    this.ended.abort();
  }

  /** It is the Job that last showed progress that fails, and not a quiet one beside it. */
  private symptom(): Health['symptom'] {
    const logs = this.pods.slice(0, USUAL_LOGS).map((pod) => this.logOf(pod));
    const { job = '', name: pod = '', inPlaceAttempt } = this.pods[0] ?? {};
    const [forMs, more] = [this.allowedMs, this.pods.length - logs.length || undefined];
    return { reason: 'NoProgress', job, pod, logs, more, inPlaceAttempt, forMs, since: Date.now() - forMs };
  }
}
