import { expect } from '@jest/globals';
import { jobSet, sharedSite } from '../support/harness.js';
import { blocking, letStop, POLICY_SCENARIOS, SLOW_TO_STOP, untilNothingIsLeft } from '../support/main-scenarios.js';
import { attemptOf, countersOf, holds, isDeleting, isReady, isTracked } from '../support/objects.js';
import { courseOf, first, firstCreated, last } from '../support/order.js';
import type { Run } from '../support/run.js';

const { scenario } = sharedSite();

const ZEROS = { ready: 0, active: 0, suspended: 0, succeeded: 0, failed: 0 };

const rules = (maxRestarts, ...rules) => ({ failurePolicy: { maxRestarts, rules } });

const untilEvents = (run: Run, ...reasons: string[]) => Promise.all(reasons.map(run.untilEvent));

async function expectFailure(run: Run, reason: string, job: string, restarts = 0) {
  expect(await run.result()).toMatchObject({ terminalState: 'Failed', restarts });
  expect(run.condition('Failed')).toMatchObject({ status: 'True', reason, message: expect.stringContaining(job) });
  expect(await run.untilEvent(reason)).toMatchObject({ type: 'Warning' });
}

for (const [name, body] of Object.entries(POLICY_SCENARIOS)) scenario(name, body);

// Success

scenario('with All, every Job of the targets must succeed, and then the others are stopped', async ({ submit }) => {
  const successPolicy = { operator: 'All', targetReplicatedJobs: ['workers'] };
  const run = await submit(jobSet({ server: {}, helper: {}, workers: { replicas: 2 } }, { successPolicy }));
  await Promise.all([run.succeed('helper'), run.succeed('workers-0')]);
  await run.untilReady();
  await run.until((js) => countersOf(js, 'workers')?.succeeded === 1);
  expect(run.object.status.terminalState).toBeUndefined();
  await run.succeed('workers-1');
  expect(await run.result()).toMatchObject({ terminalState: 'Completed' });
  await run.untilGone('server');
  expect(run.jobs().filter((job) => !isDeleting(job))).toHaveLength(3);
  expect(courseOf(run, 'Completed')).toEqual(['True AllJobsCompleted']);
  await run.untilEvent('AllJobsCompleted');
});

scenario('with Any, one Job of a target is enough, and no other counts', async ({ submit }) => {
  const successPolicy = { operator: 'Any', targetReplicatedJobs: ['search'] };
  const run = await submit(jobSet({ other: {}, search: { replicas: 2 } }, { successPolicy }));
  await run.succeed('other');
  await run.until((js) => countersOf(js, 'other')?.succeeded);
  expect(run.object.status.terminalState).toBeUndefined();
  await run.succeed('search-1');
  expect(await run.result()).toMatchObject({ terminalState: 'Completed' });
  await run.untilGone('search-0');
});

// Failure

scenario('with no policy a failed Job fails the JobSet, and is kept while the rest are stopped', async (scene) => {
  const run = await scene.submit(jobSet({ a: { replicas: 2 } }));
  await run.untilReady();
  await run.fail('a-1');
  await expectFailure(run, 'FailedJobs', 'js-a-1');
  await run.untilGone('a-0');
  await run.until(() => !isTracked(run.job('a-1')));
  expect(isDeleting(run.job('a-1'))).toBe(false);
  expect(run.counters('a')).toEqual({ name: 'a', ...ZEROS, failed: 1 });
});

scenario('FailJobSet applies to its targets, and any other failure restarts', async ({ submit }) => {
  const policy = rules(5, { action: 'FailJobSet', targetReplicatedJobs: ['leader'] });
  const run = await submit(jobSet({ leader: {}, worker: { simulate: { 'ready-after': 'never' } } }, policy));
  await run.fail('worker');
  await run.untilAttempt(1);
  await run.fail('leader');
  await expectFailure(run, 'FailJobSetFailurePolicyAction', 'js-leader-0', 1);
  expect(courseOf(run, 'RestartingJobSet')).toEqual(['True DefaultFailurePolicy', 'False JobSetFailed']);
  await untilEvents(run, 'DefaultFailurePolicy', 'RestartJobSetFailurePolicyAction', 'JobSetFailed');
});

