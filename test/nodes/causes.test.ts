/** The causes that only a real kubelet gives, and hangs in a real container runtime's log. */
import { expect } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import { asText } from '../support/histories.js';
import type { Run } from '../support/run.js';
import { awaitFile, jobSet, realSite, running, shell } from './harness.js';

const { scenario } = realSite();

const causeOf = async (run: Run) => (await run.result()).attempts[0]!.cause;
const sidecar = (script: string) => shell(script, { name: 'proxy', restartPolicy: 'Always' });

const untilWaiting = (run: Run, words: RegExp) =>
  run.until(() => words.test(run.condition('PodsNotReady')?.message ?? ''), `the status says ${words}`);

scenario('a sidecar that is stopped with its pod is not blamed, in any of 20 attempts', async ({ submit, stream }) => {
  stream.patienceMs = 200_000;
  const w = running(shell('echo giving up; sleep 2; exit 5'), {
    pod: { initContainers: [sidecar('while :; do sleep 0.05; done')] },
  });
  const failurePolicy = { maxRestarts: 4, restartStrategy: 'BlockingRestart' };
  const runs = await Promise.all([0, 1, 2, 3].map((i) => submit(jobSet({ w }, { name: `js${i}`, failurePolicy }))));
  const attempts = (await Promise.all(runs.map((run) => run.result()))).flatMap(({ attempts }) => attempts);
  expect(attempts.map(({ cause }) => `${cause?.container} ${cause?.exitCode}`)).toEqual(Array(20).fill('main 5'));
});

scenario('a sidecar that crashed once and recovered is not blamed for a later failure', async ({ submit, shared }) => {
  const flaky = sidecar(
    '[ -e /shared/crashed ] || { touch /shared/crashed; echo old trouble; exit 1; }; sleep 1000 & wait',
  );
  const main = shell(`${awaitFile('fail')}; echo new trouble; exit 6`);
  const run = await submit(jobSet({ w: running(main, { pod: { initContainers: [flaky] } }) }));
  await run.untilReady();
  expect(run.pods()[0].status.initContainerStatuses[0].restartCount).toBe(1);
  shared.write('fail');
  expect(await causeOf(run)).toMatchObject({ container: 'main', exitCode: 6, lastLines: ['new trouble'] });
});

scenario(
  "an eviction for an emptyDir's limit has the kubelet's message, and no false log line",
  async ({ submit, stream }) => {
    stream.patienceMs = 200_000;
    const filling = shell('head -c 3000000 /dev/zero > /scratch/fill; sleep 1000 & wait');
    filling.volumeMounts.push({ name: 'scratch', mountPath: '/scratch' } as any);
    const run = await submit(
      jobSet({ w: running(filling, { pod: { volumes: [{ name: 'scratch', emptyDir: { sizeLimit: '1Mi' } }] } }) }),
    );
    const cause = await causeOf(run);
    expect(cause).toMatchObject({
      podReason: 'Evicted',
      podMessage: expect.stringContaining('"scratch" exceeds the limit'),
    });
    expect(JSON.stringify(cause)).not.toContain('unable to retrieve');
  },
);

scenario(
  'a missing binary, a liveness kill and a termination message each have their own words',
  async ({ submit }) => {
    const livenessProbe = {
      exec: { command: ['sh', '-c', 'echo no heartbeat; false'] },
      periodSeconds: 1,
      timeoutSeconds: 10,
      failureThreshold: 1,
    };
    const containers = {
      missing: shell('', { command: ['/opt/train'] }),
      probed: shell('sleep 1000 & wait', { livenessProbe }),
      telling: shell('echo shard 7 is corrupt > /dev/termination-log; exit 2'),
    };
    const runs = await Promise.all(
      Object.entries(containers).map(([name, each]) => submit(jobSet({ w: running(each) }, { name }))),
    );
    expect(await Promise.all(runs.map(causeOf))).toMatchObject([
      { container: 'main', podReason: 'StartError', podMessage: expect.stringContaining('/opt/train') },
      { container: 'main', podMessage: expect.stringMatching(/^killed: Liveness probe failed: no heartbeat/) },
      { container: 'main', terminationMessage: 'shard 7 is corrupt' },
    ]);
  },
);

