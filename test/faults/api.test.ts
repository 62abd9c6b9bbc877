import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from '@jest/globals';
import { FAULTS, landsLate } from '../support/faults.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { ownReplayFailures } from '../support/histories.js';
import { attemptOf, awaitsCollector, isDeleting } from '../support/objects.js';
import type { Fault } from '../support/proxy.js';
import type { Call } from '../support/proxy-calls.js';
import { Random } from '../support/random.js';
import type { Scene } from '../support/scene.js';
import { QUIET_MS } from '../support/site.js';
import { wholeLife } from '../support/whole-life.js';

const { scenario } = sharedSite({ proxy: true });

const inject = ({ site, namespace }: Scene, when: (call: Call) => unknown, fault: Fault, times?: number) =>
  site.proxy.inject((call) => call.namespace === namespace && when(call), fault, times).hits;

/** Holds the next matching write, whose sender is told that it timed out. The function that it gives lets it land. */
function holdBack(scene: Scene, when: (call: Call) => unknown) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const hits = inject(
    scene,
    when,
    landsLate(() => released),
  );
  return async () => {
    release();
    return scene.until('the held write has landed', () => hits[0]?.code);
  };
}

const blocking = { failurePolicy: { maxRestarts: 3, restartStrategy: 'BlockingRestart' } };
const createOf = (name) => (call: Call) => call.kind === 'create jobs' && call.name === name;

// The longest comes first, since only a few run at once.
scenario('a watch that has gone silent is given up', async (scene) => {
  const stall = () => scene.site.proxy.watchesOf(scene.namespace).forEach((watch) => watch.stall());
  await wholeLife(scene, { beforeStep: (step) => step === 'fail' && stall() });
});

scenario('an undisturbed JobSet reaches the end that the others are held to', wholeLife);

describe('a JobSet ends as if undisturbed', () => {
  for (const [name, fault] of Object.entries(FAULTS)) {
    scenario(`when each kind of write is ${name}`, async (scene) => {
      const random = new Random(name);
      const kinds = new Set<string>();
      const isFirst = ({ kind }: Call) => !kinds.has(kind) && kinds.add(kind);
      const isWrite = ({ kind }: Call) => !['read', 'dry run'].includes(kind);
      inject(scene, (call) => isWrite(call) && (isFirst(call) || random.chance(0.15)), fault, Infinity);
      await wholeLife(scene);
      expect([...kinds].sort()).toEqual([
        'create events',
        'create jobs',
        'create persistentvolumeclaims',
        'create services',
        'delete jobs',
        'patch jobs',
        'patch jobs/status',
        'patch jobsets',
        'patch jobsets/status',
        'release jobs',
      ]);
    });
  }

  for (const [name, disturb] of Object.entries({
    'are cut': (watch) => watch.cut(),
    'lose events, and end with 410': (watch) => (watch.stall(), sleep(1500).then(() => watch.expire())),
    'are delayed': (watch) => (watch.stall(), sleep(1500).then(() => watch.flow())),
  })) {
    scenario(`when the watches ${name}`, async (scene) => {
      let disturbed = 0;
      const beforeStep = () => (disturbed += scene.site.proxy.watchesOf(scene.namespace).map(disturb).length);
      await wholeLife(scene, { beforeStep });
      expect(disturbed).toBeGreaterThan(5);
    });
  }
});

scenario('a delete that is repeated does not hand the Job to the garbage collector a second time', async (scene) => {
  const run = await scene.submit(jobSet({ a: {} }, blocking));
  await run.untilReady();
  const { uid } = run.job('a').metadata;
  const turns = () =>
    run
      .changes('Job')
      .filter(({ object }) => object.metadata.uid === uid)
      .map(({ type, object }) => type !== 'DELETED' && awaitsCollector(object))
      .filter((awaits, i, all) => awaits !== all[i - 1]);
  const isDelete = (call: Call) => call.kind === 'delete jobs' && call.namespace === scene.namespace;
  inject(scene, isDelete, async ({ forward, hangUp }) => {
    await forward();
    await run.until(() => turns().length === 3, 'the garbage collector is done with the Job');
    hangUp();
  });
  await run.fail('a');
  await run.until(() => scene.site.proxy.writes.filter(isDelete).length > 1, 'the delete is repeated');
  await run.until(() => run.timesCreated() === 2);
  expect(turns()).toEqual([false, true, false]);
});

