/** `recovery-hook`, with the hooks on a worker of their own. */
import { expect } from '@jest/globals';
import { digest } from '../../model/digest.js';
import { inputOf } from '../corpus/file.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { blocking, setOptions } from '../support/recovery.js';
import type { Run } from '../support/run.js';
import { startOwnWorker } from './own-worker.js';

startOwnWorker('hooks');

const flags = ['--recovery-hook', 'check=hooks/check', '--recovery-hook', 'absent=nobody/check'];
const { scenario, closedScenario } = sharedSite({ flags });

const hooked = (name: string, options = {}) =>
  jobSet({ w: {} }, { name, ...blocking, options: { 'recovery-hook': 'check', ...options } });

async function untilAsked(run: Run) {
  const child = async () => (await run.workflow.describe()).raw.pendingChildren?.[0];
  const { workflowId } = await run.until(child, 'the hook is asked');
  return run.scene.site.temporal.workflow.getHandle(workflowId!);
}

soloScenario(
  'a restart waits for its hook across the death of a worker, and avoids its nodes',
  { flags },
  async (scene) => {
    const run = await scene.submit(hooked('waits', { 'recovery-hook': 'off' }));
    await run.untilReady();
    await setOptions(run, { 'recovery-hook': 'check' });
    const node = run.pods()[0].spec.nodeName;
    await run.fail('w');
    const hook = await untilAsked(run);
    await run.handle.wait({ for: ({ waitingFor }) => waitingFor === 'the recovery hook check to answer' });
    expect([run.timesCreated(), run.pods()]).toEqual([1, []]);
    await scene.site.withoutWorkers(() => hook.signal('go'));
    await run.untilReady();
    expect(JSON.stringify(run.pods()[0].spec.affinity)).toContain(digest(node));
    expect(await run.status()).toMatchObject({
      avoidedNodes: [node],
      attempts: [{ hook: { name: 'check', action: 'continue', avoidNodes: [node] } }, { attempt: 1 }],
    });
  },
);

closedScenario('in a closed namespace a hook has the exit code and the node, and no text', async ({ submit }) => {
  const run = await submit(hooked('waits'));
  await run.fail('w', { exitCode: 7, log: 'panic: secret' });
  const hook = await untilAsked(run);
  const { events } = await hook.fetchHistory();
  const { cause } = inputOf(events![0]!.workflowExecutionStartedEventAttributes).attempt;
  expect(cause).toMatchObject({ exitCode: 7, error: '(sealed)', lastLines: ['(sealed)'] });
  await hook.signal('go');
  await run.untilReady();
  expect(await run.status()).toMatchObject({ avoidedNodes: [cause.node] });
});

scenario('a hook can fail the JobSet', async ({ submit }) => {
  const run = await submit(hooked('fails'));
  await run.fail('w', { exitCode: 9 });
  await run.result();
  expect(run.condition('Failed')).toMatchObject({
    reason: 'RecoveryHook',
    message: 'the recovery hook check answered fail: exit code 9',
  });
  expect(run.timesCreated()).toBe(1);
});

scenario('a hook can hold the JobSet, until it is restarted', async ({ submit }) => {
  const run = await submit(hooked('holds'));
  await run.fail('w');
  expect(await run.untilCondition('Held')).toMatchObject({ reason: 'RecoveryHook' });
  await run.handle.restart();
  await run.succeed();
  expect(await run.result()).toMatchObject({ state: 'Completed', restartsCountTowardsMax: 1 });
});

const FAULTY: [string, object, string][] = [
  ['throws', {}, 'the pager is down'],
  ['babbles', {}, 'its action must be continue, hold or fail, not "retry"'],
  ['dawdles', { 'recovery-hook': 'absent', 'recovery-hook-timeout': '2s' }, 'no answer within 2s'],
];

for (const [name, options, error] of FAULTY) {
  scenario(`a hook that ${name} is recorded, and the restart goes on`, async ({ submit, jobset, namespace }) => {
    const run = await submit(hooked(name, options));
    await run.fail('w');
    await run.untilEvent('RecoveryHookFailed');
    await run.succeed();
    expect((await run.result()).attempts[0]!.hook).toMatchObject({ error });
    expect((await jobset(['history', name, '-n', namespace])).stdout).toContain(`failed: ${error}`);
  });
}

scenario('a stop does not wait for the hook, and cancels it', async ({ submit }) => {
  const run = await submit(hooked('waits'));
  await run.fail('w');
  const hook = await untilAsked(run);
  expect(await run.handle.stop()).toMatchObject({ state: 'Failed' });
  await expect(hook.result()).rejects.toMatchObject({ cause: { name: 'CancelledFailure' } });
});

scenario('a hook that the workers do not allow is refused, however it comes', async ({ submit }) => {
  const manifest = hooked('js', { 'recovery-hook': 'hooks/check' });
  const words = /recovery-hook.*must be a hook that the workers allow with --recovery-hook \(check, absent\)/;
  await expect(submit(manifest, 'client')).rejects.toThrow(words);
  expect((await (await submit(manifest)).untilCondition('Failed')).message).toMatch(words);
});
