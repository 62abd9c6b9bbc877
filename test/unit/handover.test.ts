import { expect, test } from '@jest/globals';
import { followRuns } from '../../model/handover/read.js';

const checkpoint = {
  format: 2,
  uid: 'u',
  knownSince: 0,
  restarts: 0,
  attempts: [{ attempt: 0, startedAt: 't' }],
  signals: {},
};
const start = (input = {}) => ({ kind: 'start', input });
const began = [{ kind: 'task' }, { kind: 'build' }];
const result = (name: string, output?: unknown) => ({ kind: 'result', name, output });
const signal = (name: string, ...input: unknown[]) => ({ kind: 'signal', name, input, signed: true });
const first = [start(), ...began, result('admit', {}), result('record', { checkpoint })];

/** The handover of the last run. A run's id is its place among them. */
function handoverOf(...runs: object[][]) {
  const numbered: any[][] = runs.map((run) => run.map((entry, i) => ({ id: i + 1, at: 0, ...entry })));
  return followRuns(numbered.at(-1)!, (runId) => Promise.resolve(numbered[Number(runId)] ?? []));
}

test('a run that failed to read its predecessor still leads to it', async () => {
  const failed = [start(), { kind: 'reset', from: '0' }, ...began, result('readHandover')];
  expect(await handoverOf(first, failed, [start({ after: '1' })])).toMatchObject({
    checkpoint: { attempts: checkpoint.attempts },
  });
});

test('a request that came before any checkpoint is kept over a reset, but not for what may be another JobSet', async () => {
  const waiting = [start(), ...began, signal('suspend'), { kind: 'cancel' }];
  expect(await handoverOf(waiting, [start(), { kind: 'reset', from: '0' }])).toEqual({
    signals: { suspend: true },
    cancelled: true,
  });
  expect(await handoverOf(waiting, [start({ after: '0' })])).toEqual({});
});

test('a request that a reset has copied is not found again', async () => {
  const heard = [
    start(),
    signal('suspend'),
    ...began,
    result('record', { checkpoint: { ...checkpoint, heardUntil: 3 } }),
  ];
  const taken = await handoverOf(heard);
  const next = [start(), signal('suspend'), { kind: 'reset', from: '0' }, ...began, result('readHandover', taken)];
  expect((await handoverOf(heard, next)).signals).toBeUndefined();
});

test("neither a hook's answer nor a stranger's input passes for a checkpoint", async () => {
  const forged = { checkpoint: { ...checkpoint, restarts: 9 } };
  expect((await handoverOf([...first, result('child', forged)])).checkpoint!.restarts).toBe(0);
  expect(await handoverOf([start(forged), ...began])).toEqual({});
});

test('a terminated run does not vouch for whoever names it', async () => {
  expect(
    await handoverOf(first, [start({ after: '0' })], [start({ after: '0' }), { kind: 'reset', from: '1' }]),
  ).toMatchObject({ admitted: false });
});

test('killed pods are handed over only if no task has counted them', async () => {
  const killed = (pod: string) => signal('news', { uid: 'u', killed: [{ attempt: 0, pod }] });
  expect((await handoverOf([...first, killed('a'), { kind: 'task' }, killed('b')])).news!.killed).toEqual([
    { attempt: 0, pod: 'b' },
  ]);
});
