/** Runs that look ill and are not, and one that looks well and is not. */
import { expect } from '@jest/globals';
import { COMPLETION_INDEX } from '../../model/api/names.js';
import { pods } from '../../model/api/resources.js';
import { evict, failsOnDisruption, steer } from '../support/gang.js';
import { jobSet, sharedSite } from '../support/harness.js';
import { isDeleting, stateOf } from '../support/objects.js';
import { blocking, setOptions } from '../support/recovery.js';
import { Run } from '../support/run.js';

const { scenario } = sharedSite({ proxy: true });

const TIMEOUT_MS = 3000;
const watched = (options = {}, more = {}) => ({
  ...blocking,
  ...more,
  options: { 'progress-timeout': `${TIMEOUT_MS}ms`, ...options },
});
const printing = (log: string) => ({ log, 'log-every': '500ms' });

async function expectLeftAlone(run: Run) {
  await run.untilReady();
  await run.untilQuiet(3 * TIMEOUT_MS);
  expect(run.object.status).toMatchObject({ restarts: 0 });
  expect(run.object.status.terminalState).toBeUndefined();
}

scenario('only the last of twelve ranks prints, and its hang is noticed all the same', async (scene) => {
  const run = await scene.submit(
    jobSet({ w: { pods: 12 } }, watched({ 'progress-grace': '6s', 'progress-pattern': 'iteration' })),
  );
  const last = await run.until(() => run.pods().find(({ metadata }) => metadata.name.startsWith('js-w-0-11-')));
  await steer(run, last, printing('iteration 7'));
  await expectLeftAlone(run);
  scene.harms.push({ reason: 'NoProgress', attempt: 0 });
  await steer(run, last, { 'log-every': 'never' });
  await run.untilAttempt(1);
  expect(stateOf(run.object).lastFailure.message).toBe('no progress for 3s in the logs of 12 pods');
});

scenario('a pattern meets the text that a terminal shows', async ({ submit }) => {
  const options = { 'progress-pattern': '^at step: \\d+ loss', 'progress-grace': '3s' };
  await expectLeftAlone(
    await submit(
      jobSet({ w: { simulate: printing('at \u001b[31mstep: 4 \u001b[32mloss\u001b[0m') } }, watched(options)),
    ),
  );
});

scenario(
  'silence is no hang until some attempt has shown progress, and then it is in the next one too',
  async (scene) => {
    const run = await scene.submit(jobSet({ w: {} }, watched()));
    expect(await run.untilCondition('DetectionPaused')).toMatchObject({ reason: 'NoProgressYet' });
    await expectLeftAlone(run);
    scene.harms.push(...[0, 1, 2, 3].map((attempt) => ({ reason: 'NoProgress', attempt })));
    await run.simulate('w', { log: 'step 1' });
    await run.untilAttempt(2);
    await setOptions(run, { 'progress-timeout': 'off' });
  },
);

scenario('the role that was making progress is the one that hangs', async (scene) => {
  const failurePolicy = { maxRestarts: 1, rules: [{ action: 'FailJobSet', targetReplicatedJobs: ['driver'] }] };
  const run = await scene.submit(
    jobSet({ driver: {}, w: { simulate: printing('step 1') } }, watched({}, { failurePolicy })),
  );
  await run.untilReady();
  scene.harms.push({ reason: 'NoProgress', attempt: 0 });
  await run.simulate('w', { 'log-every': 'never' });
  await run.untilAttempt(1);
  expect(stateOf(run.object).lastFailure).toMatchObject({ job: 'js-w-0' });
});

scenario('a container that restarts gets the grace to load', async ({ submit }) => {
  const role = { backoffLimit: 1000, pod: { restartPolicy: 'OnFailure' }, simulate: printing('step 1') };
  const run = await submit(jobSet({ w: role }, watched({ 'progress-grace': '1h', 'progress-timeout': '6s' })));
  await run.until((js) => stateOf(js).progressed);
  await run.simulate('w', { 'run-for': '0s', 'exit-code': 1 });
  await run.until(() => !run.job('w').status.ready);
  await run.simulate('w', { 'run-for': 'forever', 'log-every': 'never', log: '' });
  await run.until(() => run.pods()[0].status.containerStatuses[0].restartCount > 0);
  await expectLeftAlone(run);
});

