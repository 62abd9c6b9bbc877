/** A released worker begins each JobSet, and the present one finishes it. */
import { expect } from '@jest/globals';
import { releases } from '../corpus/file.js';
import { jobSet, soloScenario } from '../support/harness.js';
import { replayFailures } from '../support/histories.js';
import { blocking, setOptions, STUCK, untilBlockedBy } from '../support/recovery.js';
import { buildRelease } from '../support/release.js';

const WAYS = { 'in mid-run': [], 'after a continue-as-new': ['--max-history-events', '1'] };

for (const release of releases()) {
  const program = buildRelease(release);
  for (const [way, flags] of Object.entries(WAYS)) {
    soloScenario(`${release} hands its JobSets over ${way}`, { workers: 0 }, async ({ site, submit, histories }) => {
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
      // A workflow that had taken a JobSet up anew would not know of its first attempt.
      expect(results.map(({ state, attempts }) => [state, attempts.map(({ outcome }) => outcome).join()])).toEqual([
        ['Completed', 'Completed'],
        ['Completed', 'Completed'],
        ['Completed', 'Restarted,Completed'],
        ['Completed', 'Restarted,Completed'],
      ]);
      expect(results.map(({ executionAttempts }) => executionAttempts)).toEqual([0, 1, 1, 1]);
      expect(running.timesCreated('done')).toBe(1);
      expect(await replayFailures(await histories())).toEqual([]);
    });
  }
}
