/**
 * test/trainers/ has the output of transformers 5.17 and Lightning 2.6, with both streams in one file. The lines of
 * Megatron, torchtitan and MaxText are typed from the format strings in their source.
 */
import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { entriesIn } from '../../watcher/training/log.js';

const stamped = (text: string) =>
  text.replace(/^(?=[^])/gm, (_, at) => (at === 0 || text[at - 1] === '\n' ? '2026-01-01T00:00:00.000000000Z ' : ''));

async function readingsIn(text: string, chunk = Infinity, wanted = {}) {
  const whole = stamped(text);
  const size = Math.min(chunk, whole.length);
  const chunks = Array.from({ length: Math.ceil(whole.length / size) }, (_, i) =>
    whole.slice(i * size, (i + 1) * size),
  );
  const all: any[] = [];
  for await (const batch of entriesIn(Readable.from(chunks), { after: 0, ...wanted }))
    all.push(...batch.flatMap((each) => each.readings));
  return all;
}

const recorded = (name: string) => readFileSync(new URL(`../trainers/${name}.log`, import.meta.url), 'utf8');
const stepsOf = (readings) => [...new Set(readings.flatMap(({ step }) => step ?? []))];
const lossesOf = (readings) => readings.flatMap(({ loss }) => loss ?? []);
const range = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, i) => from + i);

test.each([Infinity, 7, 100])(
  "the Trainer's bar is told from those of its data and evaluations, in pieces of %d",
  async (size) => {
    const readings = await readingsIn(recorded('transformers'), size);
    expect(stepsOf(readings)).toEqual([1, ...range(5, 30)]);
    expect(lossesOf(readings)).toEqual([1.565, 1.08, 1.069, 1.574, 0.9664, 1.677]);
  },
);

test('the NaN that the Trainer prints as 0 is one', async () => {
  expect(lossesOf(await readingsIn(recorded('transformers-nan')))).toEqual([1.636, 1.138, NaN, NaN, NaN, NaN]);
});

test("a reader that knows the Trainer's total needs no loss first", async () => {
  const bar = '\r 20%|██        | 6/30 [00:00<00:02,  8.25it/s]\n';
  expect(await readingsIn(bar)).toEqual([]);
  expect(await readingsIn(bar, Infinity, { trainerTotal: 30 })).toEqual([{ step: 6, total: 30 }]);
});

test("Lightning's batches are counted through its epochs", async () => {
  const readings = await readingsIn(recorded('lightning'));
  expect(stepsOf(readings)).toEqual(range(1, 18));
  expect(readings.at(-1)).toEqual({ step: 18, loss: 0.0377 });
});

test.each([
  [
    ' [2026-01-01 10:00:00] iteration       20/  500000 | consumed samples:  640 | elapsed time per iteration (ms): 812.4 | learning rate: 1.0E-05 | global batch size:    32 | lm loss: 1.071250E+01 | loss scale: 1.0 | grad norm: 3.1 | number of nan iterations:   0 |',
    { step: 20, total: 500_000, loss: 10.7125 },
  ],
  [
    '[rank0]:[titan] 2026-01-01 10:00:00,123 - root - INFO - \u001b[31mstep:  7  \u001b[32mloss:  8.1234  \u001b[38;2;180;60;0mgrad_norm:  1.4',
    { step: 7, loss: 8.1234 },
  ],
  [
    'completed step: 9, seconds: 0.312, TFLOP/s/device: 120.1, Tokens/s/device: 5000.0, total_weights: 8192, loss: 8.511',
    { step: 9, loss: 8.511 },
  ],
  ['step 12', { step: 12 }],
  ['step 4 | mask loss: nan | total loss: 1.2', { step: 4, loss: 1.2 }],
  ['step 4 | kl loss: nan | policy loss: 2.1', { step: 4, loss: 2.1 }],
  ['step 4 | kl loss: 0.1 | loss: nan', { step: 4, loss: NaN }],
  ['Step 1,200/50,000 | Loss: nan', { step: 1200, total: 50_000, loss: NaN }],
  ['Epoch [1/5], Step [100/600], Loss: 0.2511', { step: 100, total: 600, loss: 0.2511 }],
  ['{"loss": 0.5, "global_step": 30}', { step: 30, loss: 0.5 }],
  ['iter 10: loss 4.2, time 80ms', { step: 10, loss: 4.2 }],
  ['step=3 aux_loss=nan val loss=inf loss=tensor(2.5)', { step: 3, loss: 2.5 }],
  ['Train Epoch: 1 [640/60000 (1%)]\tLoss: 0.31', { loss: 0.31 }],
  ['I0101 test_train.py:42] step 5 loss -inf', { step: 5, loss: NaN }],
])('%s', async (line, reading) => expect(await readingsIn(`${line}\n`)).toEqual([reading]));

test.each([
  'max_steps: 5000, save_step: 500, --log-step 10',
  'resuming from step 100',
  'will stop at step 5000',
  'Saving checkpoint: step 300',
  'validate step: 10  loss:  nan',
  'eval loss: nan',
  'best loss: inf',
  'loss=nan, skipping the batch',
  'Step 2/3: download the data',
  'time/step: 120 ms',
  'step 0.5s',
  'loss scale: 65536',
  'loss information follows',
  'Map: 100%|██████████| 80/80 [00:00<00:00, 5569.11 examples/s]',
])('%s is no progress', async (line) => expect(await readingsIn(`${line}\n`)).toEqual([]));

test('a log that is read on from within a line needs no time at its start', async () => {
  const steps: unknown[] = [];
  for await (const batch of entriesIn(Readable.from(['t/s]\rEpoch 0:  50%|█ | 3/6 [00:00<00:00, 8it/s]\r']), {
    after: 1000,
  }))
    steps.push(...stepsOf(batch.flatMap(({ readings }) => readings)));
  expect(steps).toEqual([3]);
});