scenario('a log that comes back empty is unknown, and no hang', async ({ submit, site, namespace }) => {
  const run = await submit(jobSet({ w: { simulate: printing('step 1') } }, watched()));
  await run.until((js) => stateOf(js).progressed);
  const isRead = (call) => call.namespace === namespace && call.request === 'get pods/log';
  site.proxy.inject(isRead, ({ answer }) => answer({ code: 200, headers: {}, body: '' }), Infinity);
  expect((await run.untilCondition('DetectionPaused')).message).toContain('it is empty, and had lines before');
  await expectLeftAlone(run);
});

scenario('a log that floods hides neither progress nor a hang', async (scene) => {
  const noise = `${'retrying '.repeat(1000)}\n`.repeat(25);
  const simulate = { log: `step 1\n${noise}`, 'log-every': '50ms' };
  const run = await scene.submit(jobSet({ w: { simulate } }, watched({ 'progress-pattern': '^step' })));
  await expectLeftAlone(run);
  scene.harms.push({ reason: 'NoProgress', attempt: 0 });
  await run.simulate('w', { log: noise });
  await run.untilAttempt(1);
  await run.simulate('w', { 'log-every': 'never' });
});

scenario('a missing claim template is named', async ({ submit }) => {
  const pod = { resourceClaims: [{ name: 'nic', resourceClaimTemplateName: 'fast-nics' }] };
  const run = await submit(jobSet({ w: { pod } }));
  await run.until(() => run.condition('PodsNotReady')?.message.includes('fast-nics'));
});

const saves = { simulate: { 'stop-after': 'forever' }, pod: { terminationGracePeriodSeconds: 600 } };

/** Tells the last pod to stop. It exits with 0, at once or when its Job has made another. */
async function drain(run: Run, { evicted = true, late = false } = {}) {
  await run.untilReady();
  const pod = run.pods().at(-1);
  const { name } = pod.metadata;
  if (evicted) await evict(run, pod);
  else await run.scene.kube.delete(pods, pod.metadata);
  const now = () => run.pods().find(({ metadata }) => metadata.name === name);
  await run.until(() => isDeleting(now()) && !(late && now().metadata.finalizers));
  await steer(run, pod, { 'stop-after': '0s', 'stop-exit-code': 0 });
  await run.until(() => !now());
  return pod;
}

for (const [count, reason] of [
  [1, 'PodFailurePolicy'],
  [2, 'Disrupted'],
] as const) {
  scenario(
    `one of ${count} ranks is drained and exits with 0: a rule for ${reason} restarts it`,
    async ({ submit }) => {
      const rules = [{ action: 'RestartJobSetAndIgnoreMaxRestarts', onJobFailureReasons: [reason] }];
      const run = await submit(
        jobSet({ w: { pods: count, ...saves, ...failsOnDisruption } }, { failurePolicy: { maxRestarts: 0, rules } }),
      );
      const { metadata, spec } = await drain(run);
      await run.untilAttempt(1);
      await run.simulate('w', { 'stop-after': '0s' });
      await run.succeed();
      const cause = {
        reason: 'Disrupted',
        pod: metadata.name,
        node: spec.nodeName,
        podReason: 'EvictionByEvictionAPI',
        rank: Number(metadata.labels[COMPLETION_INDEX]),
      };
      expect(await run.result()).toMatchObject({
        state: 'Completed',
        restartsCountTowardsMax: 0,
        attempts: [{ cause }, {}],
      });
    },
  );
}

scenario('a run whose pod is deleted and exits with 0 has not completed', async ({ submit }) => {
  const run = await submit(jobSet({ w: { ...saves, podReplacementPolicy: 'Failed' } }));
  await drain(run, { evicted: false });
  expect(await run.result()).toMatchObject({ state: 'Failed', lastFailure: { reason: 'Disrupted' } });
});

scenario('a drained pod that its Job has replaced changes nothing, however it exits', async ({ submit }) => {
  const run = await submit(jobSet({ w: { ...saves, backoffLimit: 3 } }));
  await drain(run, { late: true });
  await run.succeed();
  expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 0 });
});

scenario('a pod that exits with 0 for a suspension runs again after the resume', async ({ submit }) => {
  const run = await submit(jobSet({ w: { ...saves, ...failsOnDisruption } }));
  await run.untilReady();
  await run.suspend();
  await steer(run, await run.until(() => run.pods().find(isDeleting)), { 'stop-after': '0s', 'stop-exit-code': 0 });
  await run.untilSuspended();
  await run.resume();
  await run.until(() => run.pods().some(({ status }) => status.phase === 'Running'));
  await run.succeed();
  expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 0 });
});
