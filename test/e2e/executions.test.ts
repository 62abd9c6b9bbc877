/** What upstream's 0.13 adds. */
import { expect } from '@jest/globals';
import { EXECUTION_ATTEMPT_ANNOTATION } from '../../model/api/names.js';
import { services } from '../../model/api/resources.js';
import { jobSet, sharedSite } from '../support/harness.js';
import { blocking } from '../support/recovery.js';

const { scenario, throughEachDoor } = sharedSite();
const withMain = (fields) => ({ pod: { containers: [{ name: 'main', image: 'busybox', ...fields }] } });

scenario('executions are counted from the first run, through a resume and a restart', async ({ submit }) => {
  const run = await submit(jobSet({ w: {} }, { ...blocking, suspend: true }));
  const numbers = async () => {
    await run.untilReady();
    const running = run.pods().filter(({ metadata }) => !metadata.deletionTimestamp);
    const marks = [...run.jobs(), ...running].map(({ metadata }) => metadata.annotations[EXECUTION_ATTEMPT_ANNOTATION]);
    return [run.object.status.executionAttempts, ...marks];
  };
  await run.untilSuspended();
  expect(run.object.status).not.toHaveProperty('executionAttempts');
  await run.resume();
  expect(await numbers()).toEqual([0, '0', '0']);
  const first = run.object.status.startTime;

  await run.suspend();
  await run.untilSuspended();
  expect(run.object.status).not.toHaveProperty('startTime');
  await run.resume();
  expect(await numbers()).toEqual([1, '1', '1']);
  await run.fail('w');
  await run.untilAttempt(1);
  expect(await numbers()).toEqual([2, '2', '2']);
  expect(Date.parse(run.object.status.startTime)).toBeGreaterThanOrEqual(Date.parse(first));
});

throughEachDoor('activeDeadlineSeconds can be shortened, and then fails the JobSet', async ({ submit }) => {
  const limited = (activeDeadlineSeconds) => jobSet({ w: {} }, { ...blocking, activeDeadlineSeconds });
  const run = await submit(limited(3600));
  await run.untilReady();
  await run.apply(limited(1));
  expect(await run.result()).toMatchObject({ state: 'Failed', restarts: 0 });
  expect(run.condition('Failed')).toMatchObject({
    reason: 'DeadlineExceeded',
    message: expect.stringContaining('activeDeadlineSeconds'),
  });
});

scenario("the Service has the containers' ports", async ({ submit, kube, namespace }) => {
  const run = await submit(jobSet({ w: withMain({ ports: [{ containerPort: 29500, name: 'rendezvous' }] }) }));
  await run.untilReady();
  expect((await kube.get(services, { namespace, name: 'js' }))!.spec).toMatchObject({
    ports: [{ name: 'rendezvous', port: 29500, targetPort: 29500 }],
  });
});

throughEachDoor(
  'resources that change during a suspension reach the pods, and spare what has finished',
  async ({ submit }) => {
    const sized = (cpu, suspend) => {
      const role = withMain({ resources: { requests: { cpu } } });
      return jobSet({ done: role, w: role }, { suspend });
    };
    const run = await submit(sized('10m', false));
    await run.succeed('done');
    await run.untilReady();
    await run.suspend();
    await run.untilSuspended();
    await run.apply(sized('20m', true));
    await run.resume();
    await run.succeed('w');
    expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 0 });
    const created = run.changes('Pod', 'w').filter(({ type }) => type === 'ADDED');
    expect(created.map(({ object }) => object.spec.containers[0].resources.requests.cpu)).toEqual(['10m', '20m']);
    expect(run.timesCreated('done')).toBe(1);
  },
);
