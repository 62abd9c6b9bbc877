import { join } from 'node:path';
import { expect } from '@jest/globals';
import { jobs, namespaces } from '../../model/api/resources.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import {
  blocking,
  CORE_SCENARIOS,
  heldAtBarrier,
  letStop,
  SLOW_TO_STOP,
  untilNothingIsLeft,
} from '../support/main-scenarios.js';
import { attemptOf, countersOf, isDeleting, isTracked } from '../support/objects.js';
import { courseOf, firstCreated, lastTrace } from '../support/order.js';
import { runProgram } from '../support/programs.js';
import type { Scene } from '../support/scene.js';

const { scenario, throughEachDoor } = sharedSite();

soloScenario('Jobs that ended and expired while no worker ran are counted, and not run again', {}, async (scene) => {
  const start = async (door) => {
    const expiring = { ttlSecondsAfterFinished: 0 };
    const rules = [{ action: 'RestartJob' }];
    const spec = { name: door, failurePolicy: { maxRestarts: 1, rules } };
    const run = await scene.submit(jobSet({ good: expiring, bad: expiring }, spec), door);
    await run.untilReady();
    return run;
  };
  const runs = await Promise.all(['client', 'kubectl'].map(start));
  await scene.site.withoutWorkers(async () => {
    await Promise.all(runs.flatMap((run) => [run.succeed('good'), run.fail('bad')]));
    await scene.until('the TTL has struck', () => runs.every((run) => run.jobs().filter(isDeleting).length === 2));
  });
  for (const run of runs) {
    await run.until((js) => countersOf(js, 'bad')?.jobRestarts);
    await run.succeed('bad');
    expect(await run.result()).toMatchObject({
      terminalState: 'Completed',
      replicatedJobsStatus: [{ succeeded: 1 }, { succeeded: 1, jobRestarts: [1] }],
    });
    expect([run.timesCreated('good'), run.timesCreated('bad')]).toEqual([1, 2]);
  }
});

for (const [name, body] of Object.entries(CORE_SCENARIOS)) throughEachDoor(name, body);

throughEachDoor('workers that fail each time never overlap with a driver that is slow to stop', async ({ submit }) => {
  const run = await submit(jobSet({ workers: { pods: 4 }, driver: SLOW_TO_STOP }, blocking(2)));
  for (const attempt of [0, 1, 2]) {
    await run.untilAttempt(attempt);
    await run.untilReady();
    await run.fail('workers');
    if (attempt < 2) await run.untilGone('workers');
    await run.until(() => run.pods('driver').some(isDeleting));
    await letStop(run, 'driver');
  }
  expect(await run.result()).toMatchObject({ terminalState: 'Failed', restarts: 2, restartsCountTowardsMax: 2 });
  expect(run.condition('Failed')).toMatchObject({
    reason: 'ReachedMaxRestarts',
    message: expect.stringContaining('js-workers-0'),
  });
  for (const old of [0, 1])
    expect(firstCreated(run, undefined, old + 1)).toBeGreaterThan(lastTrace(run, undefined, old));
  expect(run.timesCreated()).toBe(6);
  await expect(run.workflow.result()).rejects.toMatchObject({ cause: { type: 'JobSetFailed' } });
});

scenario('the barrier waits for a pod whose Job has vanished before it', async (scene) => {
  const run = await heldAtBarrier(scene);
  await run.deleteJob('slow', 'background');
  await run.untilGone();
  await run.untilQuiet(1000);
  await letStop(run);
  await run.untilReady();
  expect(firstCreated(run, undefined, 1)).toBeGreaterThan(lastTrace(run));
});

throughEachDoor('kubectl delete job returns, and only an unfinished Job is made again', async ({ submit, kubectl }) => {
  const run = await submit(jobSet({ done: {}, busy: {} }));
  await run.succeed('done');
  await run.untilReady();
  await kubectl(['delete', 'job', 'js-done-0', 'js-busy-0', '--timeout=60s']);
  await run.until(() => run.timesCreated('busy') === 2);
  await run.succeed('busy');
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
  expect([run.timesCreated('done'), run.counters('done').succeeded]).toEqual([1, 1]);
});

