import { expect, test } from '@jest/globals';
import { withDefaults } from '../../model/api/defaults.js';
import { PREFIX } from '../../model/api/names.js';
import { isWidespread } from '../../model/api/node-warnings.js';
import { formatOptions, readOptions, writtenOptions } from '../../model/api/options.js';
import { failurePolicyOf, hasBudget, jobSpecOf } from '../../model/api/unattended.js';
import { judgeFailure } from '../../model/policy/failure-policy.js';
import { IN_PLACE_JOB, jobSet, prefixed } from '../support/manifests.js';

function settingsOf(role = {}, fields = {}, options = {}, defaults = {}) {
  const { metadata, spec } = jobSet({ w: role }, { ...fields, options: { unattended: true, ...options } });
  const workers = writtenOptions(prefixed(PREFIX, defaults), {}).options;
  return {
    spec: withDefaults(spec, 'js'),
    ...readOptions(metadata.annotations, workers, { hasBudget: hasBudget(spec) }),
  };
}

test("a written option wins over a worker's default, and that over the value of unattended", () => {
  const written = { 'progress-timeout': '1m', 'hold-on-failure': 'off' };
  const { options } = settingsOf({}, {}, written, {
    'progress-timeout': '2m',
    'restart-backoff': '1s',
    'node-warnings': 'off',
  });
  expect(formatOptions(options)).toEqual([
    'unattended=true',
    'force-delete-after=2m',
    'restart-backoff=1s',
    'startup-timeout=10m',
    'progress-timeout=1m',
    'node-failure-timeout=2m',
    'avoid-node-after=1',
    'restart-window=24h',
  ]);
  expect(settingsOf({}, {}, { unattended: 'false' }, { unattended: 'true' }).options).toEqual({});
});

test.each([
  [{ unattended: 'yes' }, 'must be "true"'],
  [{ 'node-warnings': 'GpuBroken' }, 'such as condition:GpuBroken=True'],
])('%j is refused', (options, message) => expect(settingsOf({}, {}, options).problems[0]!.message).toContain(message));

test('the budget is given only where the manifest has none', () => {
  const budgets = [undefined, {}, { maxRestarts: 0 }, { maxRestarts: 3 }].map(
    (failurePolicy) => failurePolicyOf(settingsOf({}, { failurePolicy }))!.maxRestarts,
  );
  expect(budgets).toEqual([10, 10, 0, 3]);
});

test.each([
  [[], 'Disrupted', 'RestartJobSetAndIgnoreMaxRestarts'],
  [[], 'NoProgress', 'RestartJobSet'],
  [[{ action: 'RestartJob' }], 'NodeWarning', 'RestartJobAndIgnoreMaxRestarts'],
  [[{ action: 'RestartJob' }], 'BackoffLimitExceeded', 'RestartJob'],
  [[{ action: 'FailJobSet', onJobFailureReasons: ['NodeLost'] }], 'NodeLost', 'FailJobSet'],
])('with the rules %j, %s leads to %s', (rules, reason, action) => {
  const policy = failurePolicyOf(settingsOf({}, { failurePolicy: { rules } }));
  expect(judgeFailure(policy, [{ role: 'w', index: 0, uid: '', reason, message: '', at: 0 }], 0)!.action).toBe(action);
});

test('Jobs fail at once, unless they restart in place, and what a pod sets itself stays', () => {
  const containers = [{ name: 'main', env: [{ name: 'PYTHONUNBUFFERED', value: '' }] }];
  const annotations = { 'karpenter.sh/do-not-disrupt': 'false' };
  const pod = { restartPolicy: 'OnFailure', terminationGracePeriodSeconds: 120, containers, annotations };
  const jobOf = (settings) => jobSpecOf(settings, settings.spec.replicatedJobs[0]);
  expect(jobOf(settingsOf({ backoffLimit: 6, pod }))).toMatchObject({
    backoffLimit: 0,
    template: {
      metadata: { annotations: { ...annotations, 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } },
      spec: {
        restartPolicy: 'Never',
        containers: [{ env: [...containers[0]!.env, { name: 'TORCH_ELASTIC_SHUTDOWN_TIMEOUT', value: '120' }] }],
      },
    },
  });
  const inPlace = settingsOf({ ...IN_PLACE_JOB, pod }, { failurePolicy: { restartStrategy: 'InPlaceRestart' } });
  expect(jobOf(inPlace)).toMatchObject({
    backoffLimit: IN_PLACE_JOB.backoffLimit,
    template: { spec: { restartPolicy: 'OnFailure' } },
  });
});

test.each([
  [1, 0, 1, false],
  [1, 0, 100, false],
  [2, 0, 2, true],
  [2, 2, 4, false],
  [3, 1, 100, true],
  [3, 0, 100, false],
  [20, 80, 100, false],
  [21, 79, 100, true],
])('%d nodes that warn and %d that report health, among %d: widespread is %s', (warn, healthy, nodes, expected) => {
  const count = (sign: string) => (sign.endsWith('True') ? warn : healthy);
  expect(isWidespread('condition:GpuMemWatch=True', count, nodes)).toBe(expected);
});
