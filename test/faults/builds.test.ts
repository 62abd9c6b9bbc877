/** Two builds whose workflows cannot replay each other's runs. */
import { expect } from '@jest/globals';
import { jobSets } from '../../model/api/resources.js';
import { startOwnWorker } from '../field/own-worker.js';
import { hangs } from '../support/faults.js';
import { jobSet, soloScenario } from '../support/harness.js';
import { reset } from '../support/histories.js';
import { buildAnother } from '../support/release.js';
import { Run } from '../support/run.js';
import { Scene } from '../support/scene.js';

startOwnWorker('parents');
const another = buildAnother();
const diverging = buildAnother({ sameDigest: true });
const flags = ['--recovery-hook', 'check=parents/check'];
const budget = { failurePolicy: { maxRestarts: 20 } };

async function replaceWorkers(
  { site }: Scene,
  program?: string,
  meanwhile = () => Promise.resolve() as Promise<unknown>,
) {
  await Promise.all(site.liveWorkers.map((worker) => worker.terminate()));
  await meanwhile();
  await site.startWorker([], program);
}

async function logOf(run: Run, attempt: number) {
  const lines: string[] = [];
  for await (const { text } of run.handle.logs({ attempt })) lines.push(text);
  return lines.join('\n');
}

async function failOnce(run: Run, attempt: number) {
  await run.fail('w', { log: `panic: ${attempt}` });
  await run.untilAttempt(attempt + 1);
  await run.untilReady();
}

for (const closed of [false, true]) {
  soloScenario(
    `JobSets go to the other build and back, and live with both (closed: ${closed})`,
    { closed },
    async (scene) => {
      const { site, submit } = scene;
      const start = (name: string) => submit(jobSet({ w: {} }, { name, ...budget }));
      const [failing, pausing, ...ending] = await Promise.all(
        ['failing', 'pausing', 'e0', 'e1', 'e2', 'e3'].map(start),
      );
      await pausing!.untilReady();
      const steps = [
        () => Promise.resolve(),
        () => replaceWorkers(scene, another),
        () => replaceWorkers(scene),
        () => site.startWorker([], another),
      ];
      for (const [i, step] of steps.entries()) {
        await step();
        const pause = async () => {
          await pausing!.suspend();
          await pausing!.untilSuspended();
          await pausing!.resume();
          await pausing!.untilReady();
        };
        await Promise.all([failOnce(failing!, i), pause(), ending[i]!.succeed()]);
        expect(await ending[i]!.result()).toMatchObject({ state: 'Completed', attempts: [{ outcome: 'Completed' }] });
      }
      // With both builds up, each new worker meets the runs of the other.
      for (const attempt of [4, 5]) {
        const worker = await site.watchingWorker();
        await worker.kill();
        await Promise.all([site.startWorker([], worker.program), failOnce(failing!, attempt)]);
      }

      await Promise.all([failing!.succeed(), pausing!.succeed()]);
      const { attempts, restarts } = await failing!.result();
      expect(attempts.map(({ attempt, cause }) => [attempt, cause?.error])).toEqual([
        ...[0, 1, 2, 3, 4, 5].map((i) => [i, `panic: ${i}`]),
        [6, undefined],
      ]);
      expect([restarts, failing!.timesCreated(), pausing!.timesCreated()]).toEqual([6, 7, 1]);
      for (const attempt of [0, 3, 5]) expect(await logOf(failing!, attempt)).toContain(`panic: ${attempt}`);
      expect((await pausing!.result()).attempts).toMatchObject([{ suspensions: { length: 4 } }]);
      const runs = (await scene.histories()).filter(({ workflowId }) => workflowId.endsWith('/failing'));
      expect(runs.length).toBeGreaterThan(2);
    },
  );
}

soloScenario(
  'what was sent while no worker ran is obeyed once, and a parent gets its result',
  { flags },
  async (scene) => {
    const { site, submit, namespace } = scene;
    const args = [jobSet({ w: {} }, { name: 'child', ...budget }), { namespace, taskQueue: site.taskQueue }];
    const parent = await site.temporal.workflow.start('runJobSet', {
      taskQueue: 'parents',
      workflowId: namespace,
      args,
    });
    const child = await scene.follow('child');
    const start = (name: string, more = {}) => submit(jobSet({ w: {} }, { name, ...budget, ...more }), 'client');
    const [suspended, restarted, cancelled, resumed, hooked] = await Promise.all([
      ...['suspended', 'restarted', 'cancelled', 'resumed'].map((name) => start(name)),
      start('hooked', { options: { 'recovery-hook': 'check' } }),
    ]);
    await Promise.all([
      failOnce(child, 0),
      hooked!.fail('w'),
      restarted!.untilReady(),
      cancelled!.untilReady(),
      resumed!.workflow.signal('suspend'),
    ]);
    const hook = await hooked!.until(
      async () => (await hooked!.workflow.describe()).raw.pendingChildren?.[0]?.workflowId,
    );
    await resumed!.untilSuspended();
    await resumed!.resume();

    await replaceWorkers(scene, another, () =>
      Promise.all([
        suspended.workflow.signal('suspend'),
        restarted!.workflow.signal('restart'),
        cancelled!.workflow.cancel(),
      ]),
    );
    await Promise.all([suspended.untilSuspended(), restarted!.untilAttempt(1)]);
    expect(await cancelled!.result()).toMatchObject({ state: 'Failed', attempts: [{ outcome: 'Stopped' }] });
    await suspended.resume();
    await replaceWorkers(scene);

    await site.temporal.workflow.getHandle(hook).signal('go');
    const rest = [child, suspended, restarted!, resumed!, hooked!];
    await Promise.all(rest.map((run) => run.succeed()));
    expect((await Promise.all(rest.map((run) => run.result()))).map(({ restarts }) => restarts)).toEqual([
      1, 0, 1, 0, 1,
    ]);
    expect(await parent.result()).toMatchObject({
      state: 'Completed',
      attempts: [{ cause: { error: 'panic: 0' } }, {}],
    });
    expect((await hooked!.result()).attempts[0]!.hook).toMatchObject({
      action: 'continue',
      avoidNodes: [expect.any(String)],
    });
    const children = (await scene.histories()).flatMap(({ history }) =>
      history.events!.filter((event) => event.childWorkflowExecutionStartedEventAttributes),
    );
    expect(children).toHaveLength(1);
    // Its run is of the other build, and has closed.
    expect((await cancelled!.workflow.describe()).status.name).toBe('CANCELLED');
    expect((await cancelled!.status()).attempts).toMatchObject([{ outcome: 'Stopped' }]);
  },
);

