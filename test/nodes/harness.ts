/** What a test on real nodes imports. As in the other tiers it gets a namespace, and the promises are judged after it. */
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { nodes } from '../../model/api/resources.js';
import { sandbox } from '../support/sandbox.js';
import type { Scene } from '../support/scene.js';
import { Site } from '../support/site.js';
import { additionsTo } from './containers.js';
import { Workers } from './workers.js';

export { additionsTo, awaitFile, running, shell } from './containers.js';
export { jobSet } from '../support/manifests.js';

type Body = (scene: Scene & ReturnType<typeof additionsTo> & { workers: Workers }) => Promise<unknown>;

const TIMEOUT_MS = 300_000;

/** Deploys the workers for the tests of one file. */
export function realSite() {
  let site: Site;
  let workers: Workers;
  beforeAll(async () => {
    site = await Site.open(sandbox().info, { workers: 0, clusterWide: true });
    workers = new Workers(site);
    await workers.deploy();
  }, TIMEOUT_MS);
  afterAll(async () => {
    await workers.remove();
    await site.close();
  }, TIMEOUT_MS);

  const play = (body: Body) => async () => {
    await site.play((scene) => body(Object.assign(scene, additionsTo(scene), { workers })));
  };
  return {
    /** Runs beside the file's other scenarios. */
    scenario: (name: string, body: Body) =>
      test.concurrent(
        name,
        play(async (scene) => {
          await body(scene);
          expect((await workers.pods()).map(({ status }) => status.containerStatuses[0].restartCount)).toEqual([0, 0]);
        }),
        TIMEOUT_MS,
      ),
    /** Runs alone, so it may harm nodes and workers. Both are whole again before the next one. */
    disruption: (name: string, body: Body) =>
      test(
        name,
        play(async (scene) => {
          try {
            await body(scene);
          } finally {
            for (const { metadata } of (await scene.kube.list(nodes, {})).items)
              await scene.setNode(metadata.name, 'up');
            await workers.untilRolledOut();
          }
        }),
        TIMEOUT_MS,
      ),
  };
}
