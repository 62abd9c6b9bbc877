/** What the API server calls opaque: versions of any length, and versions that go back. */
import { expect, test } from '@jest/globals';
import { jobSet, onOwnSite } from '../support/harness.js';
import { blocking } from '../support/recovery.js';
import { sandbox } from '../support/sandbox.js';
import { wholeLife } from '../support/whole-life.js';

const TIMEOUT_MS = 300_000;

test(
  'a JobSet lives its whole life on 19-digit versions, and through continue-as-new',
  () => onOwnSite({ proxy: true, longVersions: true, flags: ['--max-history-events', '1'] }, wholeLife),
  TIMEOUT_MS,
);

test(
  'after a restore of etcd every JobSet carries on from what the cluster holds',
  () =>
    onOwnSite({}, async (scene) => {
      const start = async (name: string) => {
        const run = await scene.submit(jobSet({ a: {}, b: {} }, { name, ...blocking }));
        await run.untilReady();
        return run;
      };
      const names = ['restarted', 'suspended', 'half-done', 'completed', 'deleted', 'untouched'];
      const runs = await Promise.all(names.map(start));
      const [restarted, suspended, halfDone, completed, deleted, untouched] = runs;
      await untouched.untilQuiet(1000);
      const { pause, rewind } = await scene.stream.mark();
      const restore = await sandbox().backUpEtcd();

      const [later] = await Promise.all([
        start('later'),
        restarted.handle
          .restart()
          .then(() => restarted.untilAttempt(1))
          .then(() => restarted.untilReady()),
        suspended.suspend().then(() => suspended.untilSuspended()),
        halfDone.succeed('b').then(() => halfDone.until(() => halfDone.counters('b').succeeded === 1)),
        completed.succeed().then(() => completed.result()),
        deleted.delete().then(() => deleted.untilDeleted()),
      ]);
      pause();
      await restore();
      await rewind();

      expect(await later.workflow.result()).toMatchObject({ state: 'Deleted' });
      await restarted.untilEvent('ClusterRestored');
      const all = [...runs, await start('new')];
      await Promise.all(
        all.map(async (run) => {
          await run.suspend();
          await run.untilSuspended();
          await run.resume();
          await run.untilReady();
          await run.fail('a');
          await run.untilAttempt(1);
          await run.succeed();
          expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 1, restartsCountTowardsMax: 1 });
          expect(run.timesCreated()).toBe(4);
        }),
      );
      expect((await untouched.events()).map(({ reason }) => reason)).not.toContain('ClusterRestored');
    }),
  TIMEOUT_MS,
);
