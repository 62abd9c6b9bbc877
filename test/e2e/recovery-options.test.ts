import { expect } from '@jest/globals';
import { JobSetInvalidError } from '../../client/index.js';
import { PREFIX } from '../../model/api/names.js';
import { pods } from '../../model/api/resources.js';
import { jobSet, POOL_LABEL, sharedSite } from '../support/harness.js';
import { attemptOf, isDeleting, roundOf, stateOf } from '../support/objects.js';
import { blocking, createdAt, setOptions, STUCK, untilBlockedBy } from '../support/recovery.js';
import type { Run } from '../support/run.js';

const MINUTE = 60_000;
const failure = (run: Run) => run.condition('Failed');

/** When the workflow says that the backoff will end. An hour's wait can be read here, and need not be sat out. */
async function announcedEnd(run: Run) {
  const announced = async () => /backoff to end at (\S+)/.exec((await run.status()).waitingFor ?? '')?.[1];
  return Date.parse(await run.until(announced, 'the end of the backoff is announced'));
}

/** Fails the Job of `w` and waits for its successor. Gives the time between the two. */
async function failOnce(run: Run) {
  await run.untilReady();
  const [attempt, failedAt] = [run.object.status.restarts, Date.now()];
  await run.fail('w');
  return (await createdAt(run, attempt + 1)) - failedAt;
}

/** Fails `w`, and keeps the barrier shut with a pod of `slow` until the options are changed. Then announces a wait. */
async function expectNextWait(run: Run, options: object, waitMs: number) {
  await run.untilReady();
  await run.simulate('slow', { 'stop-after': 'forever' });
  const before = Date.now();
  await run.fail('w');
  await run.until(() => run.pods('slow').some(isDeleting));
  const after = Date.now();
  await setOptions(run, options);
  await run.simulate('slow', { 'stop-after': '0s' });
  const end = await announcedEnd(run);
  expect(end).toBeGreaterThanOrEqual(before + waitMs);
  expect(end).toBeLessThanOrEqual(after + waitMs);
}

const { scenario, throughEachDoor } = sharedSite();
const patient = { pod: STUCK.pod };

scenario('restart-backoff doubles with each failure, up to the maximum', async ({ submit }) => {
  const run = await submit(jobSet({ w: {}, slow: patient }, { ...blocking, options: { 'restart-backoff': '2s' } }));
  expect(await failOnce(run)).toBeGreaterThanOrEqual(2000);
  expect(await failOnce(run)).toBeGreaterThanOrEqual(4000);
  await expectNextWait(run, { 'restart-backoff': '10m', 'restart-backoff-max': '1h' }, 40 * MINUTE);
  const { failedAt } = stateOf(run.object).backoff;
  await setOptions(run, { 'restart-backoff-max': '25m' });
  await run.until(async () => (await announcedEnd(run)) === failedAt + 25 * MINUTE, 'the wait is the maximum');
});

scenario('restart-backoff starts over after an attempt that ran longer than the maximum', async ({ submit }) => {
  const options = { 'restart-backoff': '1s', 'restart-backoff-max': '2s' };
  const run = await submit(jobSet({ w: {}, slow: patient }, { ...blocking, options }));
  await failOnce(run);
  await run.untilReady();
  await run.untilQuiet(2100);
  await expectNextWait(run, { 'restart-backoff': '10m', 'restart-backoff-max': '1h' }, 10 * MINUTE);
});

const backingOff = async ({ submit }): Promise<Run> => {
  const run = await submit(jobSet({ w: {}, other: {} }, { ...blocking, options: { 'restart-backoff': '1h' } }));
  await run.untilReady();
  await run.fail('w');
  await run.untilGone();
  await announcedEnd(run);
  expect(run.timesCreated()).toBe(2);
  return run;
};

scenario('restart-backoff runs alongside the teardown, and a suspension cuts in', async (scene) => {
  const run = await backingOff(scene);
  await run.suspend();
  await run.untilSuspended();
  await run.resume();
  await run.untilReady();
  expect(run.jobs().map(attemptOf)).toEqual([1, 1]);
});

scenario('restart-backoff gives way to a deletion', async (scene) => {
  const run = await backingOff(scene);
  await run.delete();
  expect(await run.result()).toMatchObject({ state: 'Deleted' });
  expect(run.timesCreated()).toBe(2);
});

