/** Why a JobSet is not running. */
import { expect } from '@jest/globals';
import { JobSetTimeoutError } from '../../client/index.js';
import { namespaces } from '../../model/api/resources.js';
import { serviceAccounts } from '../support/accounts.js';
import { jobSet, sharedSite } from '../support/harness.js';
import type { Run } from '../support/run.js';

const { scenario } = sharedSite();

const untilWaiting = (run: Run, words: RegExp) =>
  run.until(
    () => run.condition('PodsNotReady')?.status === 'True' && words.test(run.condition('PodsNotReady').message),
    `the status says ${words}`,
  );

scenario('pods that cannot be scheduled are one line everywhere, and the JobSet is not Running', async (scene) => {
  const { jobset, namespace } = scene;
  const manifest = jobSet({ w: { replicas: 2, pods: 3, pod: { nodeSelector: { rack: 'none' } } } });
  const run = await scene.submit(manifest);
  const line = /6 pods, such as js-w-0-0-\w+: Unschedulable: .*didn't match Pod's node affinity\/selector/;
  await untilWaiting(run, line);
  await run.untilEvent('Unschedulable');
  await run.handle.wait({ for: ({ state, notReady }) => state === 'Pending' && notReady?.[0]?.count === 6 });

  const input = scene.place(manifest);
  const [described, listed, watched] = await Promise.all([
    jobset(['describe', 'js', '-n', namespace]),
    jobset(['get', '-n', namespace]),
    jobset(['apply', '-f', '-', '--watch', '--timeout', '5s'], { input }),
    expect(run.handle.wait({ for: 'Running', timeoutMs: 2000 })).rejects.toThrow(JobSetTimeoutError),
  ]);
  expect(described.stdout).toMatch(new RegExp(`Not ready: +${line.source}`));
  expect(listed.stdout).toMatch(/js +Pending .* Unschedulable\n/);
  expect(watched.stderr).toMatch(line);
});

scenario(
  'a missing service account is told from the Events, until it is there',
  async ({ submit, kube, namespace }) => {
    const run = await submit(jobSet({ w: { pod: { serviceAccountName: 'late' } } }));
    await untilWaiting(run, /^Job js-w-0: FailedCreate: .*serviceaccount "late" not found/);
    await kube.create(serviceAccounts, { namespace }, { metadata: { name: 'late' } });
    await run.untilCondition('PodsNotReady', 'False');
    expect(await run.handle.wait({ for: 'Running' })).not.toHaveProperty('notReady');
  },
);

scenario(
  'Pod Security warns at `apply`, and its refusal is told',
  async ({ kube, namespace, jobset, place, follow }) => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
    await kube.patch(namespaces, { name: namespace }, 'merge', { metadata: { labels } });
    const containers = [{ name: 'main', image: 'busybox', securityContext: { privileged: true } }];
    const { code, stderr } = await jobset(['apply', '-f', '-'], {
      input: place(jobSet({ w: { pod: { containers } } })),
    });
    expect([code, stderr]).toEqual([0, expect.stringMatching(/^warning: .*would violate PodSecurity.*privileged/)]);
    await untilWaiting(await follow('js'), /FailedCreate: .*violates PodSecurity "baseline:latest": privileged/);
  },
);

scenario('a quota that lets some pods run is told, and the JobSet is Running', async ({ submit, kube, namespace }) => {
  const quotas = { apiVersion: 'v1', plural: 'resourcequotas' };
  await kube.create(quotas, { namespace }, { metadata: { name: 'few' }, spec: { hard: { pods: '2' } } });
  const run = await submit(jobSet({ w: { pods: 3 } }));
  await untilWaiting(run, /^Job js-w-0: FailedCreate: .*exceeded quota: few/);
  await run.handle.wait({ for: 'Running' });
});

scenario('a rule on ImagePullBackOff also matches ErrImagePull', async ({ submit }) => {
  const rules = [{ name: 'image', action: 'FailJobSet', onJobFailureMessagePatterns: ['ImagePullBackOff'] }];
  const spec = { failurePolicy: { maxRestarts: 3, rules }, options: { 'startup-timeout': '5s' } };
  const run = await submit(jobSet({ w: { simulate: { 'waiting-reason': 'ErrImagePull' } } }, spec));
  expect((await run.result()).lastFailure).toMatchObject({ reason: 'StartupTimeout', rule: 'image' });
});