scenario(
  'a slow init container is named, and the report has what the pod left as its result',
  async ({ submit, shared }) => {
    const initContainers = [shell(awaitFile('fetched'), { name: 'fetch' })];
    const run = await submit(
      jobSet({ w: running(shell('echo -n loss=0.25 > /dev/termination-log'), { pod: { initContainers } }) }),
    );
    await untilWaiting(run, /PodInitializing: init container fetch is still running/);
    shared.write('fetched');
    expect((await run.result()).roles[0]!.terminationMessages).toMatchObject([
      { container: 'main', message: 'loss=0.25' },
    ]);
  },
);

scenario(
  'with keep-logs off, no termination message of a pod that succeeded is stored',
  async ({ submit, histories }) => {
    const role = running(shell('echo -n hunter$((1 + 1)) > /dev/termination-log'));
    const run = await submit(jobSet({ w: role }, { options: { 'keep-logs': 'off' } }));
    expect(await run.result()).toMatchObject({ state: 'Completed' });
    expect(run.pods()[0].status.containerStatuses[0].state.terminated.message).toBe('hunter2');
    expect(asText(await histories())).not.toContain('hunter2');
  },
);

scenario(
  'a crash beside a container that runs on is named with its error, and a success beside a proxy is one',
  async ({ submit, jobset, namespace }) => {
    const beside = (script: string, name = 'proxy') => {
      const role = running(shell(script));
      role.pod.containers.push(shell('sleep 1000 & wait', { name }));
      return { w: role };
    };
    const crashed = await submit(jobSet(beside('sleep 2; echo "ValueError: bad shard"; exit 1')));
    const options = { 'progress-timeout': '6s' };
    const done = await submit(jobSet(beside('echo step 1; sleep 4'), { name: 'done', options }));
    const busy = await submit(jobSet(beside('echo step 1; sleep 4', 'upload'), { name: 'busy', options }));
    await untilWaiting(crashed, /container main has exited with code 1, and proxy keeps the pod running/);
    await crashed.until(async () =>
      (await jobset(['describe', 'js', '-n', namespace])).stdout.includes('| ValueError: bad shard'),
    );
    expect(await done.result()).toMatchObject({ state: 'Completed', restarts: 0 });
    await untilWaiting(busy, /container main has exited with code 0/);
    await busy.untilQuiet(12_000);
    expect(busy.object.status.terminalState).toBeUndefined();
  },
);

scenario('a missing image and a missing Secret are named', async ({ submit }) => {
  const roles = {
    image: running(shell('true', { image: 'missing.invalid/train:1' })),
    variable: running(shell('true', { envFrom: [{ secretRef: { name: 'token' } }] })),
    volume: running(shell('true', { volumeMounts: [{ name: 'key', mountPath: '/key' }] }), {
      pod: { volumes: [{ name: 'key', secret: { secretName: 'key' } }] },
    }),
  };
  const run = await submit(jobSet(roles));
  await untilWaiting(run, /ImagePullBackOff: container main: cannot pull missing.invalid\/train:1/);
  await untilWaiting(run, /CreateContainerConfigError: container main: secret "token" not found/);
  await untilWaiting(run, /FailedMount: .*secret "key" not found/);
});

scenario('a bar that never ends its line is progress; when it freezes, its pod is named as killed', async (scene) => {
  const { submit, shared, harms } = scene;
  // containerd holds back an unfinished line until it has 16 KiB of it.
  const bar = shell(`
    [ $ATTEMPT = 1 ] && exit
    trap '' TERM
    until [ -e /shared/freeze ]; do printf '\\r50%% done %8000s'; sleep 0.5; done; sleep 1000`);
  const options = { 'progress-timeout': '10s', 'progress-pattern': '^\\d+% done' };
  const failurePolicy = { maxRestarts: 1, restartStrategy: 'BlockingRestart' };
  const run = await submit(
    jobSet({ w: running(bar, { pod: { terminationGracePeriodSeconds: 2 } }) }, { options, failurePolicy }),
  );
  await run.untilReady();
  const { metadata, spec } = run.pods()[0];
  // Longer than the timeout. The JobSet is not quiet meanwhile, since its progress is stored on it.
  await sleep(15_000);
  expect(run.object.status.restarts).toBe(0);
  harms.push({ reason: 'NoProgress', attempt: 0 });
  shared.write('freeze');
  expect((await run.result()).attempts[0]).toMatchObject({
    cause: { reason: 'NoProgress' },
    killed: [{ pod: metadata.name, node: spec.nodeName }],
  });
});
