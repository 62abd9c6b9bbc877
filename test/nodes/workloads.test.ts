/** JobSets of real containers, run by the workers of deploy/. */
import { expect } from '@jest/globals';
import { pods } from '../../model/api/resources.js';
import { testPodScenarios } from '../support/pod-scenarios.js';
import { awaitFile, jobSet, realSite, running, shell } from './harness.js';
import { submitWithAgent } from './in-place.js';

const { scenario } = realSite();
const failurePolicy = { maxRestarts: 1, restartStrategy: 'BlockingRestart' };

scenario('ranks find each other by hostname; when one fails, no old process overlaps a new one', async (scene) => {
  const { submit, shared, until } = scene;
  const rank = shell(`
    rank=$(hostname | cut -d- -f3)
    beat() { echo "$ATTEMPT $rank" >> /shared/beats; sleep 0.2; }
    echo "$ATTEMPT begins" >> /shared/beats
    # Rank 0 is slow to stop, and writes until its last moment.
    [ $rank = 0 ] && trap 'for i in $(seq 25); do beat; done; exit 143' TERM
    mkdir /tmp/www; echo "$ATTEMPT $rank" > /tmp/www/who; httpd -p 8000 -h /tmp/www
    for peer in 0 1 2; do
      until timeout 2 wget -qO- http://js-ranks-$peer-0.js:8000/who >> /shared/met; do sleep 0.5; done
    done
    until [ -e /shared/end-$ATTEMPT ] && [ $ATTEMPT = 1 -o $rank = 2 ]; do beat; done
    [ $ATTEMPT = 1 ] || { echo the loss is NaN; exit 7; }`);
  const spread = { topologyKey: 'kubernetes.io/hostname', maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' };
  const topologySpreadConstraints = [{ ...spread, labelSelector: { matchLabels: { role: 'rank' } } }];
  const pod = { labels: { role: 'rank' }, topologySpreadConstraints };
  const run = await submit(jobSet({ ranks: running(rank, { replicas: 3, pod }) }, { failurePolicy }));
  const allBeat = (attempt) => [0, 1, 2].every((index) => shared.lines('beats').includes(`${attempt} ${index}`));

  await until('the ranks have met', () => allBeat(0));
  expect(new Set(run.pods().map(({ spec }) => spec.nodeName)).size).toBe(2);
  shared.write('end-0');
  await until('the new ranks have met', () => allBeat(1), 120_000);
  shared.write('end-1');

  const report = await run.result();
  expect(report).toMatchObject({ terminalState: 'Completed', restarts: 1 });
  expect(report.attempts[0]!.cause).toMatchObject({
    exitCode: 7,
    lastLines: expect.arrayContaining(['the loss is NaN']),
  });
  const everyPair = ['0 0', '0 1', '0 2', '1 0', '1 1', '1 2'].flatMap((peer) => [peer, peer, peer]);
  expect(shared.lines('met').sort()).toEqual(everyPair);
  const attempts = shared.lines('beats').map((line) => line[0]);
  expect(attempts).toEqual(attempts.toSorted());
});

scenario('a suspension stops the processes, and a resume goes on from what they left on a claim', async (scene) => {
  const { submit, shared, until } = scene;
  const container = shell(`
    trap 'echo stopped >> /claim/story; exit 143' TERM
    echo started >> /claim/story; cp /claim/story /shared/story; ${awaitFile('end')}`);
  container.volumeMounts.push({ name: 'claim', mountPath: '/claim' } as any);
  const claim = { accessModes: ['ReadWriteMany'], resources: { requests: { storage: '1Mi' } } };
  const volumeClaimPolicies = [{ templates: [{ metadata: { name: 'claim' }, spec: claim }] }];
  const run = await submit(jobSet({ w: running(container) }, { volumeClaimPolicies }), 'client');
  await until('it has started', () => shared.lines('story').length > 0);
  await run.suspend();
  await run.untilSuspended();
  shared.write('end');
  await run.resume();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
  expect(shared.lines('story')).toEqual(['started', 'stopped', 'started']);
});

scenario('a container that the kernel kills for its memory is named as the cause', async ({ submit }) => {
  const hungry = shell('sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M', {
    resources: { limits: { memory: '32Mi' } },
  });
  const report = await (await submit(jobSet({ w: running(hungry) }))).result();
  expect(report.terminalState).toBe('Failed');
  expect(report.attempts[0]!.cause).toMatchObject({ container: 'main', exitCode: 137, podReason: 'OOMKilled' });
});

scenario('an eviction restarts the JobSet, and a rule can keep it from counting', async ({ submit, kube, shared }) => {
  const podFailurePolicy = { rules: [{ action: 'FailJob', onPodConditions: [{ type: 'DisruptionTarget' }] }] };
  const rules = [
    { name: 'free', action: 'RestartJobSetAndIgnoreMaxRestarts', onJobFailureReasons: ['PodFailurePolicy'] },
  ];
  const w = running(shell(awaitFile('end')), { podFailurePolicy });
  const run = await submit(jobSet({ w }, { failurePolicy: { maxRestarts: 0, rules } }));
  await run.untilReady();
  const { name, namespace } = run.pods()[0].metadata;
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
  await kube.create(pods, { namespace, name, subresource: 'eviction' }, eviction);
  await run.untilAttempt(1);
  shared.write('end');
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
  expect(run.object.status.restartsCountTowardsMax ?? 0).toBe(0);
});

scenario(
  'a sidecar serves the main container, and its end by SIGTERM fails nothing',
  async ({ submit, jobset, namespace }) => {
    const sidecar = shell('echo from the sidecar > /tmp/index.html; httpd -p 8000 -h /tmp; sleep 1000 & wait', {
      name: 'side',
      restartPolicy: 'Always',
      startupProbe: { tcpSocket: { port: 8000 }, periodSeconds: 1, failureThreshold: 60 },
    });
    const w = running(shell('wget -qO- http://127.0.0.1:8000'), { pod: { initContainers: [sidecar] } });
    const run = await submit(jobSet({ w }));
    expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
    expect(run.pods()[0].status.initContainerStatuses[0].state.terminated.exitCode).toBe(143);
    expect((await jobset(['logs', 'js', '-n', namespace])).stdout).toContain('from the sidecar');
  },
);

scenario('an image that cannot be pulled fails the JobSet at its start-up timeout', async ({ submit }) => {
  const w = running(shell('true', { image: 'missing.invalid/train:1' }));
  const run = await submit(jobSet({ w }, { options: { 'startup-timeout': '25s' } }));
  expect(await run.result()).toMatchObject({ terminalState: 'Failed' });
  expect(JSON.stringify((await run.result()).attempts[0]!.cause)).toMatch(/ImagePullBackOff/);
});

// test/exclusive/node.test.ts holds the stand-in to the same statuses. They are here to share the wait.
testPodScenarios('pod-statuses');

scenario('ranks restart in place after a crash and after a hang, and a fatal exit code ends them', async (scene) => {
  const { shared, until } = scene;
  scene.harms.push({ reason: 'NoProgress', attempt: 0 });
  const rank = shell(`
    me="$JOBSET_IN_PLACE_ATTEMPT $JOB_COMPLETION_INDEX"
    # An orphan that keeps nothing of its origin, and one that ends and has to be reaped.
    env -i setsid sh -c "(while sleep 0.1; do echo $me >> /shared/beats; done) &"
    (sleep 0.1 &)
    until [ -e "/shared/order $me" ]; do [ -e /shared/hang-\${me% *} ] || echo step; sleep 0.1; done
    echo "$(grep -l '^State:.Z' /proc/*/status | wc -l) zombies, as $(id -u), with $NODE_OPTIONS" > /shared/found
    echo the loss is NaN; exit $(cat "/shared/order $me")`);
  rank.env.push({ name: 'NODE_OPTIONS', value: '--require=absent' } as any);
  const podFailurePolicy = { rules: [{ action: 'FailJob', onExitCodes: { operator: 'In', values: [42] } }] };
  const ranks = running(rank, { pods: 3, podFailurePolicy, pod: { securityContext: { runAsUser: 4321 } } });
  const rules = [{ action: 'FailJobSet', onJobFailureReasons: ['PodFailurePolicy'] }];
  const options = { 'progress-timeout': '8s', 'progress-pattern': 'step' };
  const run = await submitWithAgent(scene, jobSet({ ranks }, { options, failurePolicy: { maxRestarts: 5, rules } }));
  const untilAllRun = (attempt) =>
    until(
      `all run attempt ${attempt}`,
      () => [0, 1, 2].every((i) => shared.lines('beats').includes(`${attempt} ${i}`)),
      120_000,
    );

  await untilAllRun(0);
  shared.write('order 0 1', '7');
  await untilAllRun(1);
  shared.write('hang-1');
  await untilAllRun(2);
  await until('it has run for a while', () => shared.lines('beats').filter((line) => line === '2 0').length > 10);
  shared.write('order 2 0', '42');

  const report = await run.result();
  expect(report).toMatchObject({ state: 'Failed', restarts: 0, inPlaceRestarts: 2, restartsUsed: 2 });
  expect(report.attempts.map(({ cause }) => cause)).toMatchObject([
    { rank: 1, exitCode: 7, lastLines: expect.arrayContaining(['the loss is NaN']) },
    { reason: 'NoProgress' },
    { rank: 0, exitCode: 42 },
  ]);
  expect(run.changes('Pod').filter(({ type }) => type === 'ADDED')).toHaveLength(3);
  expect(shared.lines('found')).toEqual(['0 zombies, as 4321, with --require=absent']);
  const attempts = shared.lines('beats').map((line) => line[0]);
  expect(attempts).toEqual(attempts.toSorted());
});