/** Each brings a JobSet to a point in its life, and gives the most Jobs that it may ever have. */
const MOMENTS = {
  'as soon as it is submitted': async ({ submit }: Scene) => [await submit(jobSet({ a: { replicas: 5 } })), 5],
  'while a role waits for another': async ({ submit }: Scene) => {
    const run = await submit(jobSet({ a: {}, b: { dependsOn: { a: 'Complete' } } }));
    await run.untilReady('a');
    return [run, 1];
  },
  'while it is suspended': async ({ submit }: Scene) => {
    const run = await submit(jobSet({ a: {} }, { suspend: true }));
    await run.until((js) => countersOf(js, 'a')?.suspended);
    return [run, 1];
  },
  'at the barrier of a restart': async (scene: Scene) => [await heldAtBarrier(scene), 3],
  'once it has finished': async ({ submit }: Scene) => {
    const run = await submit(jobSet({ a: {} }));
    await run.succeed();
    await run.result();
    return [run, 1];
  },
};

for (const [j, cascade] of (['foreground', 'background'] as const).entries()) {
  for (const [i, [moment, reach]] of Object.entries(MOMENTS).entries()) {
    const door = (i + j) % 2 ? 'kubectl' : 'client';
    scenario(`a JobSet deleted in the ${cascade} ${moment} leaves nothing (${door})`, async (scene) => {
      const [run, most] = (await reach(Object.assign(scene, { door }))) as any;
      await run.delete(cascade);
      await letStop(run);
      await untilNothingIsLeft(run);
      await scene.stream.catchUp();
      expect(run.timesCreated()).toBeLessThanOrEqual(most);
    });
  }
}

throughEachDoor('no finalizer is stranded by a deletion that follows a Terminate', async ({ submit }) => {
  const run = await submit(jobSet({ a: { replicas: 2 } }));
  await run.untilReady();
  expect(run.jobs().filter(isTracked)).toHaveLength(2);
  await run.workflow.terminate();
  await run.delete('foreground');
  await untilNothingIsLeft(run);
  expect(run.timesCreated()).toBe(2);
});

scenario("a Job whose owner is already gone loses our finalizer, and keeps another's", async ({ submit, kube }) => {
  const run = await submit(jobSet({ a: {} }));
  await run.untilReady();
  const { metadata } = run.job('a');
  await kube.patch(jobs, metadata, 'json', [{ op: 'add', path: '/metadata/finalizers/0', value: 'example.com/audit' }]);
  await run.delete('background');
  await run.until(() => run.gone && !isTracked(run.job('a')));
  expect(run.job('a').metadata.finalizers).toContain('example.com/audit');
  await kube.patch(jobs, metadata, 'merge', { metadata: { finalizers: null } });
  await untilNothingIsLeft(run);
});

throughEachDoor('a namespace goes away with a running JobSet in it', async ({ submit, kube, namespace, until }) => {
  const run = await submit(jobSet({ a: { replicas: 2, pod: { terminationGracePeriodSeconds: 1 } } }, blocking()));
  await run.untilReady();
  await kube.request('DELETE', `/api/v1/namespaces/${namespace}`);
  await until('the namespace is gone', async () => !(await kube.get(namespaces, { name: namespace })));
  expect(await run.result()).toMatchObject({ state: 'Deleted' });
  expect(run.timesCreated()).toBe(2);
});

scenario(
  "Temporal's own command suspends and resumes, and its query and details tell what is awaited",
  async (scene) => {
    const { submit, site, workflowId } = scene;
    const temporal = async (verb, ...args) => {
      const all = ['workflow', verb, '--workflow-id', workflowId('js'), '--output', 'json', ...args];
      const { code, stdout, stderr } = await runProgram(join(site.info.bin, 'temporal'), all, { env: site.env });
      if (code !== 0) throw new Error(stderr);
      return stdout;
    };
    const run = await submit(
      jobSet({ loader: { replicas: 2 }, trainer: { dependsOn: { loader: 'Complete' } } }, blocking()),
    );
    await run.fail('loader');
    await run.untilAttempt(1);
    await run.untilReady('loader');

    expect(JSON.parse(await temporal('query', '--name', 'status')).queryResult[0]).toMatchObject({
      restarts: 1,
      waitingFor: expect.stringContaining('loader'),
      roles: [
        { name: 'loader', jobs: { ready: '0-1' } },
        { name: 'trainer', jobs: { waiting: '0' } },
      ],
    });
    const { currentDetails } = JSON.parse(await temporal('metadata')).queryResult[0];
    expect(currentDetails).toMatch(/attempt 1.*Waiting for [^\n]*loader.*loader: 2 Jobs.*trainer: 1 Job/s);

    await temporal('signal', '--name', 'suspend');
    await run.untilSuspended();
    expect(run.object.spec.suspend).toBe(true);
    await temporal('signal', '--name', 'resume');
    await run.succeed();
    expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
    expect(courseOf(run, 'Suspended')).toEqual(['True SuspendedJobs', 'False ResumeJobs']);
    expect(run.jobs().map(attemptOf)).toEqual([1, 1, 1]);
  },
);
