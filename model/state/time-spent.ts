/** Where a JobSet's time has gone. */
import type { Period, TimeSpent, TimeSplit } from '../api/report.js';

const NO_TIME = { queued: 0, starting: 0, running: 0, lost: 0, recovering: 0, suspended: 0, held: 0 };

/** What the time of a period that is `running` comes to is known only from its steps. */
const PART_OF: Partial<Record<Period, keyof TimeSplit>> = {
  queued: 'waiting',
  suspended: 'waiting',
  held: 'waiting',
  starting: 'startUp',
  recovering: 'recovery',
};

export const rounded = (value: number): number => Math.round(value * 1000) / 1000;

function withSeconds(time: Omit<TimeSpent, 'shareRunning'>, change: Partial<TimeSpent['seconds']>): TimeSpent {
  const seconds = { ...time.seconds, ...change };
  const total = Object.values(seconds).reduce((sum, each) => sum + each);
  return { ...time, seconds, shareRunning: total > 0 ? rounded(seconds.running / total) : 0 };
}

/** Goodput is rounded down, as every share that is shown. */
export function withSplit(time: TimeSpent, split: TimeSplit): TimeSpent {
  const total = Object.values(split).reduce((sum, each) => sum + each);
  return { ...time, split, goodput: total > 0 ? Math.floor((1000 * split.training) / total + 1e-6) / 1000 : 0 };
}

/** Counts the period that is under way up to `now`. */
export function spentUntil(time: TimeSpent, now: number): TimeSpent {
  const { period, seconds, asOf } = time;
  const elapsed = (now - Date.parse(asOf)) / 1000;
  if (!period || elapsed <= 0) return time;
  const { accelerators, acceleratorSeconds = 0 } = time;
  const used = accelerators && { acceleratorSeconds: rounded(acceleratorSeconds + accelerators * elapsed) };
  const spent = withSeconds(
    { ...time, ...used, asOf: new Date(now).toISOString() },
    { [period]: rounded(seconds[period] + elapsed) },
  );
  const [{ split }, part] = [time, PART_OF[period]];
  return split && part ? withSplit(spent, { ...split, [part]: rounded(split[part] + elapsed) }) : spent;
}

/** No period is for a JobSet that has ended. */
export function withPeriod(time: TimeSpent | undefined, period: Period | undefined, now: number): TimeSpent {
  if (!time) return { seconds: NO_TIME, shareRunning: 0, asOf: new Date(now).toISOString(), period };
  return time.period === period ? time : { ...spentUntil(time, now), period };
}

export function withAccelerators(time: TimeSpent, accelerators: number, now: number): TimeSpent {
  return accelerators === (time.accelerators ?? 0) ? time : { ...spentUntil(time, now), accelerators };
}

/** For time that was counted as running, and turns out to have come after a failure. */
export function withLoss(before: TimeSpent, ms: number, now: number): TimeSpent {
  const time = spentUntil(before, now);
  const { running, lost } = time.seconds;
  const moved = Math.min(running, Math.max(0, ms / 1000));
  return withSeconds(time, { running: rounded(running - moved), lost: rounded(lost + moved) });
}
