/** One annotation on an ordinary manifest. What takes a minute to show is in test/faults/sickness.test.ts. */
import { expect } from '@jest/globals';
import { sharedSite } from '../support/harness.js';
import { isDeleting } from '../support/objects.js';
import { evict } from '../support/gang.js';
import { ORDINARY, stepping, unattended, untilStep } from '../support/unattended.js';

const { scenario, closedScenario, throughEachDoor } = sharedSite();

throughEachDoor('a failure policy that names no budget gets one', async ({ submit }) => {
  const run = await submit(unattended({ w: ORDINARY }, { failurePolicy: { restartStrategy: 'BlockingRecreate' } }));
  await run.fail('w');
  await run.untilAttempt(1);
  await run.succeed();
  expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 1, maxRestarts: 10 });
});

scenario('the first failure of any rank restarts the gang, and the end of the budget is a hold', async ({ submit }) => {
  const run = await submit(unattended({ w: { ...ORDINARY, replicas: 2 } }, { failurePolicy: { maxRestarts: 1 } }));
  await run.fail('w-1');
  await run.untilAttempt(1);
  await run.fail('w-0');
  expect(await run.untilCondition('Held')).toMatchObject({ reason: 'ReachedMaxRestarts' });
});

scenario('an eviction stops every rank while that pod still saves, and costs no budget', async ({ submit }) => {
  const saving = { ...ORDINARY, replicas: 3, podReplacementPolicy: 'Failed', simulate: { 'stop-after': 'forever' } };
  const run = await submit(unattended({ w: saving }, { failurePolicy: { maxRestarts: 0 } }));
  await run.untilReady();
  const [pod] = run.pods('w-1');
  await evict(run, pod);
  await run.until(() => run.pods().length === 3 && run.pods().every(isDeleting), 'all are told to stop');
  await run.simulate('w', { 'stop-after': '0s' });
  await run.succeed();

  const { attempts, restartsCountTowardsMax } = await run.result();
  expect(restartsCountTowardsMax).toBe(0);
  expect(attempts[0]!.cause).toMatchObject({
    reason: 'Disrupted',
    kind: 'disruption',
    pod: pod.metadata.name,
    rule: 'unattended',
  });
});

closedScenario('the steps of the last rank show in get, describe and history, and in the result', async (scene) => {
  const run = await scene.submit(unattended({ w: { ...ORDINARY, replicas: 3 } }));
  await run.untilReady();
  await run.simulate('w-2', stepping().simulate);
  await untilStep(run, 20);
  const output = async (command: string) => (await scene.jobset([command, 'js', '-n', scene.namespace])).stdout;
  expect(await output('get')).toMatch(/STEP +RATE +LOSS +REASON\njs +Running .* \d+ +[\d.]+\/s +0\.5/);
  const described = await output('describe');
  expect(described).toMatch(/Progress: +step \d+, [\d.]+\/s, loss 0\.5.*\nGoodput: +[\d.]+% \(kept steps/);
  expect(described).toContain('progress-timeout=30m');
  expect(described).toContain('0 of 10 allowed');
  await run.succeed();

  const { progress, time } = await run.result();
  expect(progress!.bestStep).toBeGreaterThanOrEqual(20);
  expect(time!.goodput).toBeGreaterThan(0);
  expect(await output('history')).toContain('Goodput: ');
  const { stdout } = await scene.jobset(['describe', 'js', '-n', scene.namespace, '-o', 'json']);
  expect(JSON.parse(stdout).progress.loss).toBe(0.5);
});

scenario(
  'three attempts with no new step hold the run, and a restart by hand begins the count again',
  async ({ submit }) => {
    const log = [1, 2, 3].map((step) => `it ${step} err 0.5`).join('\n');
    const options = { 'progress-pattern': 'it (?P<step>\\d+) err (?P<loss>\\S+)' };
    const run = await submit(
      unattended({ w: { ...ORDINARY, simulate: { log, 'run-for': '1s', 'exit-code': 1 } } }, { options }),
    );
    const held = await run.untilCondition('Held');
    expect(held).toMatchObject({
      reason: 'NoNewSteps',
      message: expect.stringContaining('3 attempts in a row did not get past step 3'),
    });
    const { attempts, progress, restarts } = await run.status();
    expect(attempts.filter(({ cause }) => cause)).toHaveLength(4);
    expect(progress).toMatchObject({ step: 3, loss: 0.5 });
    await run.handle.restart();
    await run.untilAttempt(restarts + 3);
  },
);

scenario(
  'where no steps are known there is no goodput, and failures go to the budget',
  async ({ submit, jobset, namespace }) => {
    const crashing = { ...ORDINARY, simulate: { log: 'hello', 'run-for': '0s', 'fail-attempts': 4 } };
    const { state, time, restarts } = await (await submit(unattended({ w: crashing }))).result();
    expect([state, restarts, time!.goodput]).toEqual(['Completed', 4, undefined]);
    expect((await jobset(['history', 'js', '-n', namespace])).stdout).toContain('Goodput: not known: no steps');
  },
);
