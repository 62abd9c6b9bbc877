import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { tsToMs } from '@temporalio/common';
import { PREFIX } from '../../model/api/names.js';
import { FAULTS } from '../support/faults.js';
import { jobSet, soloScenario } from '../support/harness.js';
import { historiesOf, replayFailures } from '../support/histories.js';
import { isDeleting, isTracked } from '../support/objects.js';
import { QUIET_MS } from '../support/site.js';
import { wholeLife } from '../support/whole-life.js';

soloScenario('a new worker finishes the blocking restart in which one was killed', {}, async ({ submit, site }) => {
  const run = await submit(
    jobSet(
      {
        workers: { replicas: 3 },
        driver: { simulate: { 'stop-after': 'forever' }, pod: { terminationGracePeriodSeconds: 600 } },
      },
      { failurePolicy: { maxRestarts: 3, restartStrategy: 'BlockingRestart' } },
    ),
  );
  await run.untilReady();
  await run.fail('workers');
  await run.untilGone('workers');
  await run.until(() => run.pods('driver').some(isDeleting));

  await site.withoutWorkers(() => Promise.resolve());
  await site.watchingWorker();
  await run.untilQuiet(QUIET_MS);
  expect(run.timesCreated()).toBe(4);

  await run.simulate('driver', { 'stop-after': '0s' });
  await run.succeed();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1, restartsCountTowardsMax: 1 });
  expect(run.timesCreated()).toBe(8);
});

soloScenario('finalizers that fell due while no worker ran are removed by the next', {}, async ({ submit, site }) => {
  const start = async (name) => {
    const run = await submit(jobSet({ a: { replicas: 2 } }, { name }));
    await run.untilReady();
    return run;
  };
  const runs = await Promise.all(['background', 'foreground', 'orphan', 'terminated', 'drifted'].map(start));
  const [background, foreground, orphan, terminated, drifted] = runs as any;

  await site.withoutWorkers(async () => {
    await terminated.workflow.terminate();
    await Promise.all([background.delete(), foreground.delete('foreground'), orphan.delete('orphan')]);
    await Promise.all([terminated.delete(), drifted.deleteJob('a-0')]);
    await background.until(() => background.gone && background.jobs().every(isDeleting));
    await orphan.until(() => orphan.gone);
    expect(runs.map((run) => run.jobs().filter(isTracked).length)).toEqual([2, 2, 2, 2, 2]);
  });

  await Promise.all([background, foreground, terminated].map((run) => run.untilDeleted()));
  await orphan.until(() => !orphan.jobs().some(isTracked));
  expect(orphan.jobs().filter((job) => !isDeleting(job))).toHaveLength(2);
  await drifted.until(() => drifted.timesCreated('a-0') === 2);
  expect(drifted.object.status.restarts).toBe(0);
});

soloScenario('a second worker takes over from the one that watches', { workers: 2 }, async (scene) => {
  const { site } = scene;
  await wholeLife(scene, { beforeStep: async (step) => step === 'fail' && (await site.watchingWorker()).kill() });
  expect(site.liveWorkers).toEqual([await site.watchingWorker()]);
});

soloScenario('an edit during a takeover does not wait for the dead worker', {}, async ({ submit, site }) => {
  const run = await submit(jobSet({ w: {} }));
  await run.untilReady();
  await run.untilQuiet(QUIET_MS);
  const before = await run.idleHistoryLength();
  await site.withoutWorkers(() => run.patch({ spec: { suspend: true } }));
  await run.until(() => run.jobs().every((job) => job.spec.suspend));
  const { events } = await run.workflow.fetchHistory();
  expect(events!.slice(before).filter((event) => event.workflowTaskTimedOutEventAttributes)).toEqual([]);
});

soloScenario('a worker hands over on SIGTERM, and exits with 0', { workers: 2 }, async (scene) => {
  let stopping;
  const beforeStep = async (step) => {
    if (step !== 'fail') return;
    const worker = await scene.site.watchingWorker();
    stopping = worker.terminate().then((code) => ({ code, last: JSON.parse(worker.log.at(-1)!).msg }));
  };
  await wholeLife(scene, { beforeStep });
  expect(await stopping).toEqual({ code: 0, last: 'worker stopped' });
});

