import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { StepCounter } from '../../watcher/training/counter.js';
import { withSteps } from '../../model/training/goodput.js';
import { decodeSeries, emptySeries, encodeSeries } from '../../model/training/series.js';
import { divergence, expectsProgress, hangsAfter, stallsAfter, stuckness } from '../../model/training/sickness.js';

const START = 1_800_000_000_000;

/** A run, with its own record of how long each step took the last time. */
class Training {
  counter = new StepCounter(emptySeries('key'));
  now = START;
  took = new Map<number, number>();
  step = 0;
  private attempt = 0;

  start(from = 0, startUpMs = 10_000) {
    if (this.attempt > 0) this.counter.end(this.now);
    this.counter.begin({ id: String(this.attempt), attempt: this.attempt++, startedAt: this.now });
    for (const step of this.took.keys()) if (step > from) this.took.delete(step);
    [this.step, this.now] = [from, this.now + startUpMs];
    return this;
  }

  train(steps: number, ms: number | (() => number), { every = 1, loss = 1 } = {}) {
    for (let i = 0; i < steps; i++) {
      const took = typeof ms === 'number' ? ms : ms();
      this.took.set(++this.step, took);
      this.now += took;
      if (this.step % every === 0) this.print({ step: this.step, loss });
    }
    return this;
  }

  print(reading: object) {
    this.counter.see('w/0/0', reading, Math.round(this.now), Math.round(this.now));
    return this;
  }

  pause(ms: number) {
    this.now += ms;
    return this;
  }

  takeOver() {
    this.counter = new StepCounter(decodeSeries(encodeSeries(this.series, 'uid'), 'uid')!);
    return this;
  }

  get series() {
    return this.counter.snapshot();
  }

  get report() {
    const seconds = {
      queued: 0,
      starting: 0,
      running: (this.now - START) / 1000,
      lost: 0,
      recovering: 0,
      suspended: 0,
      held: 0,
    };
    const time = { seconds, shareRunning: 1, asOf: new Date(this.now).toISOString() };
    return withSteps({ attempts: [], conditions: [], time } as any, this.series);
  }

  get goodput() {
    return [...this.took.values()].reduce((sum, each) => sum + each) / (this.now - START);
  }
}

test('time is split into kept steps, start-up, steps done again and stalls', () => {
  const run = new Training()
    .start()
    .train(50, 1000)
    .pause(7000)
    .train(30, 1000)
    .pause(20_000)
    .start(50)
    .train(50, 1000);
  expect(run.report.time).toMatchObject({
    goodput: 0.564,
    split: { training: 100, startUp: 20, redone: 30, stalls: 27, recovery: 0, waiting: 0 },
    checkpoint: { saveSeconds: 1, everySeconds: 17 },
  });
  expect(run.report.progress).toMatchObject({ step: 100, bestStep: 100, loss: 1, stepsPerSecond: 1 });
});

test("goodput is within a point of the run's own record, and the series stays small", () => {
  const attempt = fc.record({
    steps: fc.integer({ min: 300, max: 1500 }),
    saveMs: fc.constantFrom(0, 20_000, 60_000),
    hangMs: fc.constantFrom(0, 300_000),
    slowdown: fc.constantFrom(1, 1, 1.5, 20),
    takesOver: fc.boolean(),
  });
  const shape = fc.record({ every: fc.constantFrom(1, 2, 10), paceMs: fc.constantFrom(50, 400, 3000) });
  const holds = ({ every, paceMs }, attempts, noise: Iterator<number>) => {
    const run = new Training();
    let saved = 0;
    for (const { steps, saveMs, hangMs, slowdown, takesOver } of attempts) {
      run.pause(hangMs).start(saved);
      const pace = () => paceMs * slowdown * (1 + noise.next().value / 100);
      for (let i = 0; i < Math.floor(steps / 200); i++) {
        saved = run.train(200, pace, { every }).pause((saveMs * paceMs * slowdown) / 1000).step;
        if (takesOver) run.takeOver();
      }
      run.train(10 * Math.floor((steps % 200) / 10) + 20, pace, { every });
    }
    expect(Math.abs(run.report.time!.goodput! - run.goodput)).toBeLessThan(0.01);
    expect(JSON.stringify(run.series).length).toBeLessThan(8000);
  };
  const noise = fc.infiniteStream(fc.noBias(fc.integer({ min: -5, max: 5 })));
  fc.assert(fc.property(shape, fc.array(attempt, { minLength: 1, maxLength: 5 }), noise, holds), {
    seed: 1,
    numRuns: 60,
  });
});

test('lines that were held back and come together are timed by the last', () => {
  const run = new Training().start();
  for (let burst = 0; burst < 5; burst++) {
    run.pause(100_000);
    for (let i = 0; i < 100; i++) run.print({ step: ++run.step });
  }
  expect(run.report.time!.split).toMatchObject({ training: 500, startUp: 10 });
});

