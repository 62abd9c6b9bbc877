import { describe, expect } from '@jest/globals';
import { API_VERSION, Label } from '../../model/api/names.js';
import { jobs, jobSets } from '../../model/api/resources.js';
import { FAULTS } from '../support/faults.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { reset } from '../support/histories.js';
import { attemptOf, isDeleting, isReady, isTracked } from '../support/objects.js';
import type { Run } from '../support/run.js';
import type { Scene } from '../support/scene.js';
import { QUIET_MS } from '../support/site.js';

const { scenario, throughEachDoor } = sharedSite({ proxy: true });

const blocking = { failurePolicy: { maxRestarts: 2, restartStrategy: 'BlockingRestart' } };

const untilClosed = (run: Run) => run.until(async () => (await run.workflow.describe()).status.name !== 'RUNNING');

for (const [name, disturb] of Object.entries({
  Terminate: (run: Run) => run.workflow.terminate(),
  'Reset to the start': (run: Run) => reset(run.workflow),
  'Reset to a late point': (run: Run) => reset(run.workflow, 0.5),
})) {
  describe(`after a ${name}`, () => {
    throughEachDoor(
      'running Jobs run on, restarts are kept, and a finished Job that has gone stays counted',
      async (s) => {
        const run = await s.submit(jobSet({ early: { ttlSecondsAfterFinished: 0 }, late: {} }, blocking));
        await run.fail('late');
        await run.untilReady();
        await run.succeed('early');
        await run.untilGone('early');
        const [pod] = run.pods('late');

        await disturb(run);
        await run.until(async () => (await run.workflow.describe()).status.name === 'RUNNING');
        await run.untilQuiet(QUIET_MS);
        expect(run.pods()).toEqual([pod]);
        await run.succeed('late');
        expect(await run.result()).toMatchObject({
          terminalState: 'Completed',
          restarts: 1,
          restartsCountTowardsMax: 1,
        });
        expect([run.timesCreated('early'), run.counters('early').succeeded]).toEqual([2, 1]);
      },
    );

    scenario('the barrier of a restart that was under way still holds', async ({ submit }) => {
      const slow = { simulate: { 'stop-after': 'forever' }, pod: { terminationGracePeriodSeconds: 600 } };
      const run = await submit(jobSet({ quick: {}, slow }, blocking));
      await run.untilReady();
      await run.fail('quick');
      await run.until(() => run.pods('slow').some(isDeleting));
      // Now nothing but its pod tells of the old attempt.
      await run.deleteJob('slow');
      await run.untilGone();

      await disturb(run);
      await run.untilQuiet(QUIET_MS);
      expect(run.timesCreated()).toBe(2);
      await run.simulate('slow', { 'stop-after': '0s' });
      await run.succeed();
      expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
    });

    scenario('a restart that was only half stored counts once', async ({ submit, site, namespace }) => {
      const run = await submit(jobSet({ a: {} }, blocking));
      await run.untilReady();
      const { hits, remove } = site.proxy.inject(
        (call) => call.namespace === namespace && call.kind === 'patch jobsets/status' && call.body.status.restarts,
        FAULTS['answered with 503'],
        Infinity,
      );
      await run.fail('a');
      await run.until(() => hits.length > 0);
      await disturb(run);
      remove();
      await run.succeed('a');
      expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1, restartsCountTowardsMax: 1 });
    });

    scenario('a restart that was asked for once happens once', async ({ submit }) => {
      const run = await submit(jobSet({ a: {} }));
      await run.untilReady();
      await run.handle.restart();
      await run.untilReady();
      await disturb(run);
      await run.succeed();
      expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
    });

    scenario('an edit made since the JobSet was submitted stands', async ({ submit }) => {
      const run = await submit(jobSet({ a: {} }, { suspend: true }), 'client');
      await run.resume();
      await run.untilReady();
      await disturb(run);
      await run.succeed();
      expect(await run.result()).toMatchObject({ terminalState: 'Completed' });
      expect(run.object.metadata.generation).toBe(2);
    });
  });
}

throughEachDoor('a Reset does not bring back a JobSet that was deleted', async ({ submit, stream }) => {
  const run = await submit(jobSet({ a: {} }));
  await run.untilReady();
  await run.delete();
  await run.result();
  await run.untilDeleted();
  await reset(run.workflow);
  await untilClosed(run);
  await stream.catchUp();
  expect(stream.changes.filter(({ kind, type }) => kind === 'JobSet' && type === 'ADDED')).toHaveLength(1);
  expect(run.timesCreated()).toBe(1);
});

throughEachDoor('a Reset does not run a finished JobSet again', async ({ submit, stream }) => {
  const run = await submit(jobSet({ a: { ttlSecondsAfterFinished: 0 } }));
  await run.succeed();
  await run.result();
  await run.untilGone();
  const { status } = run.object;
  await reset(run.workflow);
  expect(await run.result()).toMatchObject({ terminalState: 'Completed' });
  await stream.catchUp();
  expect([run.object.status, run.timesCreated()]).toEqual([status, 1]);
});

/** Leaves a JobSet as upstream's controller would: with a status, and Jobs that have its labels and no finalizer. */
async function leftByUpstream({ submit, kube, namespace }: Scene, name: string, attempts: Record<string, number>) {
  const run = await submit(
    jobSet({ a: {}, b: {}, c: {} }, { name, failurePolicy: { maxRestarts: 2, restartStrategy: 'BlockingRecreate' } }),
  );
  const status = { restarts: 1, restartsCountTowardsMax: 1 };
  await kube.patch(jobSets, { namespace, name, subresource: 'status' }, 'merge', { status });
  for (const [role, attempt] of Object.entries(attempts)) {
    const labels = {
      [Label.jobSetName]: name,
      [Label.jobSetUid]: run.uid,
      [Label.role]: role,
      [Label.jobIndex]: '0',
      [Label.attempt]: String(attempt),
    };
    const owner = {
      apiVersion: API_VERSION,
      kind: 'JobSet',
      name,
      uid: run.uid,
      controller: true,
      blockOwnerDeletion: true,
    };
    const { spec } = run.object.spec.replicatedJobs[0].template;
    await kube.create(
      jobs,
      { namespace },
      {
        metadata: { name: `${name}-${role}-0`, labels, annotations: labels, ownerReferences: [owner] },
        spec: { ...spec, template: { ...spec.template, metadata: { labels, annotations: labels } } },
      },
    );
  }
  await run.until(() => run.jobs().filter(isReady).length === Object.keys(attempts).length);
  return run;
}

soloScenario("JobSets are taken over from upstream's controller in mid-run", { workers: 0 }, async (scene) => {
  const [running, restarting] = await Promise.all([
    leftByUpstream(scene, 'running', { a: 1, b: 1 }),
    leftByUpstream(scene, 'restarting', { b: 0 }),
  ]);
  await running.succeed('a');
  const [pod] = running.pods('b');
  await scene.site.startWorker();

  await running.untilReady();
  await running.until(() => isTracked(running.job('b')));
  expect(running.pods('b')).toEqual([pod]);
  expect([running.timesCreated(), running.counters('a').succeeded]).toEqual([3, 1]);

  await restarting.untilReady();
  expect(restarting.jobs().map(attemptOf)).toEqual([1, 1, 1]);

  // One of the two restarts was spent before the takeover.
  await running.fail('b');
  await running.fail('b');
  expect(await running.result()).toMatchObject({ terminalState: 'Failed', restarts: 2 });
});