soloScenario('a worker that thaws does not act on what it had decided', { workers: 0, proxy: true }, async (scene) => {
  const { submit, site } = scene;
  // With one request at a time, the other creates are still queued inside the process when it freezes.
  const sleeper = await site.startWorker(['--kube-concurrency', '1']);
  const { hits } = site.proxy.inject(
    ({ kind }) => kind === 'create jobs',
    async ({ forward, answer }) => {
      sleeper.freeze();
      answer(await forward());
    },
  );
  const run = await submit(jobSet({ early: { replicas: 4, ttlSecondsAfterFinished: 0 }, late: {} }));
  await run.until(() => hits.length > 0);
  const standIn = await site.startWorker();
  await run.succeed('early');
  await run.untilGone('early');

  sleeper.thaw();
  await run.untilQuiet(QUIET_MS);
  await standIn.terminate();
  await run.succeed('late');
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
  expect(run.timesCreated()).toBe(5);
});

soloScenario('a worker that thaws does not do a request that was withdrawn', {}, async ({ submit, site }) => {
  const run = await submit(jobSet({ w: {} }));
  await run.untilReady();
  const sleeper = await site.watchingWorker();
  sleeper.freeze();
  const request = await site.temporal.workflow.start('jobSetRequest', {
    taskQueue: site.taskQueue,
    workflowId: `${site.taskQueue}/withdrawn`,
    args: [{ kind: 'suspend', input: { namespace: run.namespace, name: run.name, suspend: true } }],
  });
  // Time for one of the open polls to swallow it.
  await sleep(500);
  await request.terminate();
  sleeper.thaw();
  await run.untilQuiet(QUIET_MS);
  expect(run.object.metadata.generation).toBe(1);
});

soloScenario('a worker that thaws does not apply a manifest again', { proxy: true }, async (scene) => {
  const { site } = scene;
  const sleeper = await site.watchingWorker();
  const fault = site.proxy.inject(({ kind }) => kind === 'create jobsets', FAULTS['answered with 503'], Infinity);
  const submitted = scene.submit(jobSet({ w: {} }, { suspend: true }), 'client');
  const workflow = site.temporal.workflow.getHandle(`${site.taskQueue}/${scene.namespace}/js`);
  // Between two tries, so that one of the open polls swallows the next.
  while (!(await workflow.describe().catch(() => undefined))?.raw.pendingActivities?.[0]?.lastFailure) await sleep(20);
  sleeper.freeze();
  fault.remove();
  await site.startWorker();
  const run = await submitted;
  await run.patch({ spec: { suspend: false } });

  sleeper.thaw();
  await run.untilQuiet(QUIET_MS);
  expect(run.object.metadata.generation).toBe(2);
});

for (const how of ['kill', 'freeze'] as const) {
  soloScenario(
    `a query that meets new events after a ${how} leaves a history that replays`,
    {},
    async ({ submit, site }) => {
      const run = await submit(jobSet({ w: {} }));
      await run.untilReady();
      const first = await site.watchingWorker();
      await site.startWorker();
      const { startTime } = await run.workflow.describe();
      const seconds = Math.ceil((Date.now() - startTime.getTime()) / 1000) + 4;
      await run.patch({ metadata: { annotations: { [`${PREFIX}deadline`]: `${seconds}s` } } });
      const timerOfDeadline = async () =>
        (await run.workflow.fetchHistory()).events!.find(
          (event) => Number(event.timerStartedEventAttributes?.startToFireTimeout?.seconds) <= seconds,
        );
      // On a very slow machine the deadline has passed before it needs a timer.
      const timer: any = await run.until(async () => run.object.status?.terminalState ?? (await timerOfDeadline()));
      const firesAt =
        tsToMs(timer.eventTime ?? {}) + tsToMs(timer.timerStartedEventAttributes?.startToFireTimeout ?? {});

      // Each waits a second for the lost worker, so the query reaches the other before the timer's task is done.
      await sleep(Math.max(0, firesAt - 600 - Date.now()));
      await first[how]();
      expect((await run.handle.status()).attempts).toHaveLength(1);
      await run.untilEnded();
      expect(await replayFailures(await historiesOf(site.temporal, [run.workflow.workflowId]))).toEqual([]);
    },
  );
}

soloScenario('a worker that has not cached a run answers its query at the first try', {}, async ({ submit, site }) => {
  const [running, ended] = await Promise.all(['running', 'ended'].map((name) => submit(jobSet({ w: {} }, { name }))));
  await Promise.all([running!.untilReady(), ended!.succeed()]);
  await ended!.result();
  await running!.untilQuiet(QUIET_MS);
  await site.withoutWorkers(() => Promise.resolve());
  expect(await running!.workflow.query('status')).toMatchObject({ state: 'Running' });
  expect(await ended!.workflow.query('status')).toMatchObject({ state: 'Completed' });
});
