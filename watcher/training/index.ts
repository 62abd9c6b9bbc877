/** Counts the steps of the JobSets that ask, keeps each series on its object, and concludes when a run is not well. */
import { STEPS_ANNOTATION } from '../../model/api/names.js';
import type { Options } from '../../model/api/options.js';
import { jobSets } from '../../model/api/resources.js';
import type { JobSetRef } from '../../model/api/types.js';
import { inTurns } from '../../model/detectors/hang.js';
import { digest, same } from '../../model/digest.js';
import { StepCounter } from './counter.js';
import {
  countsSteps,
  decodeSeries,
  emptySeries,
  encodeSeries,
  type KnownSeries,
  type Series,
  withoutLosses,
} from '../../model/training/series.js';
import {
  divergence,
  canStall,
  type Sickness,
  slowCause,
  stalledCause,
  stallsAfter,
  stuckness,
} from '../../model/training/sickness.js';
import type { Cache, CachedJobSet } from '../cache.js';
import { warner, type Watch } from '../context.js';
import type { PodCache } from '../pods.js';
import { WorkQueue } from '../work-queue.js';
import { type Source, StepReader } from './reader.js';

type Training = {
  key: string;
  counter: StepCounter;
  reader: StepReader;
  sickness: Sickness;
  /** Times are by `performance.now()`. */
  knownSince: number;
  stored: { text?: string; at: number };
  /** What the workflow has. */
  told?: { digest: string; at: number };
};

const SETTLE_MS = 100;
/** The more JobSets, the more seldom each is judged. */
const LOOK_MS = { least: 2000, perJobSet: 40 };
/** A write wakes whoever watches the JobSet, and that may be an agent in each pod. */
const WRITE_MS = { least: 5000, settled: 30_000, perJobSet: 450, perPod: 50 };
const TELL_MS = 3_600_000;
/** Lines older than this are a backlog, and later ones may say otherwise. */
const FRESH_MS = 120_000;

export class Trainings {
  private readonly known = new Map<string, Training>();
  private readonly queue: WorkQueue<JobSetRef>;
  private readonly writes: WorkQueue<JobSetRef>;

  constructor(
    private readonly watch: Watch,
    private readonly cache: Cache,
    private readonly pods: PodCache,
    /** Called when `sicknessOf` has changed, and when the workflow is due to hear of the steps. */
    private readonly changed: (jobSet: JobSetRef, what: 'sickness' | 'steps') => void,
  ) {
    this.queue = new WorkQueue<JobSetRef>(
      (ref) => this.look(ref),
      warner(watch, 'cannot count the steps'),
      watch.signal,
    );
    this.writes = new WorkQueue<JobSetRef>(
      (ref) => this.write(ref),
      warner(watch, 'cannot store the steps'),
      watch.signal,
    );
  }

  /** For a change of the JobSet, its Jobs or its pods. */
  consider(ref: JobSetRef): void {
    const { view } = this.cache.jobSets.get(ref.uid) ?? {};
    const asks = view && !view.finished && countsSteps(view.options);
    if (asks || this.known.has(ref.uid)) this.queue.add(ref.uid, ref, SETTLE_MS);
  }

  seriesOf(uid: string): KnownSeries | undefined {
    return this.known.get(uid)?.counter.current;
  }

  sicknessOf(uid: string): Sickness | undefined {
    return this.known.get(uid)?.sickness;
  }

  /** Until when, by `performance.now()`, its log shows a run that goes on. `leastMs` is from its last progress. */
  aliveUntil(uid: string, leastMs: number): number {
    const { counter, reader } = this.known.get(uid) ?? {};
    if (!counter?.current.process?.progressed || !reader) return -Infinity;
    return reader.quietSince + Math.max(leastMs, 2.5 * counter.current.longestSilenceMs);
  }

  /** For a signal that is sent in any case: the series, if the workflow lacks it. */
  takeNews(uid: string, regardless: boolean): Series | undefined {
    const training = this.known.get(uid);
    const series = this.snapshotOf(uid);
    if (!training || !series?.lines) return undefined;
    const told = { digest: digest(series), at: performance.now() };
    if (!regardless && training.told?.digest === told.digest) return undefined;
    training.told = told;
    return series;
  }

  /** Steps are counts, and a loss is something that a pod wrote. */
  private snapshotOf(uid: string): Series | undefined {
    const series = this.known.get(uid)?.counter.snapshot();
    return series && this.cache.jobSets.get(uid)?.view.options.keepLogs === 'off' ? withoutLosses(series) : series;
  }

