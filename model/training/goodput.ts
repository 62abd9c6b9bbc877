/** What a report says of a run's steps: how far it is, and how much of its time went to steps that were kept. */
import type { Attempt, JobSetReport, Progress, TimeSpent, TimeSplit } from '../api/report.js';
import { holds } from '../state/status.js';
import { rounded, withSplit } from '../state/time-spent.js';
import type { KnownSeries } from './series.js';

const lossOf = (text?: string | null): Progress['loss'] => (text === 'NaN' ? text : text ? Number(text) : undefined);

export function progressOf({ step, bestStep, loss, paceMs, at, lines, points }: KnownSeries): Progress | undefined {
  if (lines === 0 || at === undefined) return undefined;
  const stepsPerSecond = paceMs ? Number((1000 / paceMs).toPrecision(4)) : undefined;
  const series = points.map(([step, at, , loss, resumed]) => ({
    at: new Date(at).toISOString(),
    step,
    loss: lossOf(loss),
    ...(resumed === 1 && { resumed: true as const }),
  }));
  return { step, bestStep, loss: lossOf(loss), stepsPerSecond, at: new Date(at).toISOString(), series };
}

/** `report.time` must be up to date. Doing this again, with a later series, replaces what it added. */
export function withSteps(report: JobSetReport, series: KnownSeries | undefined): JobSetReport {
  const progress = series && progressOf(series);
  if (!series || !progress) return report;
  const { goodput, split, checkpoint, ...time } = report.time ?? {};
  const isComparable = series.last !== undefined && !(series.startsOver && series.setbackCount > 0);
  if (!report.time || !isComparable) return { ...report, progress, time: report.time && (time as TimeSpent) };
  const trains = report.time.period === 'running' && !holds(report, 'Stalled') && !series.process?.ended;
  const parts = splitOf(report.time, series, trains);
  return {
    ...report,
    progress,
    time: { ...withSplit(report.time, parts), checkpoint: adviceFor(parts, series) },
    attempts: report.attempts.map((attempt, i, all) => withSetback(attempt, all[i + 1], series)),
  };
}

/** While it `trains`, the time since the last known step is left out, since it is not yet known what came of that. */
function splitOf({ seconds, asOf }: TimeSpent, series: KnownSeries, trains: boolean): TimeSplit {
  const elapsed = Object.values(seconds).reduce((sum, each) => sum + each);
  const until = (time: number | undefined): number => (time ? Math.max(0, Date.parse(asOf) - time) / 1000 : Infinity);
  const open = trains && series.process?.counts ? until(series.last?.at) : 0;
  const [training, redone] = [series.keptMs / 1000, series.redoneMs / 1000];
  let left = Math.max(0, Math.min(elapsed, until(series.since)) - open - training - redone);
  // Pods train on while they are being stopped, so the periods overlap with the steps a little.
  const take = (wanted: number): number => {
    const taken = Math.min(wanted, left);
    left -= taken;
    return rounded(taken);
  };
  const waiting = take(seconds.queued + seconds.suspended + seconds.held);
  const startUp = take(series.startUpMs / 1000 + (series.since ? 0 : seconds.starting));
  const recovery = take(seconds.recovering);
  return { training, startUp, redone, stalls: rounded(left), recovery, waiting };
}

/** Young's formula. A save is taken to cost as much as the pauses between steps do, or else one step. */
function adviceFor({ training, redone, ...others }: TimeSplit, series: KnownSeries): TimeSpent['checkpoint'] {
  if (redone <= Math.max(...Object.values(others))) return undefined;
  const saveSeconds = Math.ceil((series.pauses > 1 ? series.pausedMs / series.pauses : (series.paceMs ?? 1)) / 1000);
  const betweenFailures = (training + redone) / series.setbackCount;
  return { everySeconds: Math.ceil(Math.sqrt(2 * saveSeconds * betweenFailures)), saveSeconds };
}

/** Attempts that made no step share the setback of the one before them, each for its own time. */
function withSetback(attempt: Attempt, next: Attempt | undefined, { setbacks }: KnownSeries): Attempt {
  const [startedAt, endedAt] = [Date.parse(attempt.startedAt), Date.parse(attempt.endedAt ?? '')];
  const setback = setbacks.find(({ until }) => until > endedAt);
  if (attempt.secondsLost === undefined || !setback) return attempt;
  const until = next && Date.parse(next.endedAt ?? '') < setback.until ? Date.parse(next.startedAt) : setback.until;
  const madeSteps = setback.from >= startedAt;
  const ms = until - Math.max(setback.from, startedAt) + (madeSteps ? setback.redoneMs : 0);
  return { ...attempt, secondsLost: rounded(Math.max(0, ms) / 1000), stepsRedone: madeSteps ? setback.steps : 0 };
}
