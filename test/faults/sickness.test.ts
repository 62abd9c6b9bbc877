/** Unattended runs that are ill, or only look so. The workers' defaults scale the timeouts down. */
import { expect } from '@jest/globals';
import { sharedSite, soloScenario } from '../support/harness.js';
import { ORDINARY, stepping, unattended, untilStep } from '../support/unattended.js';

const { scenario } = sharedSite({ defaults: { 'progress-timeout': '20s', 'startup-timeout': '3s' } });

scenario('a loss that stays NaN holds the run, with its log', async ({ submit, harms }) => {
  harms.push({ reason: 'Diverged', attempt: 0 });
  const run = await submit(unattended({ w: stepping() }));
  await untilStep(run, 10);
  await run.simulate('w', { log: 'step {n} loss nan' });
  expect(await run.untilCondition('Held')).toMatchObject({ reason: 'Diverged' });
  await run.untilGone();
  const { attempts, progress } = await run.status();
  expect(attempts).toMatchObject([{ outcome: 'Held', cause: { reason: 'Diverged', kind: 'program' } }]);
  expect(progress!.loss).toBe('NaN');
});

scenario('a slowdown is reported, and stops nothing', async ({ submit }) => {
  const run = await submit(unattended({ w: stepping(undefined, '300ms') }));
  await untilStep(run, 45);
  await run.simulate('w', { 'log-every': '450ms' });
  expect((await run.untilCondition('Slow')).message).toMatch(/^the rate fell from 3\.\d+ to 2\.\d+ steps a second$/);
  await run.succeed();
  expect((await run.result()).restarts).toBe(0);
});

scenario('a silence is a stall well before it is a hang, and its cost is booked', async ({ submit, harms }) => {
  harms.push({ reason: 'NoProgress', attempt: 0 });
  const run = await submit(unattended({ w: stepping() }));
  await untilStep(run, 20);
  await run.simulate('w', { 'log-every': 'never' });
  await run.untilCondition('Stalled');
  expect(run.object.status.restarts).toBe(0);
  await run.untilAttempt(1);
  await run.untilCondition('Stalled', 'False');
  const { attempts, time } = await run.until(async () => {
    const report = await run.status();
    return report.attempts[0]!.stepsRedone !== undefined && report;
  });
  expect(attempts[0]!.stepsRedone).toBeGreaterThanOrEqual(20);
  expect(attempts[0]!.secondsLost).toBeGreaterThan(20 + time!.split!.redone);
  expect(time!.split!.stalls).toBeGreaterThan(15);
});

scenario('a program that prints a few lines and then works in silence is left alone', async ({ submit }) => {
  const run = await submit(unattended({ w: { ...ORDINARY, simulate: { log: 'step 1\nstep 2\nsolving' } } }));
  expect(await run.untilCondition('DetectionPaused')).toMatchObject({ reason: 'NoStepsExpected' });
  await run.succeed();
  expect((await run.result()).restarts).toBe(0);
});

scenario('a pod may wait for room, but an image that cannot be pulled ends in a hold', async ({ submit }) => {
  const queued = await submit(unattended({ w: { pod: { nodeSelector: { none: 'such' } } } }, { name: 'queued' }));
  const broken = await submit(unattended({ w: { simulate: { 'waiting-reason': 'ImagePullBackOff' } } }));
  expect(await broken.untilCondition('Held')).toMatchObject({
    reason: 'NoNewSteps',
    message: expect.stringContaining('never started'),
  });
  expect([queued.object.status.restarts, queued.condition('PodsNotReady').reason]).toEqual([0, 'Unschedulable']);
});

soloScenario('the series outlives the death of a worker, and steps add nothing to the history', {}, async (scene) => {
  const run = await scene.submit(unattended({ w: stepping() }));
  await untilStep(run, 30);
  const historyLength = await run.idleHistoryLength();
  const before = await untilStep(run, 100);
  expect((await run.workflow.describe()).historyLength).toBe(historyLength);
  await scene.site.withoutWorkers(() => run.simulate('w', { log: 'step {n} loss 0.25' }));
  await run.until(async () => (await run.status()).progress?.loss === 0.25);
  await run.succeed();

  const { progress, time } = await run.result();
  expect(progress!.step).toBeGreaterThan(before.progress!.step!);
  expect(time!.split!.redone).toBe(0);
  expect(time!.split!.training).toBeGreaterThan(0.095 * progress!.step!);
});