test('the ranks of a pod may print the same steps, and a preamble others', () => {
  const run = new Training().start().print({ step: 5000 });
  for (let i = 0; i < 20; i++)
    run
      .train(1, 1000)
      .print({ step: run.step, loss: 1 })
      .print({ step: Math.max(1, run.step - 1), loss: 1 });
  expect(run.print({ step: 9000 }).series).toMatchObject({ step: 20, bestStep: 20, keptMs: 20_000 });
});

test('steps that start over in each epoch give no goodput after a restart, and never hold a run', () => {
  const run = new Training();
  for (let attempt = 0; attempt < 3; attempt++) {
    run.start().train(30, 1000).step = 0;
    run.train(20, 1000);
  }
  expect(run.report.time).not.toHaveProperty('goodput');
  expect(run.report.progress!.step).toBe(20);
  expect(stuckness(run.start().series)).toBeUndefined();
});

test('a loss without steps gives no goodput', () => {
  const { time, progress } = new Training().start().print({ loss: 0.5 }).report;
  expect([time!.goodput, progress!.step, progress!.loss]).toEqual([undefined, undefined, 0.5]);
});

test.each([50, 1000, 30_000])(
  'with steps of %d ms, a NaN or a fall of a quarter shows within 20 steps or a minute',
  (ms) => {
    const within = (paceMs: number) => Math.max(20, Math.floor(60_000 / paceMs));
    const healthy = () => new Training().start().train(within(ms), ms);
    const slow = healthy().train(within(ms / 0.75), ms / 0.75);
    expect(slow.series.slow).toBe(true);
    expect(slow.takeOver().train(within(ms), ms).series.slow).toBeUndefined();
    expect(divergence(healthy().train(within(ms), ms, { loss: NaN }).series)).toContain(`after step ${within(ms)}`);
  },
);

test('saves, a slowdown of a tenth and a few NaN are no sickness', () => {
  const run = new Training().start().train(100, 1000);
  for (let i = 0; i < 20; i++) {
    run.pause(60_000).train(10, 1100, { loss: NaN });
    expect([run.series.slow, divergence(run.series)]).toEqual([undefined, undefined]);
    run.train(1, 1100);
  }
});

test('a run is stuck only once a whole process has not passed the best step', () => {
  const run = new Training().start().train(20, 1000).start(10).train(10, 1000);
  expect(stuckness(run.series)).toBeUndefined();
  expect(stuckness(run.start(10).series)).toMatchObject({ step: 20 });
  expect(stuckness(run.train(11, 1000).series)).toBeUndefined();
});

test('the timeout of an unattended run grows with its silences, and a written one does not', () => {
  const { series } = new Training().start().train(20, 1000).pause(1_199_000).train(1, 1000);
  const unattended = { progressTimeout: 1_800_000, unwritten: ['progressTimeout'] };
  expect([stallsAfter(unattended, series), hangsAfter(unattended, series)]).toEqual([3_000_000, 6_000_000]);
  expect(hangsAfter({ progressTimeout: 1_800_000 }, series)).toBe(1_800_000);
});

test('no progress is expected after a few lines, nor after the last step', () => {
  const run = new Training().start().train(3, 1000);
  expect(expectsProgress(run.series)).toBe(false);
  expect(expectsProgress(run.train(20, 1000).series)).toBe(true);
  expect(expectsProgress(run.print({ step: 24, total: 24, loss: 1 }).series)).toBe(false);
});

test("a series that is damaged, or another JobSet's, is not read", () => {
  const text = encodeSeries(new Training().start().train(5, 1000).series, 'uid');
  expect(decodeSeries(text, 'uid')!.step).toBe(5);
  expect([
    decodeSeries(text, 'other'),
    decodeSeries(text.slice(0, 50), 'uid'),
    decodeSeries('{"uid":"uid"}', 'uid'),
  ]).toEqual([undefined, undefined, undefined]);
});

test('one NaN that every rank prints is no divergence, however many steps follow it without a loss', () => {
  const run = new Training().start();
  for (let i = 0; i < 80; i++) {
    run.pause(1000).print({ step: i + 1 });
    for (let rank = 0; i === 20 && rank < 8; rank++) run.print({ loss: NaN });
  }
  expect(divergence(run.series)).toBeUndefined();
});

test('a run that goes on from an older checkpoint is not stuck while it advances', () => {
  const run = new Training().start().train(200, 1000).start(50).train(40, 1000).start(90).train(40, 1000).start(130);
  expect([stuckness(run.series), run.series.bestStep]).toEqual([undefined, 200]);
});

test('a stray step far ahead is passed over, and a leap that goes on is not', () => {
  const run = new Training().start().train(20, 1000).print({ step: 30_000, loss: 1 }).train(5, 1000);
  expect(run.series).toMatchObject({ step: 25, bestStep: 25 });
  run.step = 5000;
  expect(run.pause(5_000_000).train(2, 1000).series.step).toBe(5002);
});
