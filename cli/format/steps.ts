/** A run's steps, and the time that went to them. */
import type { Progress, TimeSpent, TimeSplit } from '../../model/api/report.js';
import { percent } from '../../model/text.js';
import { age, span } from './words.js';

export const SPLIT_NAMES: Record<keyof TimeSplit, string> = {
  training: 'kept steps',
  startUp: 'start-up',
  redone: 'steps done again',
  stalls: 'stalls',
  recovery: 'recovery',
  waiting: 'waiting',
};

export const SPLIT_PARTS = Object.keys(SPLIT_NAMES) as (keyof TimeSplit)[];

const brief = (value: number): string => String(Number(value.toPrecision(3)));

export function rateOf({ stepsPerSecond: rate }: Progress): string | undefined {
  return rate === undefined ? undefined : rate >= 1 ? `${brief(rate)}/s` : `${brief(1 / rate)}s each`;
}

export function lossOf({ loss }: Progress): string | undefined {
  return typeof loss === 'number' ? String(Number(loss.toPrecision(4))) : loss;
}

export function progressLine(progress: Progress, now: number): string {
  const { step, bestStep = 0, loss, at } = progress;
  const position =
    step === undefined ? 'step not known' : `step ${step}${bestStep > step ? ` (best ${bestStep})` : ''}`;
  return [position, rateOf(progress), loss !== undefined && `loss ${lossOf(progress)}`, `${age(at, now)} ago`]
    .filter(Boolean)
    .join(', ');
}

export function goodputLines({ goodput, split, checkpoint }: TimeSpent, progress: Progress | undefined): string[] {
  if (goodput === undefined || !split) {
    const why =
      progress?.step === undefined ? 'no steps have been read from the logs' : 'the steps are too few, or start over';
    return [`not known: ${why}`];
  }
  const parts = SPLIT_PARTS.flatMap((part) =>
    split[part] >= 1 ? `${SPLIT_NAMES[part]} ${span(split[part] * 1000)}` : [],
  );
  const advice =
    checkpoint &&
    `steps done again are the largest loss: save every ${span(checkpoint.everySeconds * 1000)}, if a save takes ${span(checkpoint.saveSeconds * 1000)}`;
  return [`${percent(goodput)}${parts.length > 0 ? ` (${parts.join(', ')})` : ''}`, ...(advice ? [advice] : [])];
}
