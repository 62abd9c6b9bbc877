/** Two task queues that serve one namespace. */
import { expect } from '@jest/globals';
import { TASK_QUEUE_LABEL } from '../../model/api/names.js';
import { jobSet, soloScenario } from '../support/harness.js';
import { historiesOf } from '../support/histories.js';
import { blocking } from '../support/recovery.js';
import type { Scene } from '../support/scene.js';
import { Site } from '../support/site.js';

async function withSecond({ site, namespace }: Scene, flags: string[], work: (second: Site) => Promise<void>) {
  const second = await Site.open(site.info, { flags: ['--namespaces', namespace, ...flags] });
  await work(second).finally(() => second.close());
}

const idOn = ({ taskQueue }: Site, { namespace, name }) => `${taskQueue}/${namespace}/${name}`;

soloScenario('a second installation leaves a JobSet alone until it is handed over', {}, async (scene) => {
  const { site, namespace, jobset } = scene;
  const run = await scene.submit(jobSet({ a: {} }, blocking));
  await run.untilReady();
  expect(run.object.metadata.labels[TASK_QUEUE_LABEL]).toBe(site.taskQueue);

  await withSecond(scene, [], async (second) => {
    // Once it runs one of its own, it has seen the other.
    const own = await second.admin.apply(scene.place(jobSet({ a: {} }, { name: 'own' })));
    await own.wait({ for: 'Ready' });
    await run.fail('a');
    await run.untilAttempt(1);
    await run.untilReady();
    expect(await historiesOf(second.temporal, [idOn(second, run), idOn(site, own)])).toEqual([]);
    await expect(second.admin.handle('js', { namespace }).delete()).rejects.toThrow(`task queue "${site.taskQueue}"`);
    expect((await jobset(['doctor', '--namespaces', namespace])).stdout).toMatch(
      new RegExp(`^warn\\w* +installations .*${second.taskQueue}`, 'im'),
    );
    await own.delete({ wait: true });

    await run.patch({ metadata: { labels: { [TASK_QUEUE_LABEL]: second.taskQueue } } });
    await run.until(async () => (await run.workflow.describe()).status.name !== 'RUNNING', 'the first has let go');
    await run.fail('a');
    await run.untilAttempt(2);
    await run.succeed();
    expect(await second.admin.handle('js', { namespace }).result()).toMatchObject({ state: 'Completed', restarts: 2 });
    expect(run.timesCreated()).toBe(3);
  });
});

soloScenario(
  'of two installations exactly one takes a new JobSet, and never one that is assigned-only',
  {},
  async (scene) => {
    await withSecond(scene, [], (second) =>
      withSecond(scene, ['--assigned-only'], async (guest) => {
        const sites = [scene.site, second, guest];
        await Promise.all(sites.map((site) => site.watchingWorker()));
        for (const name of ['a', 'b', 'c']) {
          const run = await scene.submit(jobSet({ a: {} }, { name }));
          await run.succeed();
          await run.untilEnded();
          await run.until(() => run.jobs().every(({ metadata }) => !metadata.finalizers), 'its Job is released');
          const ran = await historiesOf(
            second.temporal,
            sites.map((site) => idOn(site, run)),
          );
          const label = run.object.metadata.labels[TASK_QUEUE_LABEL];
          expect(ran.map(({ workflowId }) => workflowId.split('/')[0])).toEqual([label]);
          expect(label).not.toBe(guest.taskQueue);
        }
      }),
    );
  },
);