  private async look(ref: JobSetRef): Promise<void> {
    const known = this.cache.jobSets.get(ref.uid);
    if (!known || known.view.foreign || known.view.deleting || !countsSteps(known.view.options))
      return this.forget(ref);
    if (known.view.finished) return this.write(ref).finally(() => this.forget(ref));
    const training = this.trainingOf(known);
    const { counter, reader } = training;
    const lookMs = Math.max(LOOK_MS.least, LOOK_MS.perJobSet * this.known.size);
    const hadEnded = counter.current.process?.ended;
    const againInMs = this.pods.current
      ? await reader.look(this.sourcesOf(known), this.cache.attemptOf(ref.uid))
      : lookMs;

    const sickness = this.judge(training, known.view.options);
    const hasChanged = !same(sickness, training.sickness);
    training.sickness = sickness;
    if (hasChanged) this.changed(ref, 'sickness');
    const { lines, at = 0, process } = counter.current;
    if (lines > 0 && performance.now() - (training.told?.at ?? -Infinity) > TELL_MS && at > Date.now() - TELL_MS)
      this.changed(ref, 'steps');
    const isDue = performance.now() - training.stored.at >= this.writeEveryMs(ref, training);
    if (lines > 0 && (isDue || process?.ended !== hadEnded || !reader.pod)) this.writes.add(ref.uid, ref);
    const nextMs = Math.min(againInMs, reader.pod ? lookMs : Infinity);
    if (nextMs < Infinity) this.queue.add(ref.uid, ref, nextMs);
  }

  private trainingOf({ ref, view: { options }, steps }: CachedJobSet): Training {
    const key = digest([options.progressPattern, options.progressRole]);
    const before = this.known.get(ref.uid);
    if (before?.key === key) return before;
    before?.reader.stop();
    const stored = decodeSeries(steps, ref.uid);
    const counter = new StepCounter(stored?.key === key ? stored : emptySeries(key));
    const reader = new StepReader(this.watch, ref.namespace, counter, options.progressPattern, () =>
      this.consider(ref),
    );
    const now = performance.now();
    // After a takeover the workflow has its share, and a signal to every one would hold up the failures.
    const [told, at] = stored?.key === key ? [{ digest: '', at: now }, now] : [undefined, -Infinity];
    const training = { key, counter, reader, sickness: {}, knownSince: now, stored: { text: steps, at }, told };
    this.known.set(ref.uid, training);
    return training;
  }

  private sourcesOf({ ref, view }: CachedJobSet): Source[] {
    const { progressRole } = view.options;
    const started = this.pods
      .of(ref.uid)
      .filter(({ role, startedAt, crash }) => (startedAt ?? crash) && (progressRole ?? role) === role);
    return inTurns(started).map((pod) => ({ ...pod, place: `${pod.role}/${pod.jobIndex}/${pod.index}` }));
  }

  /** A message stays as it was first said, so that it is no news. */
  private judge({ counter, reader, sickness: before }: Training, options: Options): Sickness {
    const series = counter.current;
    const { pod, isReadable, quietSince } = reader;
    const runs = pod?.phase === 'Running';
    const isOverdue = canStall(series) && performance.now() - quietSince > stallsAfter(options, series);
    const message = runs && Date.now() - (series.at ?? 0) < FRESH_MS && divergence(series);
    return {
      slow: runs && series.slow ? (before.slow ?? slowCause(series)) : undefined,
      stalled:
        runs && isOverdue && (isReadable || before.stalled) ? (before.stalled ?? stalledCause(series)) : undefined,
      diverged: message ? { job: pod.job, message } : undefined,
      stuck: stuckness(series),
    };
  }

  private writeEveryMs({ uid }: JobSetRef, { knownSince }: Training): number {
    const { least, settled, perJobSet, perPod } = WRITE_MS;
    const byAge = Math.min(settled, (performance.now() - knownSince) / 10);
    return Math.max(least, byAge, perJobSet * this.known.size, perPod * this.pods.countOf(uid));
  }

  /** One that fails is made good by the next. */
  private async write(ref: JobSetRef): Promise<void> {
    const training = this.known.get(ref.uid);
    const series = this.snapshotOf(ref.uid);
    if (!training || !series?.lines) return;
    const text = encodeSeries(series, ref.uid);
    const isNew = text !== training.stored.text;
    training.stored = { text, at: performance.now() };
    const patch = { metadata: { uid: ref.uid, annotations: { [STEPS_ANNOTATION]: text } } };
    if (!isNew) return;
    await this.watch.kube
      .patch(jobSets, ref, 'merge', patch, { signal: this.watch.signal, lane: 'steps' })
      .catch((error: Error) => {
        training.stored.text = undefined;
        if (this.cache.jobSets.has(ref.uid) && !this.watch.signal.aborted)
          warner(this.watch, 'cannot store the steps')(error, ref);
      });
  }

  private forget(ref: JobSetRef): void {
    this.known.get(ref.uid)?.reader.stop();
    if (this.known.delete(ref.uid)) this.changed(ref, 'sickness');
  }
}
