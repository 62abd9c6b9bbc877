/** Each promise is broken on the real cluster, by a test that plays a faulty worker, and the checker must see it. */
import { expect, test } from '@jest/globals';
import { Kube } from '../../kube/client.js';
import { FINALIZER, Label } from '../../model/api/names.js';
import { jobs, jobSets, services } from '../../model/api/resources.js';
import { jobSet, onOwnSite, POOL_LABEL } from '../support/harness.js';
import type { Run } from '../support/run.js';
import { sandbox } from '../support/sandbox.js';
import { Scene } from '../support/scene.js';
import { Site } from '../support/site.js';

const patchJob = (run: Run, patch) => run.scene.kube.patch(jobs, run.job('a').metadata, 'merge', patch);

const countRestart = ({ scene, namespace, name }: Run) =>
  scene.kube.patch(jobSets, { namespace, name, subresource: 'status' }, 'merge', { status: { restarts: 1 } });

/** Removes the Job of role `a`, and makes it again for `attempt`. */
async function remake(run: Run, attempt: number) {
  const { name, namespace, labels, ownerReferences } = run.job('a').metadata;
  await patchJob(run, { metadata: { finalizers: null } });
  if (run.job('a')) await run.deleteJob('a');
  await run.untilGone('a');
  const metadata = {
    name,
    labels: { ...labels, [Label.attempt]: `${attempt}` },
    ownerReferences,
    finalizers: [FINALIZER],
  };
  await run.scene.kube.create(jobs, { namespace }, { metadata, spec: run.object.spec.replicatedJobs[0].template.spec });
}

const SABOTAGE: Record<number, (run: Run) => Promise<unknown>> = {
  1: async (run) => {
    await run.fail('a');
    await countRestart(run);
    await remake(run, 1);
  },
  2: async (run) => {
    await run.succeed('a');
    await patchJob(run, { metadata: { finalizers: null } });
  },
  3: async (run) => {
    await run.delete('foreground');
    await remake(run, 0);
  },
  4: (run) => run.delete(),
  5: async (run) => {
    await run.edit(({ spec }) => {
      spec.suspend = true;
      spec.replicatedJobs[0].template.spec.template.spec.nodeSelector = { [POOL_LABEL]: 'b' };
    });
    await run.resume();
  },
  6: countRestart,
};

test.concurrent('the checker sees each of the first six promises broken', async () => {
  const cases = Object.entries(SABOTAGE);
  const site = await Site.open(sandbox().info, { namespaces: cases.length });
  const scenes = await Promise.all(site.namespaces.map((namespace) => Scene.open(site, namespace)));
  try {
    const manifest = jobSet({ a: {}, b: {} }, { failurePolicy: { restartStrategy: 'BlockingRestart' } });
    const runs = await Promise.all(scenes.map(({ submit }) => submit(manifest)));
    await Promise.all(runs.map((run) => run.untilReady()));
    await site.killWorkers();
    const check = async ([promise, sabotage], i) => {
      const { stream, breaches } = scenes[i]!;
      await stream.catchUp();
      expect(breaches()).toEqual([]);
      await sabotage(runs[i]);
      await stream.catchUp();
      expect(breaches().map((breach) => breach.promise)).toContain(Number(promise));
    };
    await Promise.all(cases.map(check));
  } finally {
    await Promise.all(scenes.map((scene) => scene.close()));
    await site.close();
  }
});

test.concurrent("a test fails by itself if a worker touches a stranger's Service", async () => {
  const played = onOwnSite({ workers: 0 }, async ({ kube, namespace, site }) => {
    const service = { metadata: { name: 'theirs' }, spec: { clusterIP: 'None' } };
    const { metadata } = await kube.create(services, { namespace }, service);
    const worker = new Kube({ kubeconfig: site.info.kubeconfig });
    await worker.patch(services, metadata, 'merge', { metadata: { labels: { touched: 'yes' } } });
    worker.close();
  });
  await expect(played).rejects.toThrow(/promise 7 is broken at \d+: we wrote to Service theirs/);
});
