/** Virtual time. The bundle takes `Date.now`, `performance.now` and the timer functions from here. */
interface Timer {
  at: number;
  run?: () => unknown;
}

export const START = Date.parse('2030-01-01T00:00:00Z');

let timers: Timer[] = [];
let present = START;
let luck = 1;

/** What a workflow is told in place of the present, while it runs. */
export const workflowTime: { now?: number } = {};

export const now = () => workflowTime.now ?? present;

/** Lets every promise that can settle do so. */
export const drain = () => new Promise((resolve) => setImmediate(resolve));

export function reset(seed: number) {
  [timers, present, luck] = [[], START, (seed % 2147483646) + 1];
}

/** From `least` up to `most`, the same for each run of one seed. */
export function between(least: number, most: number) {
  luck = (luck * 48271) % 2147483647;
  return least + (luck % (most - least + 1));
}

/** `run` is awaited, so it may await `drain` but no other timer. */
export function after(run: () => unknown, ms = 0) {
  const timer: Timer = { at: present + Math.ceil(ms), run };
  timers.splice(timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
  return timer;
}

export function every(run: () => void, ms: number) {
  const handle: Timer = { at: 0, run };
  const tick = () => handle.run && (run(), after(tick, ms));
  after(tick, ms);
  return handle;
}

export const cancel = (timer?: Timer) => void (timer && (timer.run = undefined));

export const sleep = (ms: number) => new Promise<void>((resolve) => after(resolve, ms));

export async function advance(ms: number) {
  const end = present + ms;
  for (let fired = 0; (timers.at(-1)?.at ?? Infinity) <= end; fired++) {
    if (fired > 50_000) throw new Error('it spins');
    const { at, run } = timers.pop()!;
    present = at;
    if (run) await Promise.all([run(), drain()]);
  }
  present = end;
}