scenario('the first rule that matches by reason wins, and a free restart spends nothing', async ({ submit }) => {
  const onExitCodes = { operator: 'In', values: [143] };
  const policy = rules(
    1,
    { name: 'maintenance', action: 'RestartJobSetAndIgnoreMaxRestarts', onJobFailureReasons: ['PodFailurePolicy'] },
    { action: 'RestartJobSet' },
  );
  const run = await submit(
    jobSet({ a: { podFailurePolicy: { rules: [{ action: 'FailJob', onExitCodes }] } } }, policy),
  );
  for (const [i, [exitCode, counted]] of [
    [143, 0],
    [1, 1],
    [143, 1],
  ].entries()) {
    await run.fail('a', { exitCode });
    await run.untilAttempt(i + 1);
    expect(run.object.status.restartsCountTowardsMax).toBe(counted);
  }
  await run.fail('a');
  await expectFailure(run, 'ReachedMaxRestarts', 'js-a-0', 3);
  expect(courseOf(run, 'RestartingJobSet').filter((state) => state.startsWith('True'))).toEqual(
    ['maintenance', 'failurePolicyRule1', 'maintenance'].map((rule) => `True FailurePolicy_${rule}`),
  );
  await untilEvents(run, 'RestartJobSetAndIgnoreMaxRestartsFailurePolicyAction', 'FailurePolicy_maintenance');
});

scenario('a pattern is RE2 and unanchored, and must match together with the target', async ({ submit }) => {
  const podFailurePolicy = { rules: [{ action: 'FailJob', onExitCodes: { operator: 'NotIn', values: [0] } }] };
  const onJobFailureMessagePatterns = ['^never$', '(?i)EXIT CODE 4[[:digit:]] '];
  const policy = rules(5, { action: 'FailJobSet', onJobFailureMessagePatterns, targetReplicatedJobs: ['a'] });
  const run = await submit(jobSet({ a: { podFailurePolicy }, b: { podFailurePolicy } }, policy));
  await run.fail('a', { exitCode: 4 });
  await run.untilAttempt(1);
  await run.fail('b', { exitCode: 42 });
  await run.untilAttempt(2);
  await run.fail('a', { exitCode: 42 });
  await expectFailure(run, 'FailJobSetFailurePolicyAction', 'js-a-0', 2);
});

scenario('RestartJobAndIgnoreMaxRestarts restarts each failed Job, with no budget at all', async ({ submit }) => {
  const run = await submit(jobSet({ a: { replicas: 3 } }, rules(0, { action: 'RestartJobAndIgnoreMaxRestarts' })));
  await run.untilReady();
  await Promise.all([run.fail('a-0'), run.fail('a-2')]);
  await run.until((js) => String(countersOf(js, 'a')?.jobRestarts) === '1,0,1');
  await run.succeed();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
  expect(run.counters('a')).toMatchObject({ succeeded: 3, failed: 0, jobRestarts: [1, 0, 1] });
  expect(run.counters('a').jobRestartsCountTowardsMax ?? []).not.toContain(1);
  expect(run.timesCreated()).toBe(5);
  await run.untilEvent('RestartJobAndIgnoreMaxRestartsFailurePolicyAction');
});

scenario('a Job that is past its own deadline is matched by that reason', async ({ submit }) => {
  const policy = rules(1, { action: 'FailJobSet', onJobFailureReasons: ['DeadlineExceeded'] });
  const run = await submit(jobSet({ a: { activeDeadlineSeconds: 1 } }, policy));
  await expectFailure(run, 'FailJobSetFailurePolicyAction', 'js-a-0');
});

