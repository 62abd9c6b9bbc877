import { expect, test } from '@jest/globals';
import { csvOf } from '../../cli/report/csv.js';
import { acceleratorsOf } from '../../model/api/accelerators.js';
import { withDefaults } from '../../model/api/defaults.js';
import { spentUntil } from '../../model/state/time-spent.js';
import { costsOf, sumOfCosts } from '../../model/summary/costs.js';
import { fleetReportOf } from '../../model/summary/fleet.js';
import { upToDate } from '../../model/summary/run.js';
import { parseSelector } from '../../model/summary/selector.js';
import { jobSet } from '../support/manifests.js';

const run = (fields: object): any => ({
  namespace: 'ml',
  name: 'a',
  state: 'Completed',
  startedAt: '2026-01-01T00:00:00Z',
  restarts: 0,
  ...fields,
});
const failure = (cause: object, secondsLost: number) => costsOf({ cause, secondsLost } as any);

test("goodput is weighted by accelerators' time, and leaves out waiting and runs with no steps", () => {
  const split = { training: 0, startUp: 0, redone: 0, stalls: 0, recovery: 0, waiting: 0 };
  const { totals } = fleetReportOf([
    run({ acceleratorHours: 30, goodput: 0.1, time: { split: { ...split, training: 100, waiting: 900 } } }),
    run({ acceleratorHours: 10, goodput: 0.5, time: { split: { ...split, training: 50, redone: 50 } } }),
    run({ acceleratorHours: 60, restarts: 2 }),
  ]);
  expect(totals).toMatchObject({
    runs: 3,
    restarts: 2,
    acceleratorHours: 100,
    runsWithSteps: 2,
    goodput: 0.875,
    hours: { training: 35, redone: 5 },
  });
});

test('errors that differ in their numbers are one, and a node is named only for its own faults', () => {
  const { errors, nodes, kinds } = sumOfCosts(
    [
      failure({ kind: 'program', node: 'n1', error: 'tried to allocate 1.5 GiB at 0x7f' }, 10),
      failure({ kind: 'program', node: 'n1', error: 'tried to allocate 20 GiB at 0x80' }, 20),
      failure({ kind: 'node', node: 'n2', reason: 'NodeLost' }, 40),
    ],
    5,
  );
  expect(errors).toEqual([
    { name: 'NodeLost', incidents: 1, secondsLost: 40 },
    { name: 'tried to allocate N GiB at N', incidents: 2, secondsLost: 30 },
  ]);
  expect([nodes, kinds].map((list) => list.map(({ name }) => name))).toEqual([['n2'], ['node', 'program']]);
});

test('accelerators are counted over containers and pods', () => {
  const containers = [
    { resources: { limits: { 'nvidia.com/gpu': '4', cpu: '8' } } },
    { resources: { requests: { 'google.com/tpu': 1 } } },
  ];
  expect(
    acceleratorsOf(withDefaults(jobSet({ w: { pods: 3, pod: { containers } } }).spec, 'js').replicatedJobs[0]!),
  ).toBe(15);
});

test.each(['=cmd|x', '+1', '-1', '@SUM(A1)', ' =1', '\t=1', 'a;=1', 'a\n=1', 'a,"=1'])(
  'the CSV keeps %j as text',
  (error) => {
    const [, row, ...more] = csvOf([run({ costs: failure({ error }, 1) })]).split('\n');
    expect(more).toEqual([]);
    expect(row!.replace(/"([^"]|"")*"/g, (cell) => cell[1]!)).not.toMatch(/(^|[,;\t])\s*[=+@-]/);
  },
);

test.each([
  ['', true],
  ['team=vision', true],
  ['team == vision, tier!=test', true],
  ['team in (text, vision),!tier', true],
  ['team notin (vision)', false],
  ['constructor', false],
  ['team=', false],
])('the selector %j matches: %s', (text, expected) => expect(parseSelector(text)!({ team: 'vision' })).toBe(expected));

test.each(['team in vision', 'a=b,', 'a>1'])('%j is no selector', (text) =>
  expect(parseSelector(text)).toBeUndefined(),
);

const minute = (n: number) => new Date(n * 60_000).toISOString();

test('time that two attempts lose together counts once, and a hold not at all', () => {
  const lost = (attempt: object, next: object) =>
    costsOf({ cause: {}, ...attempt } as any, next as any).kinds[0]!.secondsLost;
  expect(lost({ secondsLost: 900 }, { secondsLost: 300 })).toBe(600);
  expect(lost({ secondsLost: 900 }, { secondsLost: 300, readyAt: minute(15) })).toBe(900);
  expect(
    lost({ secondsLost: 3660, outcome: 'Held', endedAt: minute(0) }, { startedAt: minute(60), readyAt: minute(61) }),
  ).toBe(60);
});

test('a recovery that has lasted since the summary was written counts as one', () => {
  const split = { training: 3600, startUp: 0, redone: 0, stalls: 0, recovery: 0, waiting: 0 };
  const time = {
    asOf: minute(60),
    period: 'recovering',
    seconds: { running: 3600, recovering: 0 },
    split,
    goodput: 1,
    accelerators: 8,
    acceleratorSeconds: 8 * 3600,
  };
  expect(upToDate(run({ time }), 240 * 60_000)).toMatchObject({ goodput: 0.25, acceleratorHours: 32 });
});

test.each(['Held', 'Failed'])('a hang after which the run is %s costs the time that it stood still', (outcome) => {
  const lost = (action: string) =>
    costsOf({ outcome, startedAt: minute(0), endedAt: minute(30), cause: { action, at: minute(20) } } as any).kinds[0];
  expect(lost('RestartJobSet')).toMatchObject({ incidents: 1, secondsLost: 600 });
  expect(lost('RestartJob')).toMatchObject({ incidents: 1, secondsLost: 0 });
});

test('goodput falls while a hold lasts, and is rounded down', () => {
  const split = { training: 120, startUp: 0, redone: 0, stalls: 0, recovery: 0, waiting: 0 };
  const time: any = { period: 'held', asOf: minute(2), seconds: { running: 120, held: 0 }, split, goodput: 1 };
  expect(spentUntil(time, 180_000)).toMatchObject({ goodput: 0.666, split: { waiting: 60 } });
});
