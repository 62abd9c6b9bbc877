/** The attempt history, and stopping and restarting by hand. */
import { expect } from '@jest/globals';
import { JobSetFailedError, JobSetNotAllowedError } from '../../client/index.js';
import { COMPLETION_INDEX } from '../../model/api/names.js';
import { jobSet, SANDBOX, sharedSite } from '../support/harness.js';
import { attemptOf, isDeleting, stateOf } from '../support/objects.js';
import { blocking, createdAt, STUCK } from '../support/recovery.js';
import type { Run } from '../support/run.js';

const { scenario, throughEachDoor } = sharedSite();

throughEachDoor(
  'the attempt history tells the root cause in the query, in the result and on the object',
  async ({ submit }) => {
    const failurePolicy = { ...blocking.failurePolicy, rules: [{ name: 'crash', action: 'RestartJobSet' }] };
    const run = await submit(jobSet({ driver: {}, w: { replicas: 2, pods: 2 } }, { failurePolicy }));
    await run.untilReady();
    const { metadata, spec } = run.pods('w-1').at(-1);
    const how = { 'run-for': '0s', 'exit-reason': 'OOMKilled', log: 'step 41\nout of memory' };
    const annotations = Object.entries(how).map(([key, value]) => `${SANDBOX}${key}=${value}`);
    await run.scene.kubectl(['annotate', 'pod', metadata.name, ...annotations]);
    await run.untilAttempt(1);
    await run.untilReady();
    await run.untilEvent('Recovered');

    const brief = {
      job: 'js-w-1',
      reason: 'BackoffLimitExceeded',
      message: expect.any(String),
      rule: 'crash',
      action: 'RestartJobSet',
      pod: metadata.name,
      rank: 2 + Number(metadata.labels[COMPLETION_INDEX]),
      node: spec.nodeName,
      container: 'main',
      exitCode: 137,
      podReason: 'OOMKilled',
      kind: 'program',
    };
    const [first, second] = await run.handle.history();
    expect(first).toMatchObject({ attempt: 0, outcome: 'Restarted' });
    expect(first!.cause).toEqual({
      ...brief,
      at: expect.any(String),
      lastLines: ['step 41', 'out of memory'],
      evidence: [`${metadata.name} was the first to fail by itself`],
    });
    expect(second).toEqual({ attempt: 1, startedAt: expect.any(String), readyAt: expect.any(String) });
    const times = [first!.startedAt, first!.readyAt, first!.endedAt, second!.startedAt, second!.readyAt];
    expect(times).toEqual(times.toSorted());
    const failedAt = Math.max(Date.parse(first!.cause!.at!), Date.parse(first!.startedAt));
    expect(failedAt).toBeLessThanOrEqual(Date.parse(first!.endedAt!));
    expect(first!.secondsLost).toBe((Date.parse(second!.readyAt!) - failedAt) / 1000);

    await run.succeed();
    const { attempts, lastFailure } = await run.result();
    expect(attempts).toEqual([first, { ...second, outcome: 'Completed', endedAt: expect.any(String) }]);
    expect(lastFailure).toEqual(brief);
    expect(stateOf(run.object).lastFailure).toEqual(brief);
  },
);

scenario('the attempt history keeps the last lines of a fatal failure, few and short', async ({ submit }) => {
  const run = await submit(jobSet({ w: {} }));
  const lines = Array.from({ length: 40 }, (_, i) => `line ${i} ${'x'.repeat(1000)}`);
  await run.fail('w', { exitCode: 3, log: lines.join('\n') });
  const { attempts } = await run.result();
  expect(attempts).toMatchObject([{ outcome: 'Failed', cause: { exitCode: 3, action: 'FailJobSet' } }]);
  const { lastLines = [] } = attempts[0]!.cause!;
  expect(lastLines.map((line) => line.slice(0, 7))).toEqual(lines.slice(-10).map((line) => line.slice(0, 7)));
  for (const line of lastLines) expect(line.length).toBeLessThanOrEqual(200);
  await run.until((js) => stateOf(js).lastFailure.exitCode === 3);
  expect(stateOf(run.object).lastFailure).not.toHaveProperty('lastLines');
});

scenario('the attempt history keeps the cause of a fatal failure amid signals', async ({ submit }) => {
  const run = await submit(jobSet({ w: {} }));
  await run.untilReady();
  await run.fail('w', { exitCode: 3, log: 'diverged' });
  await run.until((js) => js.status?.terminalState);
  // A signal during the last workflow task makes Temporal run that task again.
  const closed = () => run.workflow.describe().then(({ closeTime }) => closeTime);
  while (!(await closed())) await run.workflow.signal('resume').catch(() => undefined);
  const { attempts } = await run.result();
  expect(attempts).toMatchObject([{ cause: { exitCode: 3, lastLines: ['diverged'] } }]);
});

