/** Who is blamed when the first pod to exit is not the cause. Lost nodes are in exclusive/lost-nodes.test.ts. */
import { expect } from '@jest/globals';
import { pods } from '../../model/api/resources.js';
import {
  evict,
  failForPeer,
  failsOnDisruption,
  free,
  rank,
  steer,
  TIMED_OUT,
  traceback,
  untilVerdict,
} from '../support/gang.js';
import { jobSet, sharedSite } from '../support/harness.js';
import { isDeleting, stateOf } from '../support/objects.js';
import { blocking } from '../support/recovery.js';

const { scenario } = sharedSite();

const slow = { simulate: { 'stop-after': 'forever' }, pod: { terminationGracePeriodSeconds: 4 } };
const printing = { log: 'step 1', 'log-every': '500ms' };
const named = ({ metadata, spec }) => ({ pod: metadata.name, node: spec.nodeName });

for (const maxRestarts of [0, 2]) {
  scenario(
    `a drain is the cause though a peer exits first, and spends none of ${maxRestarts} restarts`,
    async ({ submit }) => {
      const run = await submit(
        jobSet(
          { w: { pods: 3, ...slow, ...failsOnDisruption } },
          { failurePolicy: { maxRestarts, rules: [free('PodFailurePolicy')] } },
        ),
      );
      await run.untilReady();
      const [drained, peer] = [rank(run, 1), rank(run, 2)];
      await evict(run, drained);
      await failForPeer(run, peer);
      await run.untilAttempt(1);
      expect(await untilVerdict(run)).toMatchObject({
        ...named(drained),
        kind: 'disruption',
        reason: 'Disrupted',
        rule: 'free',
        rank: 1,
        podReason: 'EvictionByEvictionAPI',
      });
      await run.succeed();
      expect(await run.result()).toMatchObject({ state: 'Completed', restartsCountTowardsMax: 0, restartsUsed: 0 });
    },
  );
}

for (const how of ['evicted', 'deleted']) {
  scenario(`a pod that was ${how} is named although it is gone`, async ({ submit, kube }) => {
    const run = await submit(
      jobSet({ w: { pods: 3 } }, { failurePolicy: { maxRestarts: 0, rules: [free('Disrupted')] } }),
    );
    await run.untilReady();
    const gone = rank(run, 1);
    await (how === 'evicted' ? evict(run, gone) : kube.delete(pods, gone.metadata));
    await run.untilAttempt(1);
    expect(await untilVerdict(run)).toMatchObject({ ...named(gone), reason: 'Disrupted', rank: 1 });
  });
}

scenario(
  'where a rank only lost its peer and nothing else is known, nobody is blamed',
  async ({ submit, jobset, namespace }) => {
    const run = await submit(jobSet({ w: { pods: 3 } }, { ...blocking, options: { 'avoid-node-after': '1' } }));
    await run.untilReady();
    await failForPeer(run, rank(run, 0));
    const cause = await untilVerdict(run);
    expect(cause).toMatchObject({
      kind: 'unknown',
      peerFailed: true,
      error: expect.stringContaining('closed by peer'),
    });
    expect([cause.pod, cause.node, (await run.status()).avoidedNodes]).toEqual([undefined, undefined, undefined]);
    expect((await jobset(['history', 'js', '-n', namespace])).stdout).toContain(
      'unknown: nothing points to any one pod',
    );
  },
);

scenario('a fault of the program puts no node on record', async ({ submit }) => {
  const simulate = { 'run-for': '0s', 'exit-code': 1, log: traceback("ModuleNotFoundError: No module named 'tourch'") };
  const run = await submit(
    jobSet({ w: { pods: 2, simulate } }, { failurePolicy: { maxRestarts: 3 }, options: { 'avoid-node-after': '1' } }),
  );
  const { attempts } = await run.result();
  expect(attempts.map(({ cause }) => cause!.kind)).toEqual(Array(4).fill('program'));
  expect(stateOf(run.object).badNodes ?? []).toEqual([]);
});

scenario('the rank that stayed silent while its peers timed out is named', async ({ submit }) => {
  const run = await submit(jobSet({ w: { pods: 3, ...slow } }, blocking));
  await run.untilReady();
  const silent = rank(run, 1);
  await steer(run, rank(run, 2), { log: TIMED_OUT });
  await failForPeer(run, rank(run, 0), TIMED_OUT);
  expect(await untilVerdict(run)).toMatchObject({ ...named(silent), kind: 'hang', likely: true });
});

async function hanging({ submit, harms }, role = {}) {
  const run = await submit(
    jobSet(
      { w: { pods: 2, simulate: printing, ...role } },
      { ...blocking, options: { 'progress-timeout': '3s', 'progress-pattern': '^step' } },
    ),
  );
  await run.untilReady();
  await run.until((js) => stateOf(js).progressed);
  harms.push({ reason: 'NoProgress', attempt: 0 });
  return run;
}

scenario('a hang is put down to the rank whose log ends in an error', async (scene) => {
  const run = await hanging(scene);
  const crashed = rank(run, 1);
  await steer(run, crashed, { log: traceback("KeyError: 'labels'"), 'log-every': 'never' });
  await run.simulate('w', { 'log-every': 'never' });
  expect(await untilVerdict(run)).toMatchObject({
    ...named(crashed),
    reason: 'NoProgress',
    error: "KeyError: 'labels'",
  });
});

scenario('a hang is put down to the rank that cannot start', async (scene) => {
  const run = await hanging(scene, { backoffLimit: 6 });
  await scene.simulate({ 'waiting-reason': 'ImagePullBackOff' });
  await evict(run, rank(run, 1));
  await run.until(() => run.pods().some(({ status }) => status.phase === 'Pending'));
  await steer(run, rank(run, 0), { 'log-every': 'never' });
  const cause = await untilVerdict(run);
  expect(cause).toMatchObject({ kind: 'hang', rank: 1, evidence: [expect.stringContaining('has not started')] });
});

scenario('a hang is put down to the one rank that does not stop', async (scene) => {
  const run = await hanging(scene, { pods: 3, pod: { terminationGracePeriodSeconds: 2 } });
  const stopped = rank(run, 2);
  await steer(run, stopped, { 'stop-after': 'forever' });
  await run.simulate('w', { 'log-every': 'never' });
  expect(await untilVerdict(run, ({ pod }) => pod)).toMatchObject({ ...named(stopped), kind: 'hang', likely: true });
});

scenario('under OnFailure, the crash is on record although its pod is gone', async ({ submit }) => {
  const simulate = { 'run-for': '1s', 'exit-code': 3, log: traceback('ValueError: bad shard') };
  const run = await submit(jobSet({ w: { backoffLimit: 1, pod: { restartPolicy: 'OnFailure' }, simulate } }));
  const { attempts } = await run.result();
  expect(attempts[0]!.cause).toMatchObject({ kind: 'program', exitCode: 3, error: 'ValueError: bad shard' });
  expect(run.changes('Pod').some(({ object }) => isDeleting(object))).toBe(true);
});
