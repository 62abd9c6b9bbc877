/** Adds a log's readings to the series, and books the time of each step as kept or as done again. */
import type { Reading } from '../../model/training/formats.js';
import { Pace } from './pace.js';
import {
  emptySeries,
  keptUntil,
  type KnownSeries,
  type Point,
  type Process,
  type Sample,
  type Series,
  thinned,
} from '../../model/training/series.js';

/** Lines that come within this time were held back together, so only the last has a true time. */
const BURST_MS = 250;
/** With fewer lines than these, what was read so far may have been a preamble. */
const PREAMBLE_LINES = 10;
/** An interval this much longer than usual holds a pause, such as a save. */
const PAUSE = { times: 2, leastMs: 500 };
/** A process that has printed nothing for longer may have been training, with another pod printing the steps. */
const BRIEF_MS = 600_000;
const LEAP_STRIDES = 100;
const SETBACKS_KEPT = 20;

export class StepCounter {
  private pace = new Pace();
  private burst?: Sample & { from: number };
  private leap?: number;
  /** The pause in the last interval. If the next is as slow, it was none. */
  private pause?: Readonly<{ ms: number; paceMs: number }>;

  /** `series` is the counter's to change. */
  constructor(private series: Series) {}

  /** Changes as more is read. */
  get current(): KnownSeries {
    return this.series;
  }

  snapshot(): Series {
    this.closeBurst();
    return structuredClone(this.series);
  }

  begin(process: Pick<Process, 'id' | 'attempt' | 'startedAt' | 'joinedLate'>): void {
    this.closeProcess();
    const { step: lastStep = 0, process: { firstStep, after: earlier } = {} } = this.series;
    const after = firstStep === undefined ? earlier : { firstStep, lastStep };
    this.series.process = { ...process, readUntil: 0, after };
    [this.pace, this.pause] = [new Pace(), undefined];
  }

  /** For a process whose log has been read to its end. */
  end(now: number): void {
    const { series } = this;
    const { process } = series;
    if (!process || process.ended) return;
    this.closeProcess();
    process.ended = true;
    const isKnown = process.firstStep !== undefined || (!process.progressed && now - process.startedAt < BRIEF_MS);
    if (isKnown && !process.gained && series.bestStep !== undefined) series.stuckUntil = now;
  }

  readUntil(at: number): void {
    if (this.series.process) this.series.process.readUntil = at;
  }

  /** `at` is by the node's clock, and `now` by ours. Gives whether it was progress. */
  see(writer: string, reading: Reading, at: number, now: number): boolean {
    const { step, loss, total } = reading;
    if (this.isAfterPreamble(writer, reading)) this.beginAfresh();
    const { series } = this;
    const { process } = series;
    if (!process || (step !== undefined && loss === undefined && series.hasLosses)) return false;
    const before = process.firstStep === undefined ? undefined : series.step;
    // The ranks of one pod print the same steps, some a little late.
    const isRepeat = step !== undefined && before !== undefined && step <= before && !this.hasGoneBack(step, before);
    if (step !== undefined && before !== undefined && this.isStray(step, before)) return false;
    if (loss !== undefined) this.seeLoss(process, { loss, step: isRepeat ? before : step }, at, isRepeat);
    if (isRepeat) return false;

    if (process.progressed) series.longestSilenceMs = Math.max(series.longestSilenceMs, at - (series.at ?? at));
    else if (!process.joinedLate) series.longestStartMs = Math.max(series.longestStartMs, at - process.startedAt);
    Object.assign(series, { writer, at, lines: series.lines + 1 });
    process.progressed = true;
    if (step === undefined) return true;

    if (before !== undefined && step < before) this.startOver();
    else if (before !== undefined && this.leap === undefined) series.stride = step - before;
    Object.assign(series, { step, total }, loss !== undefined && { hasLosses: true });
    process.firstStep ??= step;
    // After a rollback, a run is on its way again long before it is back at its best step.
    const { firstStep = Infinity, lastStep = Infinity } = process.after ?? {};
    if (step > (series.bestStep ?? -1) || (process.firstStep > firstStep && step > lastStep)) {
      Object.assign(series, { bestStep: Math.max(step, series.bestStep ?? 0), bestAt: now, stuckUntil: undefined });
      process.gained = true;
    }
    if (this.burst && at - this.burst.from >= BURST_MS) this.closeBurst();
    this.burst = { step, at, from: this.burst?.from ?? at };
    return true;
  }

  /** A great leap counts only once the next line goes on from it. */
  private isStray(step: number, before: number): boolean {
    const { leap } = this;
    const isLeap = step - before > LEAP_STRIDES * (this.series.stride ?? Infinity);
    this.leap = isLeap ? step : undefined;
    return isLeap && !(leap !== undefined && step > leap);
  }

  private hasGoneBack(step: number, before: number): boolean {
    return step <= before / 2 && before - step > 2 * (this.series.stride ?? 1);
  }

  /** Another role's steps are another count too. */
  private isAfterPreamble(writer: string, { step, loss }: Reading): boolean {
    const { lines, hasLosses, step: before, process, writer: known = writer } = this.series;
    if (step === undefined || before === undefined) return false;
    if (known.split('/')[0] !== writer.split('/')[0]) return true;
    const isFirstWithLoss = loss !== undefined && !hasLosses;
    return (
      lines < PREAMBLE_LINES &&
      (isFirstWithLoss || (!hasLosses && process?.firstStep !== undefined && step < before - 1))
    );
  }

