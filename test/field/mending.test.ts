/** Holds, restarts that bring new templates, the restart window and bad nodes. */
import { expect } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import { RESTARTED_AT_ANNOTATION } from '../../model/api/names.js';
import { jobSet, POOL_LABEL, sharedSite, soloScenario } from '../support/harness.js';
import { attemptOf, isDeleting } from '../support/objects.js';
import { HARDWARE_FAULT, blocking, setOptions, STUCK } from '../support/recovery.js';
import type { Run } from '../support/run.js';

const { scenario, throughEachDoor } = sharedSite();

const withImage = (image: string, more = {}) => ({ pod: { containers: [{ name: 'main', image }], ...more } });
const imagesOf = (run: Run) => run.jobs().map((job) => [attemptOf(job), job.spec.template.spec.containers[0].image]);
const budget = (maxRestarts: number, options?) => ({ failurePolicy: { maxRestarts }, options });
const HOLD = { 'hold-on-failure': '1h' };

scenario('a wait tells of each hold once, and goes on', async ({ submit, jobset, namespace, until }) => {
  const manifest = jobSet({ w: {} }, budget(0, HOLD));
  const run = await submit(manifest);
  const waits = [
    jobset(['wait', 'js', '-n', namespace]),
    jobset(['apply', '-f', '-', '-n', namespace, '--wait'], { input: manifest }),
  ];
  const told = `jobset/js is Held \\(ReachedMaxRestarts\\).*; see \`jobset describe js -n ${namespace}\`\n`;
  for (const holds of [1, 2]) {
    await run.untilReady();
    await run.fail('w');
    await until('both tell', () => waits.every(({ output }) => output.stderr.split('is Held').length > holds));
    await run.handle.restart();
    await run.untilAttempt(holds);
  }
  await run.succeed();
  for (const wait of waits) {
    expect(await wait).toMatchObject({ code: 0, stderr: expect.stringMatching(`^(${told}){2}$`) });
  }
});

soloScenario('a held JobSet is mended while no worker runs, and carries on with its history', {}, async (scene) => {
  const { site, jobset, namespace } = scene;
  const run = await scene.submit(jobSet({ a: withImage('v1'), b: withImage('v1') }, budget(0)));
  await run.untilReady();
  await setOptions(run, HOLD);
  await run.fail('a', { exitCode: 3 });
  expect(await run.untilCondition('Held')).toMatchObject({ reason: 'ReachedMaxRestarts' });
  expect(await run.untilEvent('ReachedMaxRestarts')).toMatchObject({ type: 'Warning' });
  await run.untilGone();
  await run.handle.wait({ for: ({ waitingFor = '' }) => waitingFor.startsWith('someone to mend') });
  expect((await jobset(['describe', 'js', '-n', namespace])).stdout).toMatch(
    /State: +Held \(Reached[^]*exit code 3[^]*was held, and not restarted/,
  );
  expect(await jobset(['wait', 'js', '-n', namespace, '--timeout', '0'])).toMatchObject({
    code: 101,
    stderr: expect.stringMatching(/timed out .* is Held \(ReachedMaxRestarts\), and waits for someone to mend/),
  });

  await site.withoutWorkers(() => run.apply(jobSet({ a: withImage('v2'), b: withImage('v1') }, budget(1, HOLD))));
  await run.handle.restart();
  await run.untilReady();
  expect(imagesOf(run).sort()).toEqual([
    [1, 'v1'],
    [1, 'v2'],
  ]);
  await run.fail('b');
  await run.untilAttempt(2);
  await run.succeed();
  const { attempts, time, uid } = await run.result();
  expect([uid, ...attempts.map(({ outcome }) => outcome)]).toEqual([run.uid, 'Held', 'Restarted', 'Completed']);
  expect(time!.seconds.held).toBeGreaterThan(0);
  expect(run.condition('EditRefused')).toBeUndefined();
});

scenario(
  'a hold that nobody answers fails with the reason that it put off, also after a Terminate',
  async ({ submit }) => {
    const run = await submit(jobSet({ w: {} }, { options: { ...HOLD, deadline: '2s' } }));
    await run.untilCondition('Held');
    await run.untilGone();
    await run.workflow.terminate();
    await setOptions(run, { 'hold-on-failure': '3s' });
    await run.result();
    expect([run.condition('Failed').reason, run.condition('Held').status]).toEqual(['DeadlineExceeded', 'False']);
    expect(run.timesCreated()).toBe(1);
  },
);

scenario('`apply --restart` brings new templates in behind the barrier, and spends nothing', async (scene) => {
  const manifest = (image: string) =>
    jobSet({ a: withImage(image), slow: { ...STUCK, ...withImage(image, STUCK.pod) } }, budget(0));
  const run = await scene.submit(manifest('v1'), 'client');
  await run.untilReady();
  const apply = (...flags: string[]) =>
    scene.jobset(['apply', '-f', '-', '-n', scene.namespace, ...flags], { input: scene.place(manifest('v2')) });
  expect(await apply()).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot change') });
  expect(await apply('--restart')).toMatchObject({ code: 0, stdout: 'jobset/js configured\n' });
  await run.until(() => run.pods('slow').some(isDeleting));
  await run.untilCondition('Blocked');
  expect(run.timesCreated()).toBe(2);
  await run.simulate('slow', { 'stop-after': '0s' });
  await run.untilReady();
  expect(imagesOf(run)).toEqual([
    [1, 'v2'],
    [1, 'v2'],
  ]);
  expect(await apply()).toMatchObject({ stdout: 'jobset/js unchanged\n' });
  expect(run.object.status).toMatchObject({ restarts: 1, restartsCountTowardsMax: 0 });
});

soloScenario(
  'a write that changes restarted-at is obeyed by a workflow that takes the JobSet up',
  {},
  async (scene) => {
    const manifest = (image: string, mark: string, more = {}) =>
      jobSet({ w: withImage(image, more) }, { ...budget(0), annotations: { [RESTARTED_AT_ANNOTATION]: mark } });
    const run = await scene.submit(manifest('v1', 'monday'));
    await run.untilReady();
    await scene.site.withoutWorkers(async () => {
      await run.workflow.terminate();
      await run.apply(manifest('v2', 'tuesday', { nodeSelector: { [POOL_LABEL]: 'b' } }));
    });
    await run.untilAttempt(1);
    await run.untilReady();
    expect(imagesOf(run)).toEqual([[1, 'v2']]);
  },
);

throughEachDoor('a restart lets through the templates and maxRestarts, and nothing else', async ({ submit }) => {
  const manifest = (mark: string, role: object, spec: object) =>
    jobSet({ w: role }, { ...spec, annotations: { [RESTARTED_AT_ANNOTATION]: mark } });
  const run = await submit(manifest('1', {}, budget(0)));
  await run.untilReady();
  await expect(run.apply(manifest('1', withImage('v2'), budget(0)))).rejects.toThrow(/image.* cannot change/);
  await expect(run.apply(manifest('1', {}, budget(5)))).rejects.toThrow(/maxRestarts.* cannot change/);
  await expect(run.apply(manifest('2', { replicas: 2 }, budget(0)))).rejects.toThrow(/replicas.* cannot change/);
  await run.apply(manifest('2', { backoffLimit: 1, ...withImage('v2') }, budget(5)));
  await run.untilAttempt(1);
  await run.untilReady();
  expect([imagesOf(run), (await run.status()).maxRestarts]).toEqual([[[1, 'v2']], 5]);
});

scenario('an edit that the worker refused comes in with a later restart', async ({ submit }) => {
  const run = await submit(jobSet({ w: withImage('v1') }));
  await run.untilReady();
  await run.editUnchecked('/spec/replicatedJobs/0/template/spec/template/spec/containers/0/image', 'v2');
  await run.untilCondition('EditRefused');
  await run.patch({ metadata: { annotations: { [RESTARTED_AT_ANNOTATION]: 'now' } } });
  await run.untilAttempt(1);
  await run.untilReady();
  expect([imagesOf(run), run.condition('EditRefused').status]).toEqual([[[1, 'v2']], 'False']);
});

soloScenario(
  'maxRestarts counts only the restarts within the window, across the death of a worker',
  {},
  async (scene) => {
    const run = await scene.submit(jobSet({ w: {} }, budget(1)));
    await run.fail('w');
    await run.untilAttempt(1);
    await setOptions(run, { 'restart-window': '5s' });
    await scene.site.withoutWorkers(() => sleep(5500));
    await run.fail('w');
    await run.untilAttempt(2);
    await setOptions(run, { 'restart-window': '1h' });
    await run.fail('w');
    expect(await run.result()).toMatchObject({ state: 'Failed', restartsCountTowardsMax: 2 });
    expect(run.condition('Failed').reason).toBe('ReachedMaxRestarts');
  },
);

const on = (...values: string[]) => ({ matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values }] });

