/** `runJobSet`, in a workflow on a worker of its own. */
import { randomUUID } from 'node:crypto';
import { expect } from '@jest/globals';
import { jobSet, sharedSite } from '../support/harness.js';
import { reset } from '../support/histories.js';
import type { Scene } from '../support/scene.js';
import { startOwnWorker } from './own-worker.js';

startOwnWorker('pipelines');
const { scenario, closedScenario } = sharedSite();
const quick = { w: { simulate: { 'run-for': '0s' } } };

const start = ({ site, namespace }: Scene, manifest: object, ifExists?: string) =>
  site.temporal.workflow.start('runJobSet', {
    taskQueue: 'pipelines',
    workflowId: randomUUID(),
    args: [manifest, { namespace, taskQueue: site.taskQueue, ifExists }],
  });
const execute = async (...given: Parameters<typeof start>) => (await start(...given)).result();

scenario('generateName gives each run a name of its own', async (scene) => {
  const manifest = { ...jobSet(quick), metadata: { generateName: 'trial-' } };
  const names = (await Promise.all([1, 2].map(() => execute(scene, manifest)))).map(({ name }) => name);
  expect(new Set(names.filter((name) => /^trial-\w{5}$/.test(name))).size).toBe(2);
});

scenario('a name that is taken is refused, whether its JobSet runs or has ended', async (scene) => {
  const run = await scene.submit(jobSet({ w: {} }));
  await run.untilReady();
  await expect(execute(scene, jobSet(quick))).rejects.toMatchObject({
    cause: { message: expect.stringMatching(/already/i) },
  });
  await run.succeed();
  await run.result();
  await expect(execute(scene, jobSet(quick))).rejects.toMatchObject({ cause: { type: 'JobSetRefused' } });
  await expect(execute(scene, jobSet(quick), 'join')).rejects.toMatchObject({
    cause: { message: expect.stringContaining('ifExists') },
  });
});

scenario(
  'attach gives the result of the one that exists, and a caller that is cancelled leaves it running',
  async (scene) => {
    const run = await scene.submit(jobSet({ w: {} }));
    await run.untilReady();
    const [patient, cancelled] = await Promise.all([1, 2].map(() => start(scene, jobSet(quick), 'attach')));
    await run.until(async () => (await cancelled!.describe()).raw.pendingChildren?.length, 'it waits');
    await cancelled!.cancel();
    await expect(cancelled!.result()).rejects.toThrow();
    await run.fail('w', { exitCode: 7 });
    const failure = { cause: { type: 'JobSetFailed', details: [{ uid: run.uid, lastFailure: { exitCode: 7 } }] } };
    await expect(patient!.result()).rejects.toMatchObject(failure);
    await expect(execute(scene, jobSet(quick), 'attach')).rejects.toMatchObject(failure);
  },
);

scenario('of two that attach to a free name, one creates and both get its result', async (scene) => {
  const results = Promise.all([1, 2].map(() => execute(scene, jobSet({ w: {} }), 'attach')));
  const run = await scene.follow('js');
  await run.succeed();
  expect(await results).toMatchObject([1, 2].map(() => ({ uid: run.uid, state: 'Completed' })));
});

scenario('replace runs the manifest once the old pods are gone', async (scene) => {
  const old = await scene.submit(jobSet({ w: { simulate: { 'stop-after': '2s' } } }));
  await old.untilReady();
  const { uid, state } = await execute(scene, jobSet(quick), 'replace');
  const run = await scene.follow('js', { uid });
  expect([state, old.gone]).toEqual(['Completed', true]);
  const placeOf = (change) => scene.stream.changes.indexOf(change);
  expect(placeOf(old.changes('Pod').at(-1))).toBeLessThan(placeOf(run.changes('Job')[0]));
});

const rootCause = (error) => (error.cause ? rootCause(error.cause) : error.message);

closedScenario(
  "a user's workflow gets into a closed namespace neither as a parent, nor by our activities or state",
  async (scene) => {
    const { site, namespace } = scene;
    const run = await scene.submit(jobSet({ w: {} }));
    await run.untilReady();
    const refusal = (type: string, workflowId: string, ...args: unknown[]) =>
      site.temporal.workflow
        .execute(type, { taskQueue: 'pipelines', workflowId, args: [site.taskQueue, ...args] })
        .catch(rootCause);

    for (const ifExists of ['attach', 'replace']) {
      expect(await execute(scene, jobSet(quick), ifExists).catch(rootCause)).toContain('is closed to Temporal');
    }
    const read = await refusal('callActivity', randomUUID(), 'readJobSet', { namespace, name: 'js', uid: run.uid });
    expect(read).toBe('only the workflows of this task queue may run its activities');
    const carried = { ref: { namespace, name: 'other', uid: run.uid } };
    expect(await refusal('continueAsJobSet', scene.workflowId('other'), { carried })).toBe(
      'state is taken only from a run on this task queue',
    );
    const refused = site.temporal.workflow.getHandle(scene.workflowId('other'));
    await reset(refused);
    expect(await refused.result().catch(rootCause)).toBe('state is taken only from a run on this task queue');
    expect(await run.status()).toMatchObject({ state: 'Running', restarts: 0 });
  },
);
