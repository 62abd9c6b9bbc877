/** What is kept of a failure, and of the rest of a JobSet's life. */
import { asText } from '../support/histories.js';
import { expect } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { pods } from '../../model/api/resources.js';
import { jobSet, SANDBOX, sharedSite } from '../support/harness.js';
import { prefixed } from '../support/manifests.js';
import { blocking, createdAt } from '../support/recovery.js';

const { scenario, closedScenario } = sharedSite();

const recorded = (name: string) =>
  readFileSync(new URL(`../fixtures/logs/${name}.log`, import.meta.url), 'utf8').replace(/^\S+ /gm, '');

scenario(
  'the exception under torchrun is shown, and the log outlives its pod',
  async ({ submit, jobset, namespace }) => {
    const run = await submit(jobSet({ w: { replicas: 2 } }, blocking));
    await run.untilReady();
    const { name } = run.pods('w-1')[0].metadata;
    const steps = Array.from({ length: 700 }, (_, i) => `step ${i}`);
    await run.fail('w-1', { log: `${steps.join('\n')}\n${recorded('torchrun-exception')}` });
    await run.untilAttempt(1);
    await run.untilReady();

    const cli = (...args: string[]) => jobset([...args, '-n', namespace]);
    const [described, log, other, missing] = await Promise.all([
      cli('describe', 'js'),
      cli('logs', 'js', '--attempt', '0'),
      cli('logs', 'js', '--attempt', '0', '--index', '0'),
      cli('logs', 'js', '--attempt', '2'),
    ]);
    expect(described.stdout).toMatch(
      /Last failure: +js-w-1-0-\w+: exit code 1[^]*\| .*ValueError: loss is NaN at step 3/,
    );
    const lines = log.stdout.trimEnd().split('\n');
    expect(lines).toHaveLength(500);
    expect(lines).toContain(`[${name}/main] step 699`);
    expect(other).toMatchObject({ code: 0, stdout: '' });
    expect(missing).toMatchObject({ code: 2, stderr: expect.stringContaining('the latest is 1') });
    expect(JSON.stringify([run.object, await run.events()])).not.toContain('loss is NaN');
  },
);

scenario('logs are kept of the latest ten attempts', async ({ submit }) => {
  const simulate = { 'run-for': '0s', 'fail-attempts': 11, log: 'no luck' };
  const run = await submit(jobSet({ w: { simulate } }, { failurePolicy: { maxRestarts: 11 } }));
  for (let attempt = 1; attempt <= 11; attempt++) await createdAt(run, attempt);
  await run.result();
  expect((await run.handle.logs({ attempt: 1 }).next()).value).toMatchObject({ attempt: 1, text: 'no luck' });
  await expect(run.handle.logs({ attempt: 0 }).next()).rejects.toThrow('there are logs of attempt 1, 2,');
});

scenario('with keep-logs off, nothing of a log reaches Temporal', async ({ submit, histories }) => {
  const run = await submit(jobSet({ w: {} }, { ...blocking, options: { 'keep-logs': 'off' } }));
  await run.fail('w', { exitCode: 4, log: 'panic: the token is hunter2' });
  await run.untilAttempt(1);
  await run.untilReady();
  expect((await run.status()).attempts[0]!.cause).toMatchObject({ exitCode: 4 });
  await expect(run.handle.logs({ attempt: 0 }).next()).rejects.toThrow('no log was kept of attempt 0');
  const payloads = asText(await histories());
  expect(payloads).toContain('exitCode');
  expect(payloads).not.toMatch(/hunter2|H4sIAAAA/);
});

scenario('a rank that failed because another did is not blamed', async ({ submit, kube, site }) => {
  const run = await submit(jobSet({ echo: {}, origin: { backoffLimit: 1 } }, blocking));
  await run.untilReady();
  const { metadata } = run.pods('origin')[0];
  const annotations = prefixed(SANDBOX, { 'run-for': '0s', 'exit-reason': 'OOMKilled' });
  await kube.patch(pods, metadata, 'merge', { metadata: { annotations } });
  await run.until(() => run.pods('origin').some(({ status }) => status.phase === 'Failed'));
  await run.fail('echo', { log: recorded('torchrun-lost-peer') });
  await run.untilAttempt(1);
  await run.untilReady();
  const { cause } = (await site.client.handle('js', run).history())[0]!;
  expect(cause).toMatchObject({ job: 'js-echo-0', pod: metadata.name, exitCode: 137, podReason: 'OOMKilled' });
});