  private beginAfresh(): void {
    const { key, process } = this.series;
    [this.series, this.burst] = [emptySeries(key), undefined];
    if (process)
      this.begin({
        id: process.id,
        attempt: process.attempt,
        startedAt: process.startedAt,
        joinedLate: process.joinedLate,
      });
  }

  private startOver(): void {
    this.closeBurst();
    Object.assign(this.series, { startsOver: true, last: undefined });
  }

  private seeLoss(
    process: Process,
    { loss, step: lastStep = this.series.step }: Reading & { loss: number },
    at: number,
    isRepeat: boolean,
  ): void {
    this.series.loss = String(Number(loss.toPrecision(6)));
    const { since = at, until = -Infinity, lines = 0, step = this.series.step } = process.nan ?? {};
    // Each rank may print the same one.
    if (!Number.isNaN(loss)) process.nan = undefined;
    else if (!isRepeat && at - until >= BURST_MS) process.nan = { since, until: at, lines: lines + 1, step, lastStep };
  }

  private closeProcess(): void {
    this.closeBurst();
    const { process, paceMs } = this.series;
    if (process?.first && !process.counts && paceMs !== undefined) this.resume(process, process.first, paceMs);
  }

  private closeBurst(): void {
    const { series, burst } = this;
    const { process } = series;
    this.burst = undefined;
    if (!burst || !process) return;
    const sample = { step: burst.step, at: burst.at };
    if (!process.first) return void (process.first = sample);
    // The pace, and so the time at which the first steps began, is known only now.
    const { first } = process;
    if (!process.counts && sample.step > first.step)
      this.resume(
        process,
        first,
        Math.min(series.paceMs ?? Infinity, (sample.at - first.at) / (sample.step - first.step)),
      );
    const { last } = series;
    this.advance(
      sample,
      last && sample.step > last.step ? this.timeOf(sample.step - last.step, sample.at - last.at) : 0,
    );
  }

  /** What the steps took, of the time between two samples. */
  private timeOf(steps: number, elapsed: number): number {
    const { series, pause } = this;
    const ms = Math.max(0, elapsed);
    const expected = steps * (this.pace.quantile(0.5) ?? series.paceMs ?? Infinity);
    const staysSlow = pause !== undefined && ms / steps > pause.paceMs / PAUSE.times;
    const isPause = !staysSlow && ms > PAUSE.times * expected && ms - expected > PAUSE.leastMs;
    const pausedMs = isPause ? ms - expected : staysSlow ? -pause.ms : 0;
    this.pause = isPause || staysSlow ? { ms: Math.max(0, pausedMs), paceMs: ms / steps } : undefined;
    if (ms <= PAUSE.times * expected) this.pause = undefined;
    series.pauses += Math.sign(pausedMs);
    series.pausedMs = Math.max(0, Math.round(series.pausedMs + pausedMs));
    this.pace.add({ steps, ms });
    Object.assign(series, this.pace.judge(series), { paceMs: this.pace.quantile(0.5) });
    return ms - pausedMs;
  }

  private advance(sample: Sample, ms: number, resumed: Point[4] = 0): void {
    const { series } = this;
    series.keptMs = Math.round(series.keptMs + ms);
    series.last = sample;
    const loss = resumed ? null : (series.loss ?? null);
    series.points = thinned([...series.points, [sample.step, sample.at, series.keptMs, loss, resumed]]);
  }

  /** Takes the process to have gone on from one stride before its first line. What came after that is done again. */
  private resume(process: Process, first: Sample, paceMs: number): void {
    const { series } = this;
    const { last, stride = 1 } = series;
    const { firstStep = first.step, startedAt } = process;
    const from = Math.max(firstStep - stride, Math.min(firstStep, 1) - 1);
    const beganAt = Math.round(Math.min(first.at, Math.max(startedAt, first.at - (first.step - from) * paceMs)));
    process.counts = true;
    series.paceMs ??= paceMs;

    if (!last && from > 0 && (process.joinedLate ?? process.attempt > 0)) series.since = beganAt;
    // The lines of these steps were lost, as with a node or a rotated log.
    if (last && from > last.step)
      series.keptMs += Math.min((from - last.step) * paceMs, Math.max(0, beganAt - last.at));
    if (!process.joinedLate) series.startUpMs += Math.max(0, beganAt - startedAt);
    if (last) {
      const redoneMs = Math.round(from < last.step ? Math.max(0, series.keptMs - keptUntil(series.points, from)) : 0);
      const setback = { from: last.at, until: beganAt, steps: Math.max(0, last.step - from), redoneMs };
      series.setbacks = [...series.setbacks, setback].slice(-SETBACKS_KEPT);
      Object.assign(series, {
        keptMs: series.keptMs - redoneMs,
        redoneMs: series.redoneMs + redoneMs,
        setbackCount: series.setbackCount + 1,
      });
    }
    this.advance({ step: from, at: beganAt }, 0, 1);
    this.advance(first, first.at - beganAt);
  }
}
