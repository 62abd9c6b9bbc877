import { expect, describe as group, test } from '@jest/globals';
import fc from 'fast-check';
import picocolors from 'picocolors';
import { formatLine } from '../../cli/commands/logs.js';
import { parseGoal } from '../../cli/commands/wait.js';
import { toJson } from '../../cli/format/data.js';
import { describe } from '../../cli/format/describe.js';
import { history } from '../../cli/format/history.js';
import { row } from '../../cli/format/list.js';
import { block, newFailures, summary } from '../../cli/format/progress.js';
import { Table } from '../../cli/format/table.js';
import { span } from '../../cli/format/words.js';
import type { FailureCause, JobSetReport } from '../../model/api/report.js';

const plain = picocolors.createColors(false);
const NOW = Date.parse('2026-03-01T12:00:00Z');
const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();
const CONTROLS = /(?!\t)[\p{Cc}\u202a-\u202e]/u;

const cause: FailureCause = {
  job: 'train-workers-2',
  reason: 'BackoffLimitExceeded',
  message: 'too many failures',
  action: 'RestartJobSet',
  rule: 'retry',
  pod: 'train-workers-2-0-x7k2p',
  rank: 2,
  node: 'node-3',
  container: 'main',
  exitCode: 137,
  podReason: 'OOMKilled',
  lastLines: ['step 41', 'allocating 80 GiB'],
};

const report = (fields: Partial<JobSetReport> = {}): JobSetReport => ({
  namespace: 'ml',
  name: 'train',
  uid: 'u',
  state: 'Restarting',
  restarts: 1,
  restartsCountTowardsMax: 1,
  maxRestarts: 3,
  restartsUsed: 1,
  conditions: [],
  replicatedJobsStatus: [],
  waitingFor: '3 Jobs to be deleted',
  roles: [
    { name: 'driver', replicas: 1, jobs: { waiting: '0' } },
    { name: 'workers', replicas: 12, jobs: { deleting: '0-1,7', waiting: '2-6,8-11' } },
  ],
  attempts: [
    { attempt: 0, startedAt: ago(600), readyAt: ago(590), endedAt: ago(30), outcome: 'Restarted', cause },
    { attempt: 1, startedAt: ago(30) },
  ],
  ...fields,
});

const object = (metadata = {}, rest = {}): any => ({
  metadata: { name: 'train', namespace: 'ml', creationTimestamp: ago(600), ...metadata },
  spec: { replicatedJobs: [{ name: 'driver' }, { name: 'workers', replicas: 12 }] },
  ...rest,
});

group('describe', () => {
  test('shows at a glance why the JobSet restarted and what it waits for', () => {
    const annotations = { 'temporal-jobset.dev/deadline': '2h', 'temporal-jobset.dev/state': '{}' };
    expect(describe(object({ annotations }), report(), plain, NOW)).toEqual([
      'Name:          train',
      'Namespace:     ml',
      'Options:       deadline=2h',
      'Age:           10m',
      'State:         Restarting',
      'Waiting for:   3 Jobs to be deleted',
      'Restarts:      1 (1 of 3 allowed used)',
      'Last failure:  train-workers-2-0-x7k2p: exit code 137 (OOMKilled)',
      '               in attempt 0, 30s ago',
      '               container main, rank 2, node node-3',
      '               Job train-workers-2: BackoffLimitExceeded: too many failures',
      '               action RestartJobSet, by rule retry',
      '               | step 41',
      '               | allocating 80 GiB',
      '',
      'Roles:',
      '├─ driver (1 Job)',
      '│  └─ 1 waiting    train-driver-0',
      '└─ workers (12 Jobs)',
      '   ├─  3 deleting   train-workers-[0-1,7]',
      '   └─  9 waiting    train-workers-[2-6,8-11]',
    ]);
  });

  test('fits a screen with 20,000 Jobs whose states alternate, and counts them all', () => {
    const everyOther = (first) => Array.from({ length: 10_000 }, (_, i) => first + 2 * i).join(',');
    const roles = [{ name: 'workers', replicas: 20_000, jobs: { ready: everyOther(0), starting: everyOther(1) } }];
    const lines = describe(object(), report({ roles }), plain, NOW);
    expect(lines.length).toBeLessThan(24);
    expect(Math.max(...lines.map((line) => line.length))).toBeLessThan(80);
    expect(lines).toContain('   ├─ 10000 ready      train-workers-[0,2,4,6,8,10,12,14] and 9992 more');
  });

  test('counts restarts of single Jobs towards the limit', () => {
    const counts = { name: 'workers', ready: 0, active: 0, suspended: 0, succeeded: 0, failed: 0 };
    const replicatedJobsStatus = [{ ...counts, jobRestarts: [2, 1], jobRestartsCountTowardsMax: [1, 0] }];
    expect(describe(object(), report({ replicatedJobsStatus, restartsUsed: 2 }), plain, NOW)).toContain(
      'Restarts:      1, and 3 of single Jobs (2 of 3 allowed used)',
    );
  });
});

test('history has a row for each attempt, then each failure', () => {
  expect(history(report(), NOW).slice(0, 6)).toEqual([
    'ATTEMPT   STARTED                READY-AFTER   DURATION   OUTCOME     TIME-LOST   CAUSE',
    '0         2026-03-01T11:50:00Z   10s           9m30s      Restarted   -           train-workers-2-0-x7k2p: exit code 137 (OOMKilled)',
    '1         2026-03-01T11:59:30Z   -             30s        Running     -',
    '',
    'Attempt 0:',
    '  train-workers-2-0-x7k2p: exit code 137 (OOMKilled)',
  ]);
});