scenario('the pods that had to be killed are on record, with their nodes', async ({ submit, jobset, namespace }) => {
  const frozen = { simulate: { 'stop-after': 'forever' }, pod: { terminationGracePeriodSeconds: 3 } };
  const run = await submit(jobSet({ healthy: {}, meek: {}, frozen }, blocking));
  await run.untilReady();
  const { metadata, spec } = run.pods('frozen')[0];
  await run.fail('healthy');
  const { attempts } = await run.handle.wait({ for: ({ attempts }) => attempts[0]?.killed !== undefined });
  expect(attempts[0]!.killed).toEqual([{ pod: metadata.name, node: spec.nodeName }]);
  const { stdout } = await jobset(['history', 'js', '-n', namespace]);
  expect(stdout).toContain(`had to be killed: ${metadata.name} on ${spec.nodeName}`);
});

scenario('a fatal failure names its pod and exit code wherever it surfaces', async ({ submit, jobset, namespace }) => {
  const run = await submit(jobSet({ w: {} }));
  await run.untilReady();
  const words = `${run.pods()[0].metadata.name}: exit code 42`;
  await run.fail('w', { exitCode: 42 });
  await expect(run.handle.result()).rejects.toThrow(words);
  await expect(run.workflow.result()).rejects.toMatchObject({ cause: { message: expect.stringContaining(words) } });
  const [waited, listed] = await Promise.all(
    [['wait', 'js'], ['get']].map((args) => jobset([...args, '-n', namespace])),
  );
  expect([waited!.stderr, listed!.stdout]).toEqual([expect.stringContaining(words), expect.stringContaining(words)]);
});

scenario('restarts by hand, suspensions and an earlier JobSet of the name are on record', async (scene) => {
  const cli = (...args: string[]) => scene.jobset([...args, '-n', scene.namespace]);
  const run = await scene.submit(jobSet({ w: {} }));
  await run.untilReady();
  expect(await cli('restart', 'js', '--reason', 'stuck at step 4100')).toMatchObject({ code: 0 });
  await run.handle.wait({ for: 'Ready' });
  await run.suspend();
  await run.handle.wait({ for: 'Suspended' });
  await run.resume();
  await run.succeed();

  const { attempts, time } = await run.result();
  const [{ from, until }] = attempts[1]!.suspensions as any;
  const suspended = (Date.parse(until) - Date.parse(from)) / 1000;
  expect(attempts).toMatchObject([{ restartReason: 'stuck at step 4100' }, { secondsSuspended: suspended }]);
  expect(time!.seconds).toMatchObject({ queued: 0, lost: 0, suspended });
  const total = Object.values(time!.seconds).reduce((sum, each) => sum + each);
  expect(total).toBeGreaterThanOrEqual((Date.parse(time!.asOf) - Date.parse(attempts[0]!.startedAt)) / 1000 - 0.01);
  expect(time!.shareRunning).toBeCloseTo(time!.seconds.running / total);

  await run.delete();
  await run.untilDeleted();
  await (await scene.submit(jobSet({ w: {} }))).untilReady();
  const history = /Time: \d+% running[^]*An earlier JobSet[^]*restarted by hand: stuck at step 4100[^]*suspended at/;
  await scene.until('the history has both', async () => history.test((await cli('history', 'js')).stdout));
});

scenario('a signal with an unknown name gives a warning that lists the real ones', async ({ submit }) => {
  const run = await submit(jobSet({ w: {} }));
  await run.untilReady();
  await run.workflow.signal('pause');
  const message = 'there is no signal "pause": a JobSet takes suspend, resume and restart';
  expect(await run.untilEvent('SignalRefused')).toMatchObject({ type: 'Warning', message });
  expect(await run.status()).toMatchObject({ state: 'Running', refusedSignal: message });
});

scenario(
  "a client's requests are in no list of workflows that does not ask for them",
  async ({ submit, site, until }) => {
    await (await submit(jobSet({ w: {} }), 'client')).untilReady();
    const requests = `TaskQueue = "${site.taskQueue}" AND WorkflowType = "jobSetRequest"`;
    const count = async (query: string) => (await site.temporal.workflow.count(query)).count;
    await until('one is listed', () => count(`${requests} AND TemporalNamespaceDivision = "JobSetRequest"`));
    expect(await count(requests)).toBe(0);
  },
);

closedScenario('a deleted JobSet leaves a closed record, in every format', async ({ submit, jobset, namespace }) => {
  const run = await submit(jobSet({ w: {} }, blocking));
  await run.fail('w', { log: 'panic: first' });
  await run.untilAttempt(1);
  await run.untilReady();
  await run.delete();
  const { attempts } = await run.result();
  expect(attempts).toMatchObject([{ outcome: 'Restarted' }, { outcome: 'Deleted', endedAt: expect.any(String) }]);
  const print = async (...args) => (await jobset([...args, 'js', '-n', namespace])).stdout;
  expect(await print('history')).toMatch(/^1 .* Deleted/m);
  expect(JSON.parse(await print('history', '-o', 'json'))).toEqual(attempts);
  expect(await print('logs', '--attempt', '0')).toContain('panic: first');
});
