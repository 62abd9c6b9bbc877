/**
 * A run's steps over time. The watcher counts them, and keeps this on the JobSet object and in the workflow's
 * checkpoint. Every later release reads it, so add only optional fields. Times are in milliseconds.
 */
import * as v from 'valibot';
import { STEPS_ANNOTATION } from '../api/names.js';
import type { Options } from '../api/options.js';
import type { JobSet } from '../api/types.js';
import { parseJson } from '../json.js';
import { AMOUNT, FLAG, type Infer, TEXT } from '../schemas.js';

const MOST_POINTS = 100;

/** A step, when it was printed, and the time that all steps up to it took. `resumed`: a process went on from it. */
export type Point = [step: number, at: number, keptMs: number, loss: string | null, resumed: 0 | 1];
const POINT = v.tuple([v.number(), AMOUNT, AMOUNT, v.nullable(TEXT), v.picklist([0, 1])]);

/** From the last step of one process to the first of the next, and what that one had to do again. */
const SETBACK = v.object({ from: AMOUNT, until: AMOUNT, steps: AMOUNT, redoneMs: AMOUNT });

const SAMPLE = v.object({ step: v.number(), at: AMOUNT });
const amounts = <K extends string>(...keys: K[]) => v.entriesFromList(keys, AMOUNT);
const optionalAmounts = <K extends string>(...keys: K[]) => v.entriesFromList(keys, v.optional(AMOUNT));

/** One start of the program, in the pod whose log is read. */
const PROCESS = v.object({
  /** Of its container. */
  id: TEXT,
  /** How far its log has been read. */
  ...amounts('attempt', 'startedAt', 'readUntil'),
  /** The first step that it printed, and the first that has a time of its own. */
  firstStep: v.optional(AMOUNT),
  first: v.optional(SAMPLE),
  /** Its steps are being added to the series. */
  counts: FLAG,
  /** It has shown any progress, and has passed the best step or a checkpoint. */
  progressed: FLAG,
  gained: FLAG,
  /** It began long before it was first read. */
  joinedLate: FLAG,
  ended: FLAG,
  /** Where the one before it began and ended. */
  after: v.optional(v.object(amounts('firstStep', 'lastStep'))),
  /** Its latest losses, if they were all NaN: the first and the last of them. */
  nan: v.optional(v.object({ ...amounts('since', 'until', 'lines'), ...optionalAmounts('step', 'lastStep') })),
});

export const SERIES = v.object({
  /** A digest of the options that say what a step is. */
  key: TEXT,
  /** The place of the pod that prints the steps, as `role/Job's index/own index`. */
  writer: v.optional(TEXT),
  process: v.optional(PROCESS),
  /** The lines of progress so far, and when the last one came. */
  ...amounts('lines'),
  ...optionalAmounts('at', 'step', 'bestStep', 'total'),
  /** As text, which JSON's numbers cannot hold if it is NaN. */
  loss: v.optional(TEXT),
  /** Steps come with a loss, so a line that has none is about something else. */
  hasLosses: FLAG,
  /** The steps between two lines. */
  stride: v.optional(AMOUNT),
  /** The time of a step: of late, and at best for any length of time. */
  ...optionalAmounts('paceMs', 'usualPaceMs'),
  slow: FLAG,
  /** The longest wait for a line of progress: after another, and for the first of a process. */
  ...amounts('longestSilenceMs', 'longestStartMs'),
  /** The latest step that is in `keptMs`. */
  last: v.optional(SAMPLE),
  ...amounts('keptMs', 'redoneMs', 'startUpMs', 'pauses', 'pausedMs', 'setbackCount'),
  /** By the watcher's clock: when the best step came, and the end of the last process known not to have passed it. */
  ...optionalAmounts('bestAt', 'stuckUntil'),
  /** Steps before this time were not read. */
  since: v.optional(AMOUNT),
  /** The step has gone back within one process, so steps of two processes cannot be compared. */
  startsOver: FLAG,
  setbacks: v.array(SETBACK),
  points: v.array(POINT),
});

export type Series = v.InferOutput<typeof SERIES>;
export type KnownSeries = Infer<typeof SERIES>;
export type Process = v.InferOutput<typeof PROCESS>;
export type Sample = v.InferOutput<typeof SAMPLE>;

export function emptySeries(key: string): Series {
  const silences = { longestSilenceMs: 0, longestStartMs: 0 };
  const sums = { keptMs: 0, redoneMs: 0, startUpMs: 0, pauses: 0, pausedMs: 0, setbackCount: 0 };
  return { key, lines: 0, ...silences, ...sums, setbacks: [], points: [] };
}

export function countsSteps({ unattended, progressTimeout, progressPattern }: Options): boolean {
  return (unattended ?? progressTimeout ?? progressPattern) !== undefined;
}

export function withoutLosses({ loss, points, ...series }: Series): Series {
  return { ...series, points: points.map(([step, at, keptMs, , resumed]) => [step, at, keptMs, null, resumed]) };
}

export function encodeSeries(series: Series, uid: string): string {
  return JSON.stringify({ uid, ...series });
}

/** Undefined unless it is whole, and that JobSet's own. */
export function decodeSeries(text: string | undefined, uid: string): Series | undefined {
  const stored = parseJson(text);
  return v.is(v.object({ uid: v.literal(uid) }), stored) && v.is(SERIES, stored) ? v.parse(SERIES, stored) : undefined;
}

export function seriesOn({ metadata }: JobSet): Series | undefined {
  return decodeSeries(metadata.annotations?.[STEPS_ANNOTATION], metadata.uid);
}

/** Drops the point whose neighbours are closest in time. Those around a restart go last. */
export function thinned(points: Point[]): Point[] {
  if (points.length <= MOST_POINTS) return points;
  const worth = points.map((point, i) => {
    const [before, after] = [points[i - 1], points[i + 1]];
    return before && after ? (after[1] - before[1] + 1) * (point[4] || after[4] ? 1000 : 1) : Infinity;
  });
  return thinned(points.toSpliced(worth.indexOf(Math.min(...worth)), 1));
}

/** The time that the kept steps up to `step` took. Points beyond a step that a later process went on from are not kept. */
export function keptUntil(points: readonly Point[], step: number): number {
  let above: Point | undefined;
  for (const point of points.toReversed()) {
    if (above && point[0] >= above[0]) continue;
    if (point[0] > step) above = point;
    else return above ? point[2] + ((above[2] - point[2]) * (step - point[0])) / (above[0] - point[0]) : point[2];
  }
  return 0;
}
