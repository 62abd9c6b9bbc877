import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { withDefaults } from '../../model/api/defaults.js';
import { judgeFailure } from '../../model/policy/failure-policy.js';
import { unmetDependencies } from '../../model/policy/startup-order.js';
import { hasSucceeded } from '../../model/policy/success-policy.js';
import { jobSet } from '../support/manifests.js';

const RUNS = { seed: 1, numRuns: 1000 };
const ROLES = ['a', 'b', 'c'];
const REASONS = ['BackoffLimitExceeded', 'DeadlineExceeded', 'PodFailurePolicy'];
const ACTIONS = [
  'FailJobSet',
  'RestartJobSet',
  'RestartJobSetAndIgnoreMaxRestarts',
  'RestartJob',
  'RestartJobAndIgnoreMaxRestarts',
];

const specOf = (roles, fields = {}) => withDefaults(jobSet(roles, fields).spec, 'js');
const failure = (fields = {}) => ({ role: 'a', index: 0, uid: 'u', reason: REASONS[0], message: '', at: 0, ...fields });

/** The specification, read word for word. Its patterns are plain words. */
function naiveVerdict(policy, failed, used) {
  const earliest = (jobs) => jobs.find((job) => jobs.every((other) => job.at <= other.at));
  if (failed.length === 0) return undefined;
  if (!policy) return { kind: 'fail', reason: 'FailedJobs', action: 'FailJobSet', culprit: earliest(failed) };
  const any = (list, holds) => list.length === 0 || list.some(holds);
  const matches = (rule) => (job) =>
    any(rule.onJobFailureReasons, (reason) => reason === job.reason) &&
    any(rule.onJobFailureMessagePatterns, (word) => job.message.includes(word)) &&
    any(rule.targetReplicatedJobs, (role) => role === job.role);
  const rule = policy.rules.find((each) => failed.some(matches(each)));
  const action = rule?.action ?? 'RestartJobSet';
  const named = { action, rule: rule?.name, culprit: earliest(rule ? failed.filter(matches(rule)) : failed) };
  if (action === 'FailJobSet') return { kind: 'fail', reason: 'FailJobSetFailurePolicyAction', ...named };
  const counted = !action.endsWith('AndIgnoreMaxRestarts');
  if (counted && used + 1 > policy.maxRestarts) return { kind: 'fail', reason: 'ReachedMaxRestarts', ...named };
  return { kind: action.startsWith('RestartJobSet') ? 'restartAll' : 'restartJob', counted, ...named };
}

test('failures are judged as the naive model judges them', () => {
  const rule = fc.record({
    action: fc.constantFrom(...ACTIONS),
    onJobFailureReasons: fc.subarray(REASONS),
    onJobFailureMessagePatterns: fc.subarray(['exit', '42']),
    targetReplicatedJobs: fc.subarray(ROLES),
  });
  const policies = fc.option(fc.record({ maxRestarts: fc.nat(3), rules: fc.array(rule, { maxLength: 4 }) }));
  const job = fc.record({
    role: fc.constantFrom(...ROLES),
    index: fc.nat(9),
    reason: fc.constantFrom(...REASONS),
    message: fc.constantFrom('', 'an exit code', 'code 42'),
    at: fc.nat(20),
  });
  const jobs = fc.uniqueArray(job.map(failure), { selector: ({ at }) => at, maxLength: 4 });
  const property = fc.property(policies, jobs, fc.nat(4), (failurePolicy, failed, used) => {
    const policy = specOf({}, { failurePolicy }).failurePolicy;
    expect(judgeFailure(policy, failed, used)).toEqual(naiveVerdict(policy, failed, used));
  });
  fc.assert(property, RUNS);
});

test.each([
  ['(?i)oom', 'was OOMKilled', true],
  ['[[:digit:]]{3}', 'code 137', true],
  ['\\pL', 'é', true],
  ['^code', 'exit code', false],
  ['(', '(', false],
])('the pattern %s on %j matches: %s', (pattern, message, matches) => {
  const rules = [{ action: 'FailJobSet', onJobFailureMessagePatterns: [pattern] }];
  const { failurePolicy } = specOf({}, { failurePolicy: { maxRestarts: 1, rules } });
  expect(judgeFailure(failurePolicy, [failure({ message })], 0)?.kind).toBe(matches ? 'fail' : 'restartAll');
});

/** For each role, the state of each of its Jobs. */
const gangs = fc.tuple(
  ...ROLES.map(() =>
    fc.array(fc.constantFrom('starting', 'ready', 'succeeded', 'succeeded', 'failed'), { maxLength: 3 }),
  ),
);

function statusesOf(gang) {
  return gang.map((jobs, position) => {
    const [ready, succeeded, failed] = ['ready', 'succeeded', 'failed'].map(
      (state) => jobs.filter((job) => job === state).length,
    );
    return { name: ROLES[position], ready, succeeded, failed, active: ready, suspended: 0 };
  });
}

const rolesOf = (gang, dependsOn: object[][] = []) =>
  Object.fromEntries(
    ROLES.map((name, position) => [name, { replicas: gang[position].length, dependsOn: dependsOn[position] }]),
  );

test('success is judged as the naive model judges it', () => {
  const property = fc.property(gangs, fc.constantFrom('All', 'Any'), fc.subarray(ROLES), (gang, operator, targets) => {
    const spec = specOf(rolesOf(gang), { successPolicy: { operator, targetReplicatedJobs: targets } });
    const succeeded = (job) => job === 'succeeded';
    const counted = gang.filter((_, position) => targets.length === 0 || targets.includes(ROLES[position])).flat();
    const expected =
      counted.length === 0
        ? gang.flat().every(succeeded)
        : operator === 'All'
          ? counted.every(succeeded)
          : counted.some(succeeded);
    expect(hasSucceeded(spec, statusesOf(gang))).toBe(expected);
  });
  fc.assert(property, RUNS);
});

const hasReached = (jobs, status) =>
  jobs.every((job) => (status === 'Complete' ? job === 'succeeded' : job !== 'starting'));
const mayStart = (spec, gang) => unmetDependencies(spec, statusesOf(gang)).map((unmet) => !unmet);

test('dependsOn holds a role back until each dependency is met, also while suspended', () => {
  const dependency = (name) => fc.record({ name: fc.constant(name), status: fc.constantFrom('Ready', 'Complete') });
  const graphs = fc.tuple(
    ...ROLES.map((_, position) =>
      fc.subarray(ROLES.slice(0, position)).chain((names) => fc.tuple(...names.map(dependency))),
    ),
  );
  const property = fc.property(gangs, graphs, fc.boolean(), (gang, graph, suspend) => {
    expect(mayStart(specOf(rolesOf(gang, graph), { suspend }), gang)).toEqual(
      graph.map((needs) => needs.every(({ name, status }) => hasReached(gang[ROLES.indexOf(name)], status))),
    );
  });
  fc.assert(property, RUNS);
});

test('InOrder holds a role back until all before it are ready, but not while suspended', () => {
  const property = fc.property(gangs, fc.boolean(), (gang, suspend) => {
    const spec = specOf(rolesOf(gang), { suspend, startupPolicy: { startupPolicyOrder: 'InOrder' } });
    expect(mayStart(spec, gang)).toEqual(
      gang.map((_, position) => suspend || gang.slice(0, position).every((jobs) => hasReached(jobs, 'Ready'))),
    );
  });
  fc.assert(property, RUNS);
});
