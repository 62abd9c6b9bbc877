/** `jobset report` and `jobset nodes`, over real runs. The pages are in test/ui. */
import { expect } from '@jest/globals';
import { newUser } from '../support/accounts.js';
import { traceback } from '../support/gang.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { holds } from '../support/objects.js';
import { HARDWARE_FAULT } from '../support/recovery.js';
import { withGpus } from '../support/unattended.js';

const { scenario, closedScenario } = sharedSite();

scenario(
  "a report's sums are those of the runs, deleted ones and attempts that are no longer kept included",
  async (scene) => {
    const { submit, jobset, namespace, until } = scene;
    const looping = { simulate: { 'run-for': '0s', 'fail-attempts': 22, log: traceback('KeyError: 7') } };
    const loop = await submit(jobSet({ w: looping }, { name: 'loop', failurePolicy: { maxRestarts: 22 } }));
    const run = await submit(jobSet({ w: { replicas: 2, pod: withGpus(2) }, cpu: {} }, { labels: { team: 'vision' } }));
    await loop.result();
    await run.succeed();
    await run.result();
    const when = (has: (job) => unknown) => run.changes('Job', 'w').find(({ object }) => has(object))!.at;
    const seconds = (when((job) => holds(job, 'Complete')) - when((job) => job.status?.ready)) / 1000;
    await run.delete();
    await run.untilDeleted();

    const report = async (...flags: string[]) =>
      JSON.parse((await jobset(['report', '-n', namespace, '-o', 'json', ...flags])).stdout);
    const { runs, totals, costs } = await until('both have ended', async () => {
      const all = await report('--since', '1d');
      return all.runs.filter(({ endedAt }) => endedAt).length === 2 && all;
    });
    expect(runs).toMatchObject([
      { name: 'js', namespace, accelerators: 4, state: 'Completed' },
      { name: 'loop', acceleratorHours: 0 },
    ]);
    // The workflow hears of a Job up to some seconds after the test does.
    expect(Math.abs((totals.acceleratorHours * 3600) / 4 - seconds)).toBeLessThan(0.25 * seconds);
    expect([totals.restarts, costs.kinds, costs.errors, costs.nodes]).toMatchObject([
      22,
      [{ name: 'program', incidents: 22 }],
      [{ name: 'KeyError: N', incidents: 22 }],
      [],
    ]);
    expect((await report('-l', 'team=vision')).runs).toMatchObject([{ name: 'js' }]);
    expect((await report('--until', '1h')).runs).toEqual([]);
    expect((await report('js')).runs).toMatchObject([
      { name: 'js', acceleratorHours: totals.acceleratorHours, attempts: [{}] },
    ]);
    expect((await jobset(['report', '-n', namespace])).stdout).toMatch(/^2 runs, [^]*KeyError: N +22 /);
    expect(await jobset(['report', '--since', '2026-02-30'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('such as 7d'),
    });
  },
);

closedScenario('a report shows a caller no more than describe would', async (scene) => {
  const { submit, jobset, namespace, site, until, kube } = scene;
  const crashing = { simulate: { 'run-for': '0s', 'exit-code': 1, log: traceback('KeyError: private') } };
  await (await submit(jobSet({ w: crashing }))).result();
  const kubeconfig = await newUser(scene, 'view');
  const seenBy = async (...flags: string[]) => (await jobset(['report', '-A', '-o', 'json', ...flags])).stdout;
  await until('a viewer sees the error', async () =>
    (await seenBy('--kubeconfig', kubeconfig)).includes('KeyError: private'),
  );
  expect(JSON.parse(await seenBy('--kubeconfig', kubeconfig)).runs.map((each) => each.namespace)).toEqual([namespace]);
  expect(await seenBy('--via', 'temporal')).not.toContain(namespace);
  expect(await jobset(['report', '-n', namespace, '--via', 'temporal'])).toMatchObject({
    stdout: '',
    stderr: expect.stringContaining('is closed'),
  });

  await kube.request('DELETE', `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/rolebindings/view`);
  await until(
    'the stranger sees nothing',
    async () => JSON.parse(await seenBy('--kubeconfig', kubeconfig)).runs.length === 0,
  );
  const listed = await site.temporal.workflowService.listWorkflowExecutions({
    namespace: 'default',
    query: `JobSetNamespace = '${namespace}'`,
  });
  expect(Buffer.from(listed.executions[0]!.memo!.fields!.summary!.data!).toString()).not.toContain('private');
});

soloScenario('a second run keeps off the node that the first failed on, until it is forgotten', {}, async (scene) => {
  const { submit, jobset, until, harms, namespace } = scene;
  const start = async (name: string) => {
    const run = await submit(jobSet({ w: {} }, { name, options: { 'avoid-node-after': '1' } }));
    await run.untilReady();
    return run;
  };
  const first = await start('first');
  const node = first.pods()[0].spec.nodeName;
  harms.push({ reason: 'BadNode', node });
  await first.fail('w', HARDWARE_FAULT);
  const shown = await until('the node is shown', async () => (await jobset(['nodes'])).stdout);
  expect(shown).toMatch(new RegExp(`${node} +${namespace} +2d23h +${namespace}/first .* the node ${node} of`));

  const second = await start('second');
  expect(second.pods()[0].spec.affinity.nodeAffinity).toBeDefined();
  await second.until(async () => (await second.status()).avoidedNodes?.includes(node));
  // One that has nowhere else to go comes back to it, and its Job that runs is left alone.
  const roles = { free: {}, bound: { pod: { nodeSelector: { 'kubernetes.io/hostname': node } } } };
  const cramped = await submit(
    jobSet(roles, { name: 'cramped', options: { 'avoid-node-after': '1', 'startup-timeout': '10s' } }),
  );
  harms.push({ reason: 'NoRoom', job: (await cramped.until(() => cramped.job('bound'))).metadata.uid });
  await cramped.untilReady();
  expect([cramped.timesCreated('free'), cramped.timesCreated('bound'), cramped.object.status.restarts]).toEqual([
    1, 2, 0,
  ]);

  expect(await jobset(['nodes', 'forget', node])).toMatchObject({ code: 0, stdout: `node/${node} forgotten\n` });
  expect((await start('third')).pods()[0].spec.affinity).toBeUndefined();
  expect(await jobset(['nodes', 'forget', node])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no run holds anything'),
  });
});