scenario('the attempt history keeps the latest twenty attempts', async ({ submit }) => {
  // Jobs without pods come and go at little cost.
  const run = await submit(jobSet({ w: { parallelism: 0, completions: 1 } }));
  for (let attempt = 0; attempt < 21; attempt++) {
    await createdAt(run, attempt);
    await run.workflow.signal('restart');
  }
  await createdAt(run, 21);
  const { attempts } = await run.handle.stop();
  expect(attempts.map(({ attempt }) => attempt)).toEqual(Array.from({ length: 20 }, (_, i) => i + 2));
});

scenario('the attempt history names the cause of a Job that restarts alone', async ({ submit }) => {
  const failurePolicy = { maxRestarts: 1, rules: [{ name: 'alone', action: 'RestartJob' }] };
  const run = await submit(jobSet({ w: { replicas: 2 } }, { failurePolicy }));
  await run.fail('w-1', { exitCode: 9, log: 'lost the lock' });
  await run.until(() => run.timesCreated('w-1') === 2);
  await run.succeed();
  const cause = { job: 'js-w-1', action: 'RestartJob', exitCode: 9, lastLines: ['lost the lock'] };
  expect((await run.result()).attempts).toMatchObject([{ attempt: 0, outcome: 'Completed', cause }]);
});

async function expectStopped(run: Run) {
  expect(await run.result()).toMatchObject({ state: 'Failed', terminalState: 'Failed' });
  expect(run.condition('Failed').reason).toBe('Stopped');
  expect((await run.workflow.describe()).status.name).toBe('CANCELLED');
  await expect(run.handle.result()).rejects.toThrow(JobSetFailedError);
}

const ways = { 'the library': (run: Run) => run.handle.stop(), Cancel: (run: Run) => run.workflow.cancel() };
for (const [way, stop] of Object.entries(ways)) {
  scenario(`stopping by ${way} ends the Jobs that run, and keeps the record`, async ({ submit }) => {
    const run = await submit(jobSet({ done: {}, w: {} }, blocking));
    await run.fail('w', { exitCode: 7 });
    await run.untilAttempt(1);
    await run.succeed('done');
    await run.until(() => run.counters('done').succeeded === 1);
    await stop(run);
    await expectStopped(run);
    await run.until(() => run.jobs('w').length + run.pods('w').length === 0);
    expect([run.gone, run.jobs('done').length]).toEqual([false, 1]);
    const attempts = [{ outcome: 'Restarted', cause: { exitCode: 7 } }, { outcome: 'Stopped' }];
    expect(await run.handle.history()).toMatchObject(attempts);
  });
}

scenario('stopping ends a JobSet that is suspended', async ({ submit }) => {
  const run = await submit(jobSet({ w: {} }, { suspend: true }));
  await run.untilSuspended();
  await run.handle.stop();
  await expectStopped(run);
});

scenario('stopping does not wait for a barrier', async ({ submit }) => {
  const run = await submit(jobSet({ w: {}, stuck: STUCK }, blocking));
  await run.untilReady();
  await run.fail('w');
  await run.until(() => run.pods('stuck').some(isDeleting));
  await run.workflow.cancel();
  await expectStopped(run);
  await run.simulate('stuck', { 'stop-after': '0s' });
  await run.untilGone();
  expect(run.timesCreated()).toBe(2);
});

scenario('restarting by hand runs every Job again, with no budget to spend', async ({ submit }) => {
  const run = await submit(jobSet({ done: {}, w: {} }));
  await run.untilReady();
  await run.succeed('done');
  expect(await run.handle.restart()).toMatchObject({ restarts: 1, restartsCountTowardsMax: 0 });
  await run.untilEvent('Restarted');
  await run.until(() => run.counters('done').ready === 1 && run.counters('w').ready === 1);
  expect(run.jobs().map(attemptOf)).toEqual([1, 1]);
  await run.succeed();
  const { attempts, lastFailure } = await run.result();
  expect(attempts.map(({ outcome }) => outcome)).toEqual(['Restarted', 'Completed']);
  expect(lastFailure).toBeUndefined();

  await expect(run.handle.restart()).rejects.toThrow(JobSetNotAllowedError);
  expect(await run.handle.stop()).toMatchObject({ state: 'Completed' });
});