scenario('FailureTarget is enough: all Jobs stop during one grace period', async ({ submit }) => {
  const run = await submit(jobSet({ a: { pods: 2, ...SLOW_TO_STOP }, b: {} }));
  await run.untilReady();
  await run.fail('a');
  await run.untilEnded();
  await run.untilGone('b');
  expect(holds(run.job('a'), 'Failed')).toBeUndefined();
  await letStop(run);
  await expectFailure(run, 'FailedJobs', 'js-a-0');
});

// InOrder

const inOrder = { startupPolicy: { startupPolicyOrder: 'InOrder' } };
const held = { simulate: { 'ready-after': 'never' } };

/** Lets the driver get ready, and checks that the workers had waited for that. */
async function expectOrder(run: Run) {
  await run.untilCondition('StartupPolicyInProgress');
  const isCurrent = (pod) => attemptOf(pod) === (run.object.status.restarts ?? 0) && !isDeleting(pod);
  await run.until((js) => countersOf(js, 'driver')?.active === 1 && run.pods('driver').some(isCurrent));
  expect(run.condition('StartupPolicyCompleted')?.status).not.toBe('True');
  await run.simulate('driver', { 'ready-after': '0s' });
  await run.untilReady();
  await run.untilCondition('StartupPolicyCompleted');
  expect(run.condition('StartupPolicyInProgress').status).toBe('False');
  const [driver] = run.pods('driver').filter(isCurrent);
  const isUp = (pod) => pod.metadata.uid === driver.metadata.uid && holds(pod, 'Ready');
  const started = last(run, 'Pod', 'workers', (_, type) => type === 'ADDED');
  expect(started).toBeGreaterThan(first(run, 'Pod', 'driver', isUp));
}

scenario('InOrder applies at the start, after a restart and after a resume', async ({ submit }) => {
  const run = await submit(jobSet({ driver: held, workers: {} }, { ...inOrder, ...blocking() }));
  await expectOrder(run);
  expect(firstCreated(run, 'workers')).toBeGreaterThan(first(run, 'Job', 'driver', isReady));
  await run.fail('workers');
  await run.untilAttempt(1);
  await expectOrder(run);
  await run.suspend();
  await run.untilSuspended();
  await run.resume();
  await expectOrder(run);
  await untilEvents(run, 'InOrderStartupPolicyInProgress', 'InOrderStartupPolicyCompleted');
});

scenario('InOrder creates all Jobs while suspended, which dependsOn does not', async ({ submit }) => {
  const run = await submit(jobSet({ driver: held, workers: {} }, { ...inOrder, suspend: true }));
  const other = await submit(jobSet({ a: {}, b: { dependsOn: { a: 'Ready' } } }, { name: 'other', suspend: true }));
  await run.until((js) => js.status?.replicatedJobsStatus?.every(({ suspended }) => suspended === 1));
  await run.resume();
  await expectOrder(run);
  await other.until((js) => countersOf(js, 'a')?.suspended);
  expect([run.timesCreated(), other.timesCreated('b')]).toEqual([2, 0]);
});

// The TTL

scenario('the TTL deletes a failed JobSet in the foreground, and not before its time', async ({ submit }) => {
  const run = await submit(jobSet({ a: {} }, { ttlSecondsAfterFinished: 3 }));
  await run.fail('a');
  await untilNothingIsLeft(run);
  const { metadata } = run.changes('JobSet').find(({ object }) => isDeleting(object))!.object;
  expect(metadata.finalizers).toContain('foregroundDeletion');
  const kept = Date.parse(metadata.deletionTimestamp) - Date.parse(run.condition('Failed').lastTransitionTime);
  expect(kept).toBeGreaterThanOrEqual(3000);
});