test.each([
  ['Pending', {}, undefined],
  [
    'Running',
    {},
    {
      replicatedJobsStatus: [{ active: 1, ready: 0, succeeded: 0 }],
      conditions: [{ type: 'Suspended', status: 'False' }],
    },
  ],
  ['Restarting', {}, { conditions: [{ type: 'RestartingJobSet', status: 'True' }] }],
  [
    'Failed',
    {},
    { terminalState: 'Failed', conditions: ['Suspended', 'Failed'].map((type) => ({ type, status: 'True' })) },
  ],
  ['Deleting', { deletionTimestamp: ago(1) }, { conditions: [{ type: 'Completed', status: 'True' }] }],
])('a row tells the state %s', (state, metadata, status) => {
  expect(row(object(metadata, { status }), {}, NOW).slice(0, 6)).toEqual(['train', state, '0/13', '0/13', '0', '10m']);
});

test.each([
  [-5, '0s'],
  [119, '119s'],
  [200, '3m20s'],
  [3000, '50m'],
  [7500, '2h5m'],
  [86_400 * 14.5, '14d'],
])('%d seconds read as %s', (seconds, text) => expect(span(seconds * 1000)).toBe(text));

group('progress', () => {
  test('tells of a failure once', () => {
    expect(newFailures(undefined, report())[0]).toBe(
      'train: attempt 0: train-workers-2-0-x7k2p: exit code 137 (OOMKilled)',
    );
    expect(newFailures(report(), report({ state: 'Running' }))).toEqual([]);
  });

  test('holds a failure back until its pod has been looked at', () => {
    const failed = { attempt: 0, startedAt: ago(9), cause };
    const early = report({ attempts: [{ ...failed, cause: { ...cause, pod: undefined } }] });
    expect(newFailures(undefined, early)).toEqual([]);
    expect(newFailures(early, report({ attempts: [failed] }))).toContain('  | step 41');
    expect(newFailures(early, { ...early, state: 'Failed' })).not.toEqual([]);
  });

  test('never draws a line that would wrap', () => {
    const wordy = report({ name: 'n'.repeat(50), waitingFor: 'pods '.repeat(100) });
    for (let width = 10; width < 130; width++) {
      expect(block(wordy, 0, plain, width).filter((line) => line.length > width)).toEqual([]);
    }
  });
});

test("no text of a user's reaches the terminal as a control character", () => {
  const piece = fc.constantFrom('\x1b[2J', '\x1b]0;title\x07', '\x9b', '\r', '\n', '\b', '\x7f', '\u202e', 'é', 'a');
  const check = fc.property(fc.string({ unit: piece, minLength: 1 }), (text) => {
    const failure = {
      ...cause,
      message: text,
      podReason: text,
      reason: text,
      lastLines: [text],
      podMessage: text,
      error: text,
      terminationMessage: text,
    };
    const condition = {
      type: 'Failed',
      status: 'True' as const,
      reason: text,
      message: text,
      lastTransitionTime: ago(1),
    };
    const attempts = [
      { attempt: 0, startedAt: ago(9), cause: failure, killed: [{ pod: text }] },
      { attempt: 1, startedAt: ago(1), restartReason: text },
    ];
    const notReady = [{ kind: 'pod' as const, count: 1, example: 'p', reason: text, message: text }];
    const roles = [
      { name: 'r', replicas: 1, jobs: {}, terminationMessages: [{ pod: 'p', container: 'c', message: text }] },
    ];
    const told = report({
      state: 'Failed',
      waitingFor: text,
      conditions: [condition],
      attempts,
      notReady,
      roles,
      refusedSignal: text,
    });
    const jobSet = object({ annotations: { 'temporal-jobset.dev/deadline': text } }, { status: told });
    const source = { role: 'r', index: 0, attempt: 0, pod: 'p', container: 'c', restartCount: 0, time: '' };
    const logLines = formatLine({ ...source, text: text.replaceAll('\n', '') }, {}, plain).split('\n');
    const lines = [
      ...describe(jobSet, told, plain, NOW),
      ...history(told, NOW),
      ...block(told, 0, plain, 200),
      ...newFailures(undefined, told),
      summary(told),
      ...new Table().lines([row(jobSet, { wide: true }, NOW)]),
      ...toJson(told).split('\n'),
      ...logLines,
    ];
    expect(lines.filter((line) => CONTROLS.test(line))).toEqual([]);
    expect(logLines.filter((line) => !line.startsWith('[p/c] '))).toEqual([]);
    expect(JSON.parse(toJson(told))).toEqual(told);
  });
  fc.assert(check, { seed: 7 });
});

test.each([
  ['completed', 'Completed'],
  ['condition=Complete', 'Completed'],
  ['condition=failed=true', 'Failed'],
  ['condition=Ready', 'Ready'],
  ['delete', 'Deleted'],
])('--for %s means %s', (text, goal) => expect(parseGoal(text)).toBe(goal));

test('--for condition=TYPE=False needs the condition to be there and false', () => {
  const met = parseGoal('condition=Suspended=False') as (report) => boolean;
  const conditions = [[], [{ type: 'Suspended', status: 'True' }], [{ type: 'Suspended', status: 'False' }]];
  expect(conditions.map((each) => met({ conditions: each }))).toEqual([false, false, true]);
});
