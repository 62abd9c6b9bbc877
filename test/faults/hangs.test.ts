/** `progress-timeout` and its companions. */
import { expect } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import { pods } from '../../model/api/resources.js';
import { FAULTS } from '../support/faults.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { prefixed, SANDBOX } from '../support/manifests.js';
import { attemptOf } from '../support/objects.js';
import { blocking, createdAt, setOptions } from '../support/recovery.js';

const { scenario } = sharedSite({ proxy: true });

const TIMEOUT_MS = 5000;
const watched = (options = {}) => ({ ...blocking, options: { 'progress-timeout': `${TIMEOUT_MS}ms`, ...options } });
const printing = (log: string) => ({ simulate: { log, 'log-every': '500ms' } });

soloScenario('a hang restarts the JobSet across the death of a worker, and its time is lost', {}, async (scene) => {
  scene.harms.push({ reason: 'NoProgress', attempt: 0 });
  const run = await scene.submit(jobSet({ w: { replicas: 2, ...printing('step 41') } }, blocking));
  await run.untilReady();
  // The object can be ahead of the workflow's history, and only time that is on record as running can be lost.
  await run.until(async () => (await run.status()).time?.period === 'running');
  await setOptions(run, watched().options);
  await scene.site.withoutWorkers(() => run.simulate('w', { 'log-every': 'never' }));
  await run.untilAttempt(1);
  await run.succeed();

  const { attempts, time, restartsCountTowardsMax } = await run.result();
  expect(restartsCountTowardsMax).toBe(1);
  expect(attempts[0]!.cause).toMatchObject({
    job: 'js-w-0',
    reason: 'NoProgress',
    message: expect.stringMatching(/^no progress for 5s in the log of js-w-0-0-\w+ and js-w-1-0-\w+$/),
    lastLines: expect.arrayContaining(['step 41']),
  });
  expect(attempts[0]!.cause).not.toHaveProperty('pod');
  expect(time!.seconds.lost).toBeGreaterThanOrEqual(TIMEOUT_MS / 1000);
});

scenario('progress in one pod counts for all, and adds nothing to the history', async ({ submit, site, namespace }) => {
  const roles = { quiet: { pods: 12 }, loud: printing('\r 7%|#  | 7/100\r 8%|#  | 8/100') };
  const run = await submit(jobSet(roles, watched({ 'progress-pattern': '^ *\\d+%' })));
  await run.untilReady();
  await run.untilQuiet(2000);
  const historyLength = await run.idleHistoryLength();
  const isRead = (call) => call.namespace === namespace && call.request === 'get pods/log';
  const { hits } = site.proxy.inject(isRead, ({ forward, answer }) => forward().then(answer), Infinity);
  await sleep(2 * TIMEOUT_MS);
  expect((await run.workflow.describe()).historyLength).toBe(historyLength);
  expect(hits.length).toBeGreaterThan(0);
  // The reader of steps looks at the end of each log, and then follows one. Nothing else may read far back.
  const far = hits
    .map(({ path }) => path)
    .filter((path) => !/sinceSeconds=\d\b|limitBytes=200|tailLines=200/.test(path));
  expect(far.filter((path) => !path.includes('follow=true'))).toEqual([]);
  expect(far.length).toBeLessThanOrEqual(1);
});

scenario('lines that do not match, or are of another role, are no progress, and a rule can tell', async (scene) => {
  scene.harms.push({ reason: 'NoProgress', attempt: 0 });
  const rules = [{ name: 'hung', action: 'FailJobSet', onJobFailureReasons: ['NoProgress'] }];
  const { options } = watched({ 'progress-pattern': 'step \\d+', 'progress-role': 'trainer', 'progress-grace': '5s' });
  const roles = { loader: printing('step 1'), trainer: printing('still waiting') };
  const run = await scene.submit(jobSet(roles, { options, failurePolicy: { maxRestarts: 1, rules } }));
  expect((await run.result()).lastFailure).toMatchObject({ job: 'js-trainer-0', reason: 'NoProgress', rule: 'hung' });
});

scenario('the grace is for the first progress alone', async (scene) => {
  const run = await scene.submit(jobSet({ w: {} }, watched({ 'progress-timeout': '2s', 'progress-grace': '1h' })));
  await run.untilReady();
  await run.untilQuiet(TIMEOUT_MS);
  expect(run.object.status.restarts).toBe(0);
  scene.harms.push({ reason: 'NoProgress', attempt: 0 });
  await run.simulate('w', { log: 'compiled' });
  await run.untilAttempt(1);
});

