/** A suspension is no running time and no gap in the barrier, and a pod that does not stop is named. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { jobs } from '../../model/api/resources.js';
import { jobSet, POOL_LABEL, sharedSite } from '../support/harness.js';
import { blocking, setOptions, STUCK, untilBlockedBy, withOwnNode } from '../support/recovery.js';

const { scenario } = sharedSite();

scenario("a Job's deadline begins again at each resume", async ({ submit }) => {
  const run = await submit(jobSet({ a: { activeDeadlineSeconds: 15 } }));
  await run.untilReady();
  const deadline = Date.parse(run.job('a').status.startTime) + 16_000;
  await run.suspend();
  await run.untilSuspended();
  await sleep(deadline - Date.now());
  await run.resume();
  await run.untilReady();
  await run.succeed();
  expect(await run.untilEnded()).toMatchObject({ terminalState: 'Completed' });
});

scenario('under BlockingRestart no Job is resumed while a pod of any is stopping', async ({ submit }) => {
  const run = await submit(jobSet({ quick: {}, slow: STUCK }, blocking));
  await run.untilReady();
  const [stuck] = run.pods('slow');
  await run.suspend();
  await run.until(() => run.jobs().every(({ spec }) => spec.suspend));
  await run.resume();
  await untilBlockedBy(run, stuck);
  expect(run.jobs().map(({ spec }) => spec.suspend)).toEqual([true, true]);
  await run.simulate('slow', { 'stop-after': '0s' });
  await run.untilReady();
  await run.untilCondition('Blocked', 'False');
});

scenario('under Recreate a resume waits for no pod', async ({ submit }) => {
  const run = await submit(jobSet({ slow: STUCK }, { failurePolicy: { restartStrategy: 'Recreate' } }));
  await run.untilReady();
  await run.suspend();
  await run.untilCondition('Suspended');
  await run.resume();
  await run.until(() => run.pods().length === 2);
  await run.simulate('slow', { 'stop-after': '0s' });
});

scenario("a dead node's pod that pins an exclusive Job is named, and force-delete-after frees it", ({ kube, submit }) =>
  withOwnNode(kube, 'node-3', async ({ placement, kill }) => {
    const annotations = { 'alpha.jobset.sigs.k8s.io/exclusive-topology': 'kubernetes.io/hostname' };
    const pod = { ...placement, terminationGracePeriodSeconds: 1 };
    const run = await submit(jobSet({ a: { backoffLimit: 6, pod } }, { annotations }));
    await run.untilReady();
    const [stuck] = run.pods();
    await kill();
    await untilBlockedBy(run, stuck);
    await setOptions(run, { 'force-delete-after': '1s' });
    await run.untilEvent('PodForceDeleted');
    await run.untilCondition('Blocked', 'False');
    await run.succeed();
    expect(await run.untilEnded()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
  }),
);

scenario("a resume keeps what others added to a Job's template, and nothing of our earlier one", async (scene) => {
  const old = { labels: { old: 'yes' }, nodeSelector: { [POOL_LABEL]: 'a' }, tolerations: [{ key: 'old' }] };
  const run = await scene.submit(jobSet({ a: { pod: old } }, { suspend: true }));
  await run.untilSuspended();
  // What a mutating webhook would have done as the Job was created.
  const { metadata } = await run.until(() => run.job('a'));
  const template = {
    metadata: { labels: { 'webhook.example.com/added': 'yes' } },
    spec: { tolerations: [{ key: 'webhook.example.com/added' }, ...old.tolerations] },
  };
  await scene.kube.patch(jobs, metadata, 'merge', { spec: { template } });
  await run.edit(({ spec }) => {
    const pod = spec.replicatedJobs[0].template.spec.template;
    delete pod.metadata;
    Object.assign(pod.spec, { nodeSelector: undefined, tolerations: [{ key: 'new' }] });
    spec.suspend = false;
  });
  await run.untilReady();
  const { metadata: pod, spec } = run.job('a').spec.template;
  expect([pod.labels['webhook.example.com/added'], pod.labels.old, spec.nodeSelector]).toEqual([
    'yes',
    undefined,
    undefined,
  ]);
  expect(spec.tolerations).toEqual([{ key: 'new' }, { key: 'webhook.example.com/added' }]);
});