describe('a write that lands late', () => {
  scenario('does not bring back a Job that has finished and gone', async (scene) => {
    const land = holdBack(scene, createOf('js-early-0'));
    const run = await scene.submit(jobSet({ early: { ttlSecondsAfterFinished: 0 }, late: {} }));
    await run.succeed('early');
    await run.untilGone('early');
    expect(await land()).toBe(201);
    await run.until(() => run.timesCreated('early') === 2 && run.jobs('early').length === 0);
    await run.succeed('late');
    await run.untilEnded();
    expect(run.counters('early')).toMatchObject({ succeeded: 1, failed: 0 });
  });

  scenario('does not leave a Job of the old attempt in the new one', async (scene) => {
    const land = holdBack(scene, createOf('js-quick-0'));
    const slow = { simulate: { 'stop-after': 'forever' }, pod: { terminationGracePeriodSeconds: 600 } };
    const run = await scene.submit(jobSet({ quick: {}, slow }, blocking));
    await run.untilReady();
    await run.fail('quick');
    await run.untilGone('quick');
    expect(await land()).toBe(201);
    await run.until(() => run.timesCreated('quick') === 2 && run.pods('slow').some(isDeleting));
    await run.simulate('slow', { 'stop-after': '0s' });
    await run.succeed();
    expect(await run.untilEnded()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
    expect(run.jobs().map(attemptOf)).toEqual([1, 1]);
  });

  for (const end of ['been deleted', 'failed']) {
    scenario(`leaves no Job behind once the JobSet has ${end}`, async (scene) => {
      const land = holdBack(scene, createOf('js-a-0'));
      const run = await scene.submit(jobSet({ a: {}, b: {} }));
      await run.untilReady();
      await (end === 'failed' ? run.fail('b') : run.delete());
      await run.untilGone('a');
      await run.result();
      expect(await land()).toBe(201);
      await run.until(() => run.timesCreated('a') === 2 && run.jobs('a').length === 0);
    });
  }

  for (const kind of ['delete jobs', 'release jobs', 'patch jobsets', 'patch jobsets/status']) {
    scenario(`leaves the next attempt alone (${kind})`, async (scene) => {
      const run = await scene.submit(jobSet({ a: {} }, blocking));
      await run.untilReady();
      const land = holdBack(scene, (call) => call.kind === kind);
      await run.fail('a');
      await run.untilReady();
      await run.untilCondition('RestartingJobSet', 'False');
      const [job, { status }] = [run.job('a'), run.object];
      expect(await land()).toBeGreaterThanOrEqual(400);
      await scene.stream.catchUp();
      expect([run.job('a').metadata, run.object.status]).toEqual([job.metadata, status]);
    });
  }

  scenario('does not leave a Job suspended after the resume', async (scene) => {
    const run = await scene.submit(jobSet({ a: {} }));
    await run.untilReady();
    const land = holdBack(scene, ({ kind }) => kind === 'patch jobs');
    await run.suspend();
    await run.untilSuspended();
    await run.resume();
    await run.untilReady();
    await land();
    await scene.stream.catchUp();
    await run.succeed();
    expect(await run.untilEnded()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
  });
});

for (const name of ['answered with 503', 'stored, with its reply lost'] as const) {
  scenario(`a status write that is ${name} is stored and counted once, though no more events come`, async (scene) => {
    const run = await scene.submit(jobSet({ a: {} }, blocking));
    await run.untilReady();
    const isStatus = (test) => (call: Call) => call.kind === 'patch jobsets/status' && test(call.body.status);
    // More often than one activity tries.
    const restart = inject(
      scene,
      isStatus(({ restarts }) => restarts === 1),
      FAULTS[name],
      4,
    );
    await run.fail('a');
    await run.untilReady();
    const end = inject(
      scene,
      isStatus(({ terminalState }) => terminalState),
      FAULTS[name],
      4,
    );
    await run.succeed();
    await run.result();
    expect(run.object.status).toMatchObject({ terminalState: 'Completed', restarts: 1, restartsCountTowardsMax: 1 });
    expect(Math.min(restart.length, end.length)).toBeGreaterThan(0);
  });
}

scenario('a JobSet whose creation lost its reply is accepted, once', async (scene) => {
  const hits = inject(scene, ({ kind }) => kind === 'create jobsets', FAULTS['stored, with its reply lost']);
  const run = await scene.submit(jobSet({ a: {} }), 'client');
  await run.succeed();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', uid: run.uid });
  expect(hits.map(({ code }) => code)).toEqual([201]);
});

scenario('a Job is not judged missing while the watch lags behind its creation', async (scene) => {
  const { proxy } = scene.site;
  const lagging = () => proxy.watchesOf(scene.namespace).filter(({ call }) => call.resource === 'jobs');
  await scene.until('Jobs are watched', () => lagging().length > 0);
  for (const watch of lagging()) watch.stall();
  const run = await scene.submit(jobSet({ a: { replicas: 2 } }));
  await run.until(() => run.pods().filter(({ status }) => status.phase === 'Running').length === 2);
  await run.untilQuiet(QUIET_MS);
  for (const watch of lagging()) watch.flow();
  await run.untilReady();
  const writes = proxy.writes.filter((call) => call.namespace === scene.namespace && call.kind.endsWith(' jobs'));
  expect(writes.map(({ kind }) => kind)).toEqual(['create jobs', 'create jobs']);
});

scenario('a worker waits as long as a 429 tells it to', async (scene) => {
  const hits = inject(scene, ({ kind }) => kind === 'create jobs', FAULTS['answered with 429'], 2);
  await (await scene.submit(jobSet({ a: {} }))).untilReady();
  expect(hits[1]!.at - hits[0]!.at).toBeGreaterThanOrEqual(990);
});

soloScenario('a restart waits for a resume that its workflow has not heard of', { proxy: true }, async (scene) => {
  const run = await scene.submit(jobSet({ w: {} }, { suspend: true }));
  await run.untilSuspended();
  await run.untilQuiet(QUIET_MS);
  const watches = scene.site.proxy.watchesOf(scene.namespace);
  for (const watch of watches) watch.stall();
  await run.resume();
  expect((await run.status()).state).toBe('Suspended');
  const restarted = run.handle.restart();
  restarted.catch(() => undefined);
  await run.untilQuiet(QUIET_MS);
  for (const watch of watches) watch.flow();
  expect(await restarted).toMatchObject({ restarts: 1 });
});

scenario(
  'a task that its local activity outlasts leaves a command, so that a replay gives it its own time',
  async (scene) => {
    const run = await scene.submit(jobSet({ w: {} }));
    await run.handle.wait({ for: 'Ready' });
    const isRead = ({ request }: Call) => request === 'get jobsets';
    inject(scene, isRead, (exchange) => sleep(300).then(exchange.forward).then(exchange.answer), Infinity);
    /** For each task that a signal began and that ended before its reads, the event that follows its end. */
    const outlasted = async () => {
      const kinds = (await run.workflow.fetchHistory()).events!.map((event) =>
        event.attributes!.replace('EventAttributes', ''),
      );
      const task =
        /Signaled workflowTaskScheduled workflowTaskStarted workflowTaskCompleted (timerStarted )?workflowTaskScheduled/g;
      return [...kinds.join(' ').matchAll(task)].map(([, command]) => command?.trim());
    };
    // A query that waits for a task ends it early.
    await run.until(async () => {
      await Promise.all([run.workflow.signal('news'), run.workflow.query('status'), run.workflow.query('status')]);
      await run.idleHistoryLength();
      return (await outlasted()).length >= 2;
    });
    expect(new Set(await outlasted())).toEqual(new Set(['timerStarted']));
    expect(await ownReplayFailures(await scene.histories())).toEqual([]);
  },
);
