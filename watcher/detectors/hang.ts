/** Reads the logs of the JobSets that have a `progress-timeout`, and concludes when one has made no progress. */
import { readProgress, UnreadableLog } from '../../activities/progress.js';
import type { Options } from '../../model/api/options.js';
import type { JobSetRef } from '../../model/api/types.js';
import type { Health } from '../../model/detectors/symptom.js';
import { digest } from '../../model/digest.js';
import type { PodView } from '../../model/pods/pod-view.js';
import { fromRanges } from '../../model/ranges.js';
import type { JobView } from '../../model/state/job-view.js';
import { isCurrent, roleLedger } from '../../model/state/ledger.js';
import { clip, compareNames } from '../../model/text.js';
import type { Watch } from '../context.js';
import type { Observation, Observer, Subject } from './observer.js';

const MOST_LOGS_READ = 8;

export function hangObserver(watch: Watch): Observer {
  const known = new Map<string, { key: string; silence: Silence; dueAt: number; health: Health }>();
  return {
    option: 'progressTimeout',
    forget: (uid) => known.delete(uid),
    async look(subject) {
      const { ref, status: { currentInPlaceRestartAttempt: current } = {} } = subject;
      const { progressTimeout, progressGrace, progressPattern, progressRole } = subject.view.options;
      const pods = shouldProgress(subject) ? podsToRead(subject.pods, progressRole) : [];
      if (!progressTimeout || pods.length === 0) return undefined;

      const settings = { progressTimeout, progressGrace, progressPattern };
      const key = digest([pods.map(({ uid }) => uid), settings, current]);
      let entry = known.get(ref.uid);
      if (entry?.key !== key)
        known.set(ref.uid, (entry = { key, silence: new Silence(watch, ref, pods, settings), dueAt: 0, health: {} }));
      if (entry.dueAt <= performance.now() + 1) {
        const { health, againInMs } = await entry.silence.look();
        Object.assign(entry, { health, dueAt: performance.now() + againInMs });
      }
      return { health: entry.health, againInMs: entry.dueAt - performance.now() };
    },
  };
}

/** Not until all Jobs have been ready, which is the start-up timeout's matter, and not at the agents' barrier. */
function shouldProgress({ status = {}, ledger, jobs, pods }: Subject): boolean {
  const isNoted = (job: JobView): boolean =>
    ledger !== undefined &&
    isCurrent(ledger, job) &&
    fromRanges(roleLedger(ledger, job.role).ready, job.index + 1).has(job.index);
  const { currentInPlaceRestartAttempt: current, previousInPlaceRestartAttempt: previous = -1 } = status;
  const atBarrier =
    previous >= (current ?? 0) ||
    pods.some(({ phase, inPlaceAttempt = current }) => phase === 'Running' && inPlaceAttempt !== current);
  return !atBarrier && jobs.every((job) => job.wasReady ?? (isNoted(job) || showsReadiness(job, pods)));
}

/** For a Job that was ready only while no worker watched. */
function showsReadiness({ uid, parallelism }: JobView, pods: PodView[]): boolean {
  const own = pods.filter(({ job, phase }) => job === uid && (phase === 'Running' || phase === 'Pending'));
  return own.length >= Math.max(1, parallelism) && own.every(({ phase, wasReady }) => phase === 'Running' && wasReady);
}

/** The lowest ranks first, each role in its turn. */
export function podsToRead(pods: readonly PodView[], wanted: string | undefined): PodView[] {
  const running = pods.filter(({ phase, role }) => phase === 'Running' && (wanted ?? role) === role);
  const turns = new Map<string, number>();
  return running
    .sort((a, b) => compareNames(a.name, b.name))
    .map((pod) => ({ pod, turn: turns.set(pod.role, (turns.get(pod.role) ?? 0) + 1).get(pod.role) ?? 0 }))
    .sort((a, b) => a.turn - b.turn)
    .slice(0, MOST_LOGS_READ)
    .map(({ pod }) => pod);
}

/** Reads for each timeout: normally, and at most when its end is near. */
const READS = { calm: 3, close: 20 };
const LEAST_PAUSE_MS = 1000;

/** One JobSet's pods, for as long as they and the options stay the same. Times are by `performance.now()`. */
class Silence {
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

  async look(): Promise<Observation> {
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