scenario('the TTL may be set, shortened, lengthened or removed after the end', async ({ submit }) => {
  const edit = async (name, before, after) => {
    const run = await submit(jobSet({ none: { replicas: 0 } }, { name, ttlSecondsAfterFinished: before }));
    await run.untilEnded();
    await run.patch({ spec: { ttlSecondsAfterFinished: after } });
    return run;
  };
  const kept = await Promise.all([edit('lengthened', 8, 3600), edit('removed', 8, null)]);
  // The last of these ended later and lives longer than the others first were to.
  const gone = await Promise.all([edit('set', undefined, 0), edit('shortened', 3600, 9)]);
  await Promise.all(gone.map((run) => run.untilDeleted()));
  expect(kept.map((run) => isDeleting(run.object) || run.gone)).toEqual([false, false]);
});

// Status

scenario('the status counts the Jobs of every role, zeros included', async ({ submit }) => {
  const roles = {
    up: { replicas: 3 },
    narrow: { parallelism: 3, completions: 1 },
    starting: { pods: 2, simulate: { 'ready-after': 'never' } },
    later: { dependsOn: { starting: 'Ready' } },
  };
  const run = await submit(jobSet(roles));
  const untilCounters = async (...counters) => {
    const wanted = Object.keys(roles).map((name, i) => ({ name, ...ZEROS, ...counters[i] }));
    const agrees = (js) =>
      wanted.every((role) => Object.keys(ZEROS).every((key) => countersOf(js, role.name)?.[key] === role[key]));
    await run.until(agrees, `the counters are ${JSON.stringify(wanted)}`);
    expect(run.object.status.replicatedJobsStatus).toEqual(wanted);
  };
  await run.succeed('up-0');
  await untilCounters({ ready: 2, active: 2, succeeded: 1 }, { ready: 1, active: 1 }, { active: 1 });
  expect(run.object.status.conditions ?? []).toEqual([]);
  await run.suspend();
  await untilCounters({ suspended: 2, succeeded: 1 }, { suspended: 1 }, { suspended: 1 });
  await run.resume();
  await untilCounters({ ready: 2, active: 2, succeeded: 1 }, { ready: 1, active: 1 }, { active: 1 });
  await untilEvents(run, 'SuspendedJobs', 'ResumeJobs');
});

scenario('the status is what kubectl gets, describes and waits for', async ({ submit, kubectl }) => {
  const roles = { a: {}, unready: { simulate: { 'ready-after': 'never' } } };
  const run = await submit(jobSet(roles, { ...blocking(), successPolicy: { operator: 'Any' } }));
  const waiting = kubectl(['wait', '--for=condition=Completed', '--timeout=100s', 'jobset/js']);
  await run.fail('a');
  await run.untilAttempt(1);
  await run.succeed('a');
  expect(await waiting).toContain('condition met');
  await untilEvents(run, 'AllJobsCompleted', 'JobSetCompleted');
  await run.untilEnded();
  expect(courseOf(run, 'RestartingJobSet')).toEqual(['True DefaultFailurePolicy', 'False JobSetCompleted']);
  expect(run.object.status.conditions.filter(({ status }) => status === 'True')).toMatchObject([{ type: 'Completed' }]);
  expect(await kubectl(['get', 'jobsets'])).toMatch(/\njs +Completed +1 +True /);
  expect(await kubectl(['describe', 'jobset', 'js'])).toMatch(/Terminal State: +Completed.*Events:.*AllJobsCompleted/s);
});

scenario('Cancel ends the JobSet as Stopped, stops its Jobs and keeps the record', async ({ submit }) => {
  const run = await submit(jobSet({ a: {} }));
  await run.untilReady();
  await run.workflow.cancel();
  await run.result();
  await run.untilGone();
  expect([run.gone, ...courseOf(run, 'Failed')]).toEqual([false, 'True Stopped']);
  expect((await run.workflow.describe()).status.name).toBe('CANCELLED');
  await run.untilEvent('Stopped');
});