scenario('restart-backoff gives way to a restart by hand', async (scene) => {
  const run = await backingOff(scene);
  await run.handle.restart();
  await run.untilReady();
  expect(run.object.status).toMatchObject({ restarts: 2, restartsCountTowardsMax: 1 });
});

scenario('restart-backoff also delays a Job that restarts alone', async ({ submit }) => {
  const failurePolicy = { maxRestarts: 1, rules: [{ name: 'alone', action: 'RestartJob' }] };
  const run = await submit(jobSet({ w: {}, other: {} }, { failurePolicy, options: { 'restart-backoff': '4s' } }));
  await run.untilReady();
  const failedAt = Date.now();
  await run.fail('w');
  const second = await run.until(() => run.changes('Job', 'w').filter(({ type }) => type === 'ADDED')[1]);
  expect(second.at - failedAt).toBeGreaterThanOrEqual(4000);
  expect(run.timesCreated('other')).toBe(1);
});

scenario('restart-backoff added in mid-run spares the attempt under way and delays the next', async ({ submit }) => {
  const run = await submit(jobSet({ w: {}, last: { dependsOn: { w: 'Complete' } } }, blocking));
  await run.fail('w');
  await createdAt(run, 1);
  await run.untilReady('w');
  await setOptions(run, { 'restart-backoff': '1h' });
  await run.succeed('w');
  await run.fail('last');
  expect(await announcedEnd(run)).toBeGreaterThan(Date.now() + 50 * MINUTE);
});

throughEachDoor('deadline fails the JobSet with DeadlineExceeded and stops its Jobs', async ({ submit }) => {
  const begun = Date.now();
  const run = await submit(jobSet({ w: {} }, { ...blocking, options: { deadline: '4s' } }));
  expect(await run.result()).toMatchObject({ state: 'Failed', restarts: 0 });
  expect(failure(run)).toMatchObject({ reason: 'DeadlineExceeded', message: expect.stringContaining('4s') });
  expect(run.changes('JobSet').find(({ object }) => object.status?.terminalState)!.at).toBeGreaterThan(begun + 4000);
  await run.until(() => run.jobs().length + run.pods().length === 0);
});

scenario('deadline counts all attempts together', async ({ submit }) => {
  // No attempt lasts, and no budget runs out, so only the sum can end this.
  const failurePolicy = { rules: [{ name: 'always', action: 'RestartJobSetAndIgnoreMaxRestarts' }] };
  const run = await submit(jobSet({ w: { simulate: { 'run-for': '0s', 'exit-code': 1 } } }, { failurePolicy }));
  await run.untilAttempt(1);
  const ranSeconds = Math.ceil((Date.now() - run.changes('JobSet')[0]!.at) / 1000);
  await setOptions(run, { deadline: `${ranSeconds + 5}s` });
  await run.untilEnded();
  expect(failure(run).reason).toBe('DeadlineExceeded');
});

scenario('deadline does not count the time spent suspended', async ({ submit }) => {
  const run = await submit(jobSet({ w: {} }, { suspend: true }));
  await run.untilSuspended();
  await run.untilQuiet(2000);
  const resumedAt = Date.now();
  await run.resume();
  await run.untilReady();
  await run.suspend();
  await run.untilSuspended();
  const ranAtMost = Date.now() - resumedAt;
  await setOptions(run, { deadline: `${ranAtMost + 2000}ms` });
  await run.untilQuiet(3000);
  expect(failure(run)).toBeUndefined();
  const resumedAgainAt = Date.now();
  await run.resume();
  await run.untilEnded();
  expect(failure(run).reason).toBe('DeadlineExceeded');
  expect(Date.now() - resumedAgainAt).toBeGreaterThanOrEqual(2000);
});

scenario('deadline runs out behind a barrier that never opens', async ({ submit }) => {
  const run = await submit(jobSet({ w: {}, slow: STUCK }, blocking));
  await run.untilReady();
  await run.fail('w');
  await run.untilCondition('Blocked');
  await setOptions(run, { deadline: '1s' });
  expect(await run.result()).toMatchObject({ state: 'Failed' });
  expect(failure(run).reason).toBe('DeadlineExceeded');
  await run.simulate('slow', { 'stop-after': '0s' });
});

const options = { 'startup-timeout': '3s' };
const nowhere = { pod: { nodeSelector: { [POOL_LABEL]: 'none' } } };

