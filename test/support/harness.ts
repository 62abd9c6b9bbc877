/** What an end-to-end test imports. Each test gets a namespace of its own, and the promises are judged after it. */
import { afterAll, test } from '@jest/globals';
import type { Door } from './run.js';
import { sandbox } from './sandbox.js';
import type { Scene } from './scene.js';
import { Site, type SiteOptions } from './site.js';

export { jobSet, POOL_LABEL, SANDBOX } from './manifests.js';
export { runJobset } from './programs.js';

type Body = (scene: Scene) => Promise<unknown>;

const TIMEOUT_MS = 300_000;
const DOORS: Door[] = ['client', 'kubectl'];

/** Concurrent tests that share one task queue and its workers, which start with the first of them. */
export function sharedSite(options: SiteOptions = {}) {
  let tests = 0;
  let opening: Promise<Site> | undefined;
  const open = () => (opening ??= Site.open(sandbox().info, { ...options, namespaces: tests }));
  afterAll(async () => (await opening?.catch(() => undefined))?.close(), TIMEOUT_MS);

  const scenario = (name: string, body: Body, closed = options.closed) => {
    tests++;
    test.concurrent(name, async () => void (await (await open()).play(body, closed)), TIMEOUT_MS);
  };
  const closedScenario = (name: string, body: Body) => scenario(name, body, true);
  /** kubectl's turn is in a closed namespace. */
  const throughEachDoor = (name: string, body: Body) => {
    for (const door of DOORS) {
      scenario(`${name} (${door})`, (scene) => body(Object.assign(scene, { door })), door === 'kubectl');
    }
  };
  return { scenario, closedScenario, throughEachDoor };
}

/** Plays `body` on a site of its own, whose workers it may kill. It must leave one running for the judgement. */
export async function onOwnSite(options: SiteOptions, body: Body) {
  const site = await Site.open(sandbox().info, options);
  try {
    await site.play(body);
  } finally {
    await site.close();
  }
}

/** A concurrent test on a site of its own. */
export function soloScenario(name: string, options: SiteOptions, body: Body) {
  test.concurrent(name, () => onOwnSite(options, body), TIMEOUT_MS);
}
