/** What a series says of a run that is not well, and how long a silence it has reason to expect. */
import * as v from 'valibot';
import { isUnwritten, type Options } from '../api/options.js';
import { formatDuration } from '../duration.js';
import { AMOUNT, CAUSE, type Infer, TEXT } from '../schemas.js';
import type { KnownSeries } from './series.js';

export const SICKNESS = v.object({
  slow: v.optional(CAUSE),
  stalled: v.optional(CAUSE),
  /** `job` is the UID of the Job whose log says so. */
  diverged: v.optional(v.object({ job: TEXT, message: TEXT })),
  /** No process that began between these times passed `step`. */
  stuck: v.optional(v.object({ step: AMOUNT, since: AMOUNT, until: AMOUNT })),
});

export type Sickness = Infer<typeof SICKNESS>;

/** Until so many lines of progress have come, nothing shows that the program prints them as it goes. */
const REGULAR_LINES = 10;
const STALLED_LEAST_MS = 60_000;
/** Loss scaling can take a few steps to settle. */
const LASTING_NAN = { lines: 3, steps: 15, ms: 30_000 };

/** The longest of the usual waits, of which a start-up varies less. */
function usualSilence({ longestSilenceMs, longestStartMs }: KnownSeries): number {
  return Math.max(longestSilenceMs, 0.4 * longestStartMs);
}

function isRegular({ lines }: KnownSeries): boolean {
  return lines >= REGULAR_LINES;
}

/** After its last step a program may export its model, for as long as that takes, and so may one that starts again. */
export function expectsProgress(series: KnownSeries): boolean {
  return isRegular(series) && (series.step ?? 0) < (series.total ?? Infinity);
}

/** Of that second one a person should hear, since it may as well hang. */
export function canStall(series: KnownSeries): boolean {
  return expectsProgress(series) || (isRegular(series) && !series.process?.progressed);
}

/** `progress-timeout` or, if the JobSet does not write it, at least five times the longest silence so far. */
export function hangsAfter(options: Options, series: KnownSeries | undefined): number | undefined {
  const { progressTimeout } = options;
  if (!progressTimeout || !series || !isUnwritten(options, 'progressTimeout')) return progressTimeout;
  return Math.max(progressTimeout, 1000 * Math.ceil((5 * usualSilence(series)) / 1000));
}

export function stallsAfter({ progressTimeout = Infinity }: Options, series: KnownSeries): number {
  const usual = series.process?.progressed ? series.longestSilenceMs : series.longestStartMs;
  return Math.max(Math.min(STALLED_LEAST_MS, progressTimeout / 4), 2.5 * usual);
}

export function stalledCause({ process, step, longestSilenceMs, longestStartMs }: KnownSeries): Sickness['stalled'] {
  const rounded = (ms: number): string => formatDuration(1000 * Math.ceil(ms / 1000));
  const message = process?.progressed
    ? `no progress since ${step === undefined ? 'the last loss' : `step ${step}`}; no silence before was longer than ${rounded(longestSilenceMs)}`
    : `no progress since the program started; no start before took longer than ${rounded(longestStartMs)}`;
  return { reason: 'LongSilence', message };
}

export function slowCause({ slow, paceMs = 0, usualPaceMs = 0 }: KnownSeries): Sickness['slow'] {
  const rate = (ms: number): number => Number((1000 / ms).toPrecision(3));
  return (
    slow && { reason: 'RateFell', message: `the rate fell from ${rate(usualPaceMs)} to ${rate(paceMs)} steps a second` }
  );
}

/** Why the run counts as diverged, if it does. */
export function divergence({ process }: KnownSeries): string | undefined {
  const { nan } = process ?? {};
  if (!nan || nan.lines < LASTING_NAN.lines || nan.until - nan.since < LASTING_NAN.ms) return undefined;
  const { lastStep = 0, step = lastStep } = nan;
  if (Math.max(nan.lines, lastStep - step) < LASTING_NAN.steps) return undefined;
  const since = nan.step === undefined ? `in the last ${LASTING_NAN.steps} lines` : `after step ${nan.step}`;
  return `the loss has stayed NaN or infinite ${since}; resume from a checkpoint before that`;
}

export function stuckness({
  bestStep: step,
  bestAt: since,
  stuckUntil: until,
  startsOver,
}: KnownSeries): Sickness['stuck'] {
  return startsOver || step === undefined || since === undefined || until === undefined
    ? undefined
    : { step, since, until };
}