scenario('startup-timeout fails a Job whose pods cannot be scheduled, and says so', async ({ submit }) => {
  const begun = Date.now();
  const run = await submit(jobSet({ w: nowhere }, { options }));
  const { lastFailure } = await run.result();
  expect(Date.now() - begun).toBeGreaterThanOrEqual(3000);
  expect(lastFailure).toMatchObject({ job: 'js-w-0', reason: 'StartupTimeout' });
  expect(failure(run)).toMatchObject({ reason: 'FailedJobs', message: expect.stringContaining('Unschedulable') });
  expect(run.counters('w').failed).toBe(1);
  await run.untilGone();
});

scenario(
  'startup-timeout goes through the failure policy, whose rules see the reason that the pods give',
  async ({ submit }) => {
    const rules = [{ name: 'pull', action: 'RestartJobSet', onJobFailureMessagePatterns: ['ImagePullBackOff'] }];
    const w = { simulate: { 'waiting-reason': 'ImagePullBackOff' } };
    const run = await submit(jobSet({ w }, { options, failurePolicy: { maxRestarts: 1, rules } }));
    const { restarts, attempts } = await run.result();
    expect([restarts, failure(run).reason]).toEqual([1, 'ReachedMaxRestarts']);
    const cause = { reason: 'StartupTimeout', rule: 'pull' };
    expect(attempts).toMatchObject([{ cause }, { cause }]);
  },
);

scenario('startup-timeout counts from the resume', async ({ submit }) => {
  const run = await submit(jobSet({ w: {} }));
  await run.untilReady();
  await run.suspend();
  await run.untilSuspended();
  await setOptions(run, options);
  await run.untilQuiet(4000);
  const resumedAt = Date.now();
  await run.edit(({ spec }) => {
    spec.suspend = false;
    Object.assign(spec.replicatedJobs[0].template.spec.template.spec, nowhere.pod);
  });
  expect((await run.result()).lastFailure).toMatchObject({ reason: 'StartupTimeout' });
  expect(Date.now() - resumedAt).toBeGreaterThanOrEqual(3000);
});

scenario(
  'startup-timeout spares a Job that has been ready, and one that waits for its turn',
  async ({ submit, simulate, kube }) => {
    const run = await submit(jobSet({ w: { backoffLimit: 5 }, last: { dependsOn: { w: 'Complete' } } }));
    await run.untilReady('w');
    await setOptions(run, { 'startup-timeout': '1s' });
    await simulate({ 'waiting-reason': 'ContainerCreating' });
    await kube.delete(pods, run.pods('w')[0].metadata);
    await run.until(() => run.counters('w').ready === 0);
    await run.untilQuiet(3000);
    expect(failure(run)).toBeUndefined();
  },
);

scenario(
  'force-delete-after leaves a pod all of its grace period, while the status names it and its node',
  async ({ submit }) => {
    const run = await submit(jobSet({ w: {}, stuck: STUCK }, blocking));
    await run.untilReady();
    const [pod] = run.pods('stuck');
    await run.fail('w');
    await untilBlockedBy(run, pod);
    await setOptions(run, { 'force-delete-after': '0s' });
    await run.untilQuiet(2000);
    expect(run.pods('stuck')).toMatchObject([{ metadata: { uid: pod.metadata.uid } }]);
    await run.simulate('stuck', { 'stop-after': '0s' });
    await createdAt(run, 1);
    expect((await run.events()).map(({ reason }) => reason)).not.toContain('PodForceDeleted');
    await run.untilReady();
    await run.simulate('stuck', { 'stop-after': '0s' });
  },
);

const suspendHalfDone = async ({ submit }, options?: object): Promise<Run> => {
  const run = await submit(jobSet({ w: { replicas: 2 } }, { ...blocking, options }));
  await run.untilReady();
  await run.succeed('w-0');
  await run.until(() => run.counters('w').succeeded === 1);
  await run.suspend();
  await run.untilSuspended();
  return run;
};

scenario('work that part of a gang finished before a suspension stays finished by default', async (scene) => {
  const run = await suspendHalfDone(scene);
  await run.resume();
  await run.succeed('w-1');
  expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 0 });
  expect(run.timesCreated()).toBe(2);
});

