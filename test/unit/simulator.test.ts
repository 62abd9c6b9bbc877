import { expect, test } from '@jest/globals';
import { loadSimulator } from '../simulator/bundle.js';
import { search } from '../simulator/search.js';
import { jobSet } from '../support/manifests.js';

const simulator = await loadSimulator();

test('random histories keep the promises, and settle', async () => {
  expect((await search(simulator, 0, 200))?.report).toBeUndefined();
});

test('a refusal that keeps a workflow from starting is named', async () => {
  const script = { manifest: jobSet({ a: {} }), actions: ['refuse get jobsets 5m'] };
  expect((await simulator.judge(script)).problems).toEqual([]);
});

test('a JobSet that is edited while it cannot be read goes on once it can', async () => {
  const actions = ['wait 110ms', 'refuse get jobsets 1m', 'wait 8s', 'signal restart', 'wait 1500ms', 'suspend'];
  expect((await simulator.judge({ manifest: jobSet({ a: {} }), actions, timing: 831 })).problems).toEqual([]);
});

test('templates that came with a restart stay accepted when the reply to a write is lost', async () => {
  expect((await search(simulator, 1939, 1, { shrink: false }))?.report).toBeUndefined();
});

test('an attempt is on record as ready, whenever the worker dies', async () => {
  for (let ms = 600; ms < 1200; ms += 20) {
    const actions = [`wait ${ms}ms`, 'crash 1s', 'wait 10s', 'succeed all', 'wait 10s'];
    const { result } = await simulator.transcriptOf({ manifest: jobSet({ a: {} }), actions });
    expect({ ms, ...result.attempts[0] }).toMatchObject({ ms, readyAt: expect.any(String) });
  }
});

test.each([1, 2, 3])('later runs keep off the one bad node among 20, and off no other (seed %d)', async (seed) => {
  const { bad, runs, onRecord } = await simulator.playFleet(seed);
  const met = runs.filter((run) => run.met);
  // One team's word is not enough for the others, and that of two is.
  expect(met).toHaveLength(2);
  expect(met[0]!.team).not.toBe(met[1]!.team);
  const later = runs.slice(runs.indexOf(met[1]!) + 1);
  expect(later.length).toBeGreaterThan(5);
  expect(later.filter(({ ranOn, avoided }) => ranOn.length === 0 || !avoided.includes(bad))).toEqual([]);
  expect([...new Set([...onRecord, ...runs.flatMap(({ avoided }) => avoided)])]).toEqual([bad]);
});