soloScenario(
  "later pods keep off a bad node, within the user's own affinity, across the death of a worker",
  {},
  async (scene) => {
    const nodeAffinity = {
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [on('node-1'), on('node-2')] },
      preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference: on('node-1') }],
    };
    const run = await scene.submit(jobSet({ w: { pod: { affinity: { nodeAffinity } } } }, blocking));
    await setOptions(run, { 'avoid-node-after': '2' });
    scene.harms.push({ reason: 'BadNode', node: 'node-1' });
    await run.fail('w', HARDWARE_FAULT);
    await run.untilAttempt(1);
    await run.untilReady();
    expect(run.pods()[0].spec.nodeName).toBe('node-1');
    await scene.site.withoutWorkers(() => run.fail('w', HARDWARE_FAULT));
    await run.untilAttempt(2);
    await run.untilReady();
    expect(run.pods()[0].spec.nodeName).toBe('node-2');
    // An autoscaler must be able to serve the pod.
    expect(JSON.stringify(run.pods()[0].spec.affinity)).not.toContain('matchFields');
    await run.untilEvent('NodeAvoided');
    expect((await scene.jobset(['describe', 'js', '-n', scene.namespace])).stdout).toMatch(/Avoiding: +node-1\n/);
  },
);

scenario('avoiding gives way when it leaves the pods nowhere to run', async ({ submit, harms }) => {
  harms.push({ reason: 'BadNode', node: 'node-4' });
  const options = { 'avoid-node-after': '1', 'startup-timeout': '20s' };
  const run = await submit(
    jobSet({ w: { pod: { nodeSelector: { 'kubernetes.io/hostname': 'node-4' } } } }, budget(1, options)),
  );
  await run.fail('w', HARDWARE_FAULT);
  await run.untilAttempt(2);
  await run.succeed();
  const { attempts, restartsCountTowardsMax } = await run.result();
  expect([restartsCountTowardsMax, attempts[1]!.cause?.reason]).toEqual([1, 'NoRoom']);
});