throughEachDoor(
  'work that part of a gang finished before a suspension runs again under suspend-strategy Recreate, and no restart is spent',
  async (scene) => {
    const run = await suspendHalfDone(scene, { 'suspend-strategy': 'Recreate' });
    await run.until(() => run.jobs().length + run.pods().length === 0);
    expect(run.counters('w')).toMatchObject({ succeeded: 0, suspended: 0 });
    await run.resume();
    await run.until(() => run.counters('w').ready === 2);
    expect(run.jobs().map(roundOf)).toEqual([1, 1]);
    await run.succeed();
    const { attempts, ...report } = await run.result();
    expect(report).toMatchObject({ state: 'Completed', restarts: 0, restartsCountTowardsMax: 0 });
    expect(attempts.map(({ outcome }) => outcome)).toEqual(['Suspended', 'Completed']);
  },
);

scenario(
  'work that part of a gang finished before a suspension is discarded when Recreate is asked for during the suspension',
  async (scene) => {
    const run = await suspendHalfDone(scene);
    await setOptions(run, { 'suspend-strategy': 'Recreate' });
    await run.untilGone();
    await run.resume();
    await run.until(() => run.counters('w').ready === 2);
    expect(run.timesCreated()).toBe(4);
  },
);

scenario(
  'suspend-strategy Recreate creates no Job in the queue, and none beside a pod that is still stopping',
  async ({ submit }) => {
    const run = await submit(jobSet({ w: STUCK }, { suspend: true, options: { 'suspend-strategy': 'Recreate' } }));
    await run.untilSuspended();
    await run.untilQuiet(1000);
    expect(run.timesCreated()).toBe(0);
    await run.resume();
    await run.untilReady();
    const [pod] = run.pods();
    await run.suspend();
    await run.until(() => run.pods().some(isDeleting));
    await run.resume();
    await untilBlockedBy(run, pod);
    expect(run.timesCreated()).toBe(1);
    await run.simulate('w', { 'stop-after': '0s' });
    await run.succeed();
    expect(run.timesCreated()).toBe(2);
  },
);

const bad = {
  'force-delete-after': '-1s',
  'restart-backoff': '10',
  'restart-backoff-max': 'an hour',
  deadline: '0s',
  'startup-timeout': '1d',
  'suspend-strategy': 'recreate',
  dedline: '1h',
};

scenario('a bad value is refused by the library, which names each', async ({ submit, stream }) => {
  const error = await submit(jobSet({ w: {} }, { options: bad }), 'client').catch((error) => error);
  expect(error).toBeInstanceOf(JobSetInvalidError);
  expect(error.problems).toHaveLength(Object.keys(bad).length);
  for (const name of Object.keys(bad)) expect(error.message).toContain(PREFIX + name);
  await stream.catchUp();
  expect(stream.existing('JobSet')).toEqual([]);
});

scenario('a bad value fails a JobSet from kubectl before any Job is made', async ({ submit }) => {
  const run = await submit(jobSet({ w: {} }, { options: bad }));
  await run.untilEnded();
  expect(failure(run).reason).toBe('InvalidSpec');
  for (const name of Object.keys(bad)) expect(failure(run).message).toContain(PREFIX + name);
  expect(run.timesCreated()).toBe(0);
});

scenario('a bad value in mid-run is reported and changes nothing until it is mended', async ({ submit }) => {
  const run = await submit(jobSet({ w: {} }));
  await run.untilReady();
  await setOptions(run, { deadline: 'soon' });
  expect((await run.untilCondition('EditRefused')).message).toContain(`${PREFIX}deadline`);
  expect(run.counters('w').ready).toBe(1);
  await setOptions(run, { deadline: '1h' });
  await run.untilCondition('EditRefused', 'False');
  expect(failure(run)).toBeUndefined();
});

const defaults = { 'restart-backoff': '1h', 'suspend-strategy': 'Recreate' };
const withDefaults = sharedSite({ defaults });

withDefaults.scenario("a worker's default holds for a JobSet that says nothing", async ({ submit }) => {
  const run = await submit(jobSet({ w: {} }, { ...blocking, suspend: true }));
  await run.untilSuspended();
  expect(run.timesCreated()).toBe(0);
  await run.resume();
  await run.fail('w');
  expect(await announcedEnd(run)).toBeGreaterThan(Date.now() + 50 * MINUTE);
});

withDefaults.scenario("a worker's default gives way to an annotation, and to off", async ({ submit }) => {
  const options = { 'restart-backoff': 'off', 'suspend-strategy': 'InPlace' };
  const run = await submit(jobSet({ w: {} }, { ...blocking, suspend: true, options }));
  await run.until(() => run.counters('w')?.suspended === 1);
  await run.resume();
  await failOnce(run);
  expect(run.timesCreated()).toBe(2);
});
