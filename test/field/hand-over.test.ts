/** A released worker begins each JobSet, and the present one finishes it. */
import { expect } from '@jest/globals';
import { releases } from '../corpus/file.js';
import { jobSet, soloScenario } from '../support/harness.js';
import { ownReplayFailures } from '../support/histories.js';
import { blocking, setOptions, STUCK, untilBlockedBy } from '../support/recovery.js';
import { buildRelease } from '../support/release.js';
import { startOwnWorker } from './own-worker.js';

startOwnWorker('hand-over');

const WAYS = { 'in mid-run': [], 'after a continue-as-new': ['--max-history-events', '1'] };

for (const release of releases()) {
  const program = buildRelease(release);
  for (const [way, flags] of Object.entries(WAYS)) {
    soloScenario(`${release} hands its JobSets over ${way}`, { workers: 0 }, async (scene) => {
      const { site, submit, histories, namespace } = scene;
      const released = await site.startWorker(flags, program);
      const start = async (name, roles, spec = {}) => {
        const run = await submit(jobSet({ a: {}, ...roles }, { name, ...blocking, ...spec }));
        await run.untilReady();
        return run;
      };
      const [running, suspended, backingOff, barred] = await Promise.all([
        start('running', { done: { ttlSecondsAfterFinished: 0 } }),
        start('suspended', {}),
        start('backing-off', {}, { options: { 'restart-backoff': '1h' } }),
        start('barred', { slow: STUCK }),
      ]);
      const { taskQueue, temporal } = site;
      const args = [jobSet({ a: {} }, { name: 'child', ...blocking }), { namespace, taskQueue }];
      const parent = await temporal.workflow.start('runJobSet', {
        taskQueue: 'hand-over',
        workflowId: namespace,
        args,
      });
      const manifest = scene.place(jobSet({ a: {} }, { name: 'nightly' }));
      const action = {
        type: 'startWorkflow',
        workflowType: 'scheduledJobSet',
        taskQueue,
        args: [{ manifest, taskQueue }],
      } as const;
      const schedule = await temporal.schedule.create({
        scheduleId: namespace,
        spec: {},
        action: { ...action, args: [...action.args] },
      });
      // A Schedule does not keep track of an action that may overlap, which is the default of a trigger.
      await schedule.trigger('SKIP');
      const isNightly = ({ metadata }) => metadata.name.startsWith('nightly');
      const { metadata } = await scene.until('the Schedule has run', () =>
        scene.stream.existing('JobSet').find(isNightly),
      );
      const [child, nightly] = await Promise.all([scene.follow('child'), scene.follow(metadata.name)]);
      await child.fail('a', { exitCode: 3, log: 'panic: before' });
      await Promise.all([child.untilAttempt(1), nightly.untilReady()]);
      await child.untilReady();
      const { attempts: reported } = await child.until(async () => {
        const report: any = await child.workflow.query('status').catch(() => undefined);
        return report?.attempts[1]?.readyAt && report;
      });
      const [stuck] = barred.pods('slow');
      await Promise.all([running.succeed('done'), suspended.suspend(), backingOff.fail('a'), barred.fail('a')]);
      await Promise.all([
        running.untilGone('done'),
        suspended.untilSuspended(),
        backingOff.untilGone(),
        untilBlockedBy(barred, stuck),
      ]);
      const { uid } = running.job('a').metadata;

      const handedOverAt = Date.now();
      await released.terminate();
      await site.startWorker();
      await site.watchingWorker();
      expect((await backingOff.status()).waitingFor).toMatch(/backoff/);
      expect((await barred.status()).waitingFor).toContain(stuck.metadata.name);
      const { status } = await running.until((js) => js.status.startTime && js, 'it has the newer status fields');
      expect(status).toMatchObject({ executionAttempts: 0, restarts: 0 });
      expect(Date.parse(status.startTime)).toBeLessThan(handedOverAt);
      expect([backingOff.timesCreated(), barred.timesCreated(), running.job('a').metadata.uid]).toEqual([1, 2, uid]);

      await Promise.all([
        suspended.resume(),
        setOptions(backingOff, { 'restart-backoff': 'off' }),
        barred.simulate('slow', { 'stop-after': '0s' }),
      ]);
      const runs = [running, suspended, backingOff, barred];
      await Promise.all([running.succeed('a'), ...runs.slice(1).map((run) => run.succeed())]);
      const results = await Promise.all(runs.map((run) => run.result()));
      // A workflow that had only the object would not know of its first attempt.
      expect(results.map(({ state, attempts }) => [state, attempts.map(({ outcome }) => outcome).join()])).toEqual([
        ['Completed', 'Completed'],
        ['Completed', 'Completed'],
        ['Completed', 'Restarted,Completed'],
        ['Completed', 'Restarted,Completed'],
      ]);
      expect(results.map(({ executionAttempts }) => executionAttempts)).toEqual([0, 1, 1, 1]);
      expect(running.timesCreated('done')).toBe(1);

      const { attempts } = await child.status();
      expect(attempts).toMatchObject(
        reported.map(({ attempt, cause = {} }) => ({
          attempt,
          ...(cause.job && { cause: { ...cause, ...(cause.at && { at: expect.any(String) }) } }),
        })),
      );
      if (release !== '43580ce') expect((await child.handle.logs({ attempt: 0 }).next()).value).toBeDefined();
      expect((await schedule.describe()).info.runningActions).toHaveLength(1);
      await Promise.all([child.succeed(), nightly.succeed()]);
      expect(await parent.result()).toMatchObject({
        state: 'Completed',
        attempts: [{ cause: { exitCode: 3 } }, { outcome: 'Completed' }],
      });
      const [{ action: started }] = (await schedule.describe()).info.recentActions;
      expect(await temporal.workflow.result(started.workflow.workflowId)).toMatchObject({
        name: metadata.name,
        state: 'Completed',
      });
      await schedule.delete();
      expect(await ownReplayFailures(await histories())).toEqual([]);
    });
  }
}