soloScenario(
  'a Terminate, a Reset and a continue-as-new lose no attempt or log',
  { flags: ['--max-history-events', '60'] },
  async (scene) => {
    const run = await scene.submit(jobSet({ w: {} }, budget));
    const disturbances = [
      () => run.workflow.terminate(),
      () => reset(run.workflow),
      () => replaceWorkers(scene, another),
      () => run.workflow.terminate(),
    ];
    for (const [attempt, disturb] of disturbances.entries()) {
      await failOnce(run, attempt);
      await run.handle.wait({ for: 'Ready' });
      await disturb();
    }
    await run.succeed();
    const { attempts } = await run.result();
    expect(attempts.map(({ cause }) => cause?.error)).toEqual([
      'panic: 0',
      'panic: 1',
      'panic: 2',
      'panic: 3',
      undefined,
    ]);
    for (const attempt of [0, 1, 2, 3]) expect(await logOf(run, attempt)).toContain(`panic: ${attempt}`);
  },
);

soloScenario('a run whose replay does not match its history carries on by itself', {}, async (scene) => {
  const run = await scene.submit(jobSet({ w: {} }, budget));
  await failOnce(run, 0);
  scene.wedgedRun = (await run.workflow.describe()).runId;
  await replaceWorkers(scene, diverging);
  await failOnce(run, 1);
  await run.succeed();
  const { attempts } = await run.result();
  expect(attempts.map(({ cause }) => cause?.error)).toEqual(['panic: 0', 'panic: 1', undefined]);
  expect([await logOf(run, 0), run.timesCreated()]).toEqual([expect.stringContaining('panic: 0'), 3]);
  const resets = scene.site.workers.flatMap(({ log }) => log).filter((line) => line.includes('reset a run'));
  expect(resets).toEqual([expect.stringContaining('that may not replay')]);
});

soloScenario('a JobSet that its TTL removes during an upgrade has still completed', { proxy: true }, async (scene) => {
  const run = await scene.submit(jobSet({ w: {} }, { ttlSecondsAfterFinished: 600 }), 'client');
  await run.untilReady();
  const isRelease = ({ request }) => request === 'patch jobs';
  const { hits, remove } = scene.site.proxy.inject(isRelease, hangs, Infinity);
  await run.succeed();
  await run.until(() => hits.length > 0 && run.object.status?.terminalState);
  await scene.site.killWorkers();
  remove();
  await scene.kube.delete(jobSets, run.object.metadata);
  await scene.site.startWorker([], another);
  await run.until(async () => (await run.workflow.describe()).status.name === 'COMPLETED');
  expect(await run.workflow.result()).toMatchObject({ state: 'Completed', attempts: [{ outcome: 'Completed' }] });
});

for (const way of ['an upgrade', 'a Terminate']) {
  soloScenario(`an apply that ${way} cuts off still creates the JobSet`, { proxy: true }, async (scene) => {
    const { site, namespace, client, place, until } = scene;
    const isCreate = ({ request, path }) => request === 'create jobsets' && !path.includes('dryRun');
    const { hits } = site.proxy.inject(isCreate, ({ forward }) => forward().then(() => undefined));
    const applying = client.apply(place(jobSet({ w: {} })));
    await until('the reply to the create is awaited', () => hits.length > 0);
    if (way === 'an upgrade') await replaceWorkers(scene, another);
    else await site.temporal.workflow.getHandle(`${site.taskQueue}/${namespace}/js`).terminate();
    const handle = await applying;
    expect(handle.verdict).toBe('created');
    await (await scene.follow('js')).succeed();
    expect(await handle.result()).toMatchObject({ state: 'Completed' });
  });
}

soloScenario('a stop cancels the hook that a run of the other build started', { flags }, async (scene) => {
  const run = await scene.submit(jobSet({ w: {} }, { ...budget, options: { 'recovery-hook': 'check' } }), 'client');
  await run.fail('w');
  const id = await run.until(async () => (await run.workflow.describe()).raw.pendingChildren?.[0]?.workflowId);
  await replaceWorkers(scene, another);
  await run.handle.stop();
  await run.until(
    async () => (await scene.site.temporal.workflow.getHandle(id).describe()).status.name === 'CANCELLED',
  );
});

soloScenario(
  'a start that names no real run takes the JobSet up all the same',
  { workers: 0 },
  async ({ site, submit, namespace }) => {
    const run = await submit(jobSet({ w: {} }));
    const args = [{ takeUp: { namespace, name: 'js', uid: run.uid }, after: 'x' }];
    const started = await site.temporal.workflow.start('jobSet', {
      taskQueue: site.taskQueue,
      workflowId: run.workflow.workflowId,
      args,
    });
    await site.startWorker();
    await run.succeed();
    expect(await started.result()).toMatchObject({ state: 'Completed' });
  },
);
