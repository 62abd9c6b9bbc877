/** What befalls the workers' pods and the nodes. */
import { expect } from '@jest/globals';
import { holds } from '../support/objects.js';
import { QUIET_MS } from '../support/site.js';
import { awaitFile, jobSet, realSite, running, shell } from './harness.js';
import { submitWithAgent } from './in-place.js';

const { disruption } = realSite();
const failurePolicy = { maxRestarts: 1, restartStrategy: 'BlockingRestart' };
const namesOf = (pods) => pods.map(({ metadata }) => metadata.name);
const crashesOnce = shell(`[ $ATTEMPT = 1 ] && exit; ${awaitFile('crash')}; exit 1`);

disruption('a restart goes on across a rolling update of the workers', async ({ submit, shared, until, workers }) => {
  const slowToStop = shell(`
    [ $ATTEMPT = 1 ] && exit
    trap 'echo told > /shared/stopping' TERM; ${awaitFile('stop')}; exit 143`);
  const slow = running(slowToStop, { pod: { terminationGracePeriodSeconds: 300 } });
  const run = await submit(jobSet({ crashing: running(crashesOnce), slow }, { failurePolicy }));
  await run.untilReady();
  shared.write('crash');
  await until('the restart waits for the slow pod', () => shared.lines('stopping').length > 0);

  const old = namesOf(await workers.pods());
  await workers.roll();
  await workers.untilRolledOut();
  await until(
    'the old workers are gone',
    async () => !namesOf(await workers.pods()).some((name) => old.includes(name)),
  );
  expect(run.timesCreated()).toBe(2);
  shared.write('stop');
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
  expect(run.timesCreated()).toBe(4);
});

disruption("a failure is answered when the leader's pod has just been deleted", async (scene) => {
  const { submit, shared, until, workers } = scene;
  const run = await submit(jobSet({ crashing: running(crashesOnce) }, { failurePolicy }));
  await run.untilReady();
  const { name } = (await until('a worker leads', workers.leader)).metadata;
  await workers.deletePod(name);
  shared.write('crash');
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
  await until('another worker leads', async () => ((await workers.leader())?.metadata.name ?? name) !== name);
});

disruption("a JobSet moves off a node that dies, though the leader's pod dies with it", async (scene) => {
  const { submit, shared, until, workers, setNode } = scene;
  const node = (await until('a worker leads', workers.leader)).spec.nodeName;
  const preference = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] };
  const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] } };
  const beating = shell('until [ -e /shared/end ]; do echo $ATTEMPT >> /shared/beats; sleep 0.2; done');
  const w = running(beating, { pod: { affinity, terminationGracePeriodSeconds: 1 } });
  const run = await submit(jobSet({ w }, { failurePolicy, options: { 'force-delete-after': '1s' } }));
  await until('it runs', () => shared.lines('beats').length > 0);
  expect(run.pods()[0].spec.nodeName).toBe(node);

  scene.harms.push({ reason: 'NodeLost', attempt: 0 });
  await setNode(node, 'down');
  await until('it runs again', () => shared.lines('beats').includes('1'), 150_000);
  shared.write('end');
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
  expect(run.pods().map(({ spec }) => spec.nodeName)).not.toContain(node);
  expect(shared.lines('beats')).toEqual(shared.lines('beats').sort());
});

disruption('a restart waits for a frozen node, whose pod runs on when it thaws', async (scene) => {
  const { submit, shared, until, workers, setNode } = scene;
  const lingering = shell(`
    echo "started $ATTEMPT" >> /shared/story; [ $ATTEMPT = 1 ] && exit
    trap 'echo "stopped 0" >> /shared/story; exit 143' TERM; sleep 1000 & wait`);
  const spared = (await until('a worker leads', workers.leader)).spec.nodeName;
  const frozen = spared === 'node-0' ? 'node-1' : 'node-0';
  const on = (node) => ({ pod: { nodeSelector: { 'kubernetes.io/hostname': node } } });
  const roles = { crashing: running(crashesOnce, on(spared)), lingering: running(lingering, on(frozen)) };
  const run = await submit(jobSet(roles, { failurePolicy }));
  await run.untilReady();

  await setNode(frozen, 'frozen');
  shared.write('crash');
  await run.untilGone('crashing');
  await run.untilQuiet(QUIET_MS);
  expect(run.timesCreated()).toBe(2);
  expect(shared.lines('story')).toEqual(['started 0']);
  await setNode(frozen, 'up');
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
  expect(shared.lines('story')).toEqual(['started 0', 'stopped 0', 'started 1']);
});

disruption('a restart in place becomes a blocking one when a node dies', async (scene) => {
  const { shared, until, setNode } = scene;
  const rank = shell(`
    echo "$ATTEMPT $JOBSET_IN_PLACE_ATTEMPT" >> /shared/starts
    [ $ATTEMPT = 1 ] || { ${awaitFile('crash')}; exit 1; }`);
  const apart = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { role: 'rank' } } };
  const affinity = {
    podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: apart }] },
  };
  const w = running(rank, { pods: 2, pod: { labels: { role: 'rank' }, affinity, terminationGracePeriodSeconds: 1 } });
  const options = { 'in-place-timeout': '5s', 'force-delete-after': '1s' };
  const run = await submitWithAgent(scene, jobSet({ w }, { options, failurePolicy: { maxRestarts: 1 } }));
  await until('both run', () => shared.lines('starts').length === 2);
  const nodes = run.pods().map(({ spec }) => spec.nodeName);
  expect(new Set(nodes).size).toBe(2);

  scene.harms.push({ reason: 'NodeLost', attempt: 0 });
  await setNode(nodes[0], 'down');
  await scene.kubectl(['cordon', nodes[0]]);
  try {
    await until('the pod on it is not ready', () => run.pods().some((pod) => !holds(pod, 'Ready')), 120_000);
    shared.write('crash');
    await until('both run again', () => shared.lines('starts').length === 4, 120_000);
  } finally {
    await scene.kubectl(['uncordon', nodes[0]]);
  }
  const report = await run.result();
  expect(report).toMatchObject({ state: 'Completed', restarts: 1, restartsUsed: 1 });
  expect(shared.lines('starts')).toEqual(['0 0', '0 0', '1 1', '1 1']);
});

disruption(
  'a kill that takes the agent too, as running out of memory does under cgroup v2, is the cause',
  async (scene) => {
    const { shared, until } = scene;
    const rank = shell(`
    echo "$JOBSET_IN_PLACE_ATTEMPT" >> /shared/starts; [ $JOBSET_IN_PLACE_ATTEMPT = 0 ] || exit 0
    ${awaitFile('kill')}; [ $JOB_COMPLETION_INDEX = 1 ] && kill -KILL -1; sleep 1000`);
    const run = await submitWithAgent(
      scene,
      jobSet({ w: running(rank, { pods: 2 }) }, { failurePolicy: { maxRestarts: 1 } }),
    );
    await until('both run', () => shared.lines('starts').length === 2);
    shared.write('kill');
    const { state, attempts } = await run.result();
    expect([state, attempts[0]]).toMatchObject([
      'Completed',
      { restartedInPlace: true, cause: { rank: 1, exitCode: 137 } },
    ]);
  },
);
