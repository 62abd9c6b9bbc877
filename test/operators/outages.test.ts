/** These stop the sandbox's own servers, so they run one at a time. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { jobSet, onOwnSite } from '../support/harness.js';
import { isDeleting } from '../support/objects.js';
import { sandbox } from '../support/sandbox.js';
import { QUIET_MS } from '../support/site.js';

const TIMEOUT_MS = 200_000;

/** Longer than the heartbeat timeouts, and than the timers that the tests set. */
const OUTAGE_MS = 12_000;

const failurePolicy = { maxRestarts: 3, restartStrategy: 'BlockingRestart' };
const slow = { simulate: { 'stop-after': 'forever' }, pod: { terminationGracePeriodSeconds: 600 } };
const restartedOnce = { terminalState: 'Completed', restarts: 1, restartsCountTowardsMax: 1 };

const outage = (name: string, body: Parameters<typeof onOwnSite>[1]) =>
  test(name, () => onOwnSite({}, body), TIMEOUT_MS);

outage('while Temporal is down pods run on, and what fell due is done when it is back', async ({ submit }) => {
  const start = async (roles, spec) => {
    const run = await submit(jobSet(roles, spec));
    await run.untilReady();
    return run;
  };
  const [failing, finishing, suspended, deleted, timed] = await Promise.all([
    start({ a: {}, b: {} }, { name: 'failing', failurePolicy }),
    start({ early: { ttlSecondsAfterFinished: 0 }, late: {} }, { name: 'finishing' }),
    start({ a: {} }, { name: 'suspended' }),
    start({ a: {} }, { name: 'deleted' }),
    start({ a: {} }, { name: 'timed', failurePolicy, options: { 'restart-backoff': '8s' } }),
  ]);
  await timed.fail('a');
  await timed.untilGone();

  await sandbox().stopTemporal();
  try {
    await Promise.all([
      failing.fail('a'),
      finishing.succeed('early'),
      suspended.suspend(),
      deleted.delete('foreground'),
    ]);
    await sleep(OUTAGE_MS);
    expect(failing.object.status.restarts).toBe(0);
    expect([...failing.pods('b'), ...suspended.pods()].map(({ status }) => status.phase)).toEqual([
      'Running',
      'Running',
    ]);
  } finally {
    await sandbox().startTemporal();
  }

  await Promise.all([failing.untilAttempt(1), suspended.untilSuspended(), deleted.untilDeleted()]);
  await Promise.all([failing.succeed(), finishing.succeed('late'), timed.succeed()]);
  expect(await failing.result()).toMatchObject(restartedOnce);
  expect(await timed.result()).toMatchObject(restartedOnce);
  expect(await finishing.result()).toMatchObject({ terminalState: 'Completed' });
  expect(finishing.timesCreated()).toBe(2);
  await failing.untilQuiet(QUIET_MS);
});

outage('a restart of the API server loses neither a restart under way nor a signal', async ({ submit, stream }) => {
  const restarting = await submit(jobSet({ quick: {}, slow }, { name: 'restarting', failurePolicy }));
  const signalled = await submit(jobSet({ a: {} }, { name: 'signalled' }));
  await Promise.all([restarting.untilReady(), signalled.untilReady()]);
  await restarting.fail('quick');
  await restarting.until(() => restarting.pods('slow').some(isDeleting));

  await sandbox().stopApiServer();
  try {
    await signalled.workflow.signal('suspend');
    expect(await signalled.workflow.query('status')).toMatchObject({ state: 'Running' });
  } finally {
    await sandbox().startApiServer();
  }

  await stream.catchUp();
  await signalled.untilSuspended();
  await restarting.simulate('slow', { 'stop-after': '0s' });
  await restarting.succeed();
  expect(await restarting.result()).toMatchObject(restartedOnce);
  expect(restarting.timesCreated()).toBe(4);
  await restarting.untilQuiet(QUIET_MS);
});

outage('an outage of the API server is not counted against the start-up timeout', async ({ submit, stream }) => {
  const run = await submit(
    jobSet({ a: { simulate: { 'ready-after': '4s' } } }, { options: { 'startup-timeout': '8s' } }),
  );
  await run.until(() => run.pods().some(({ status }) => status.phase === 'Running'));
  await sandbox().stopApiServer();
  await sleep(9000).finally(() => sandbox().startApiServer());
  await stream.catchUp();
  await run.untilReady();
  await run.succeed();
  expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 0 });
});

outage("JobSets are taken up from the cluster alone when Temporal's data is lost", async ({ submit, jobset, site }) => {
  const run = await submit(jobSet({ early: { ttlSecondsAfterFinished: 0 }, late: {} }, { failurePolicy }), 'client');
  const expiring = await submit(jobSet({ a: {} }, { name: 'expiring', ttlSecondsAfterFinished: 10 }));
  await run.fail('late');
  await run.untilReady();
  await run.succeed('early');
  await run.untilGone('early');
  await expiring.succeed();
  await expiring.result();
  const [pod] = run.pods('late');

  await sandbox().startTemporal({ wipe: true });
  expect(await jobset(['install'])).toMatchObject({ code: 0 });
  await site.watchingWorker();
  await expiring.untilDeleted();
  expect(run.pods()).toEqual([pod]);

  await run.succeed('late');
  expect(await run.result()).toMatchObject(restartedOnce);
  expect([run.timesCreated('early'), run.counters('early').succeeded]).toEqual([2, 1]);
});