scenario('a log that cannot be read is no hang, and the JobSet says that it is not checked', async (scene) => {
  const lift = scene.site.proxy.refuse('get pods/log', scene.namespace, FAULTS.refused);
  const run = await scene.submit(jobSet({ w: printing('step') }, watched()));
  expect((await run.untilCondition('DetectionPaused')).message).toContain('cannot get pods/log');
  lift();
  await run.untilCondition('DetectionPaused', 'False');
  await run.succeed();
  expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 0 });
});

soloScenario('a hang is noticed in a pod that was unready when the watcher changed hands', {}, async (scene) => {
  const run = await scene.submit(jobSet({ w: { pods: 2, ...printing('step 1') } }, watched()));
  await run.untilReady();
  // Kubernetes' times have whole seconds.
  const [{ status }] = run.pods();
  await sleep(Date.parse(status.containerStatuses[0].state.running.startedAt) + 2000 - Date.now());
  await scene.site.withoutWorkers(async () => {
    await run.simulate('w', { 'ready-after': 'never' });
    await run.until(() => !run.job('w').status.ready);
  });
  await scene.site.watchingWorker();
  scene.harms.push({ reason: 'NoProgress', attempt: 0 });
  await run.simulate('w', { 'log-every': 'never' });
  await run.untilAttempt(1);
});

scenario('a pod that has never been ready is no hang, however long it is silent', async ({ submit }) => {
  const run = await submit(
    jobSet({ w: { simulate: { 'ready-after': 'never' } } }, watched({ 'progress-timeout': '1s' })),
  );
  await run.until(() => run.pods()[0]?.status.phase === 'Running');
  await run.untilQuiet(TIMEOUT_MS);
  expect(run.object.status.restarts).toBe(0);
});

scenario('a rank that is replaced while another has yet to start does not make its Job ready', async (scene) => {
  const run = await scene.submit(
    jobSet(
      { w: { pods: 2, backoffLimit: 5, simulate: { 'ready-after': 'never' } } },
      watched({ 'progress-timeout': '1s' }),
    ),
  );
  const steer = async (how: object) => {
    const isFirst = ({ metadata, status }) => metadata.name.startsWith('js-w-0-0-') && status.phase === 'Running';
    const { metadata } = await run.until(() => run.pods().find(isFirst));
    await scene.kube.patch(pods, metadata, 'merge', { metadata: { annotations: prefixed(SANDBOX, how) } });
  };
  await steer({ 'ready-after': '0s', 'run-for': '3s', 'exit-code': 1 });
  await run.until(() => run.job('w').status.failed);
  await steer({ 'ready-after': '0s' });
  await run.untilQuiet(TIMEOUT_MS);
  expect(run.object.status.restarts).toBe(0);
});

scenario('a hang is noticed after a restart that the status does not show', async (scene) => {
  const run = await scene.submit(jobSet({ w: printing('step 1') }, watched()));
  await run.untilReady();
  const lift = scene.site.proxy.refuse('patch jobsets/status', scene.namespace, FAULTS.refused);
  scene.stream.patienceMs = 150_000;
  await run.fail('w');
  await run.until(() => run.pods().some((pod) => attemptOf(pod) === 1 && pod.status.phase === 'Running'));
  await run.untilNamed('patch jobsets/status');
  scene.harms.push({ reason: 'NoProgress', attempt: 1 });
  await run.simulate('w', { 'log-every': 'never' });
  await createdAt(run, 2);
  expect(run.object.status.restarts).toBe(0);
  lift();
  await run.untilAttempt(2);
});

soloScenario('the longest durations work, and overflow no timer', {}, async ({ submit, site }) => {
  const names = ['progress-timeout', 'progress-grace', 'node-failure-timeout', 'startup-timeout', 'force-delete-after'];
  const more = ['deadline', 'restart-window', 'hold-on-failure', 'restart-backoff-max'];
  const longest = (duration: string) => Object.fromEntries([...names, ...more].map((name) => [name, duration]));
  for (const duration of ['2000h', '2562047h']) {
    const run = await submit(
      jobSet(
        { w: printing('step 1') },
        { name: `of-${duration}`, failurePolicy: { maxRestarts: 1 }, options: longest(duration) },
      ),
    );
    await run.untilReady();
    await run.untilQuiet(2000);
    await run.fail('w');
    await run.untilAttempt(1);
    await run.fail('w');
    await run.untilCondition('Held');
    expect((await run.status()).waitingFor).toMatch(/^someone to mend|old Job/);
  }
  expect(site.workers[0]!.log.join('\n')).not.toContain('TimeoutOverflowWarning');
});
