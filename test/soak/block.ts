/** Plays several histories at once on one pair of workers, then replays their workflows. */
import pLimit from 'p-limit';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { Keys } from '../../activities/keys.js';
import { DEFAULT_OWN_NAMESPACE } from '../../model/api/names.js';
import type { SandboxInfo } from '../../sandbox/info.js';
import type { SandboxControls } from '../../sandbox/sandbox.js';
import { historiesOf, ownReplayFailures, type RecordedRun, unsealIn } from '../support/histories.js';
import { jobSet } from '../support/manifests.js';
import type { Scene } from '../support/scene.js';
import { Site } from '../support/site.js';
import { Crew } from './crew.js';
import { forcesContinueAsNew, hasLongVersions, historyOf, meetsRestore } from './history.js';
import { outage } from './outage.js';
import { Player } from './player.js';
import { Restore } from './restore.js';

export interface BlockOptions {
  concurrency: number;
  /** Given if nothing else uses the sandbox, so that its servers may be stopped and etcd restored. */
  controls?: SandboxControls;
  /** Once it aborts, no further history begins. */
  signal?: AbortSignal;
  /** `failure` is absent if the history ended as it should. */
  onPlayed?: (seed: number, failure?: string) => void;
}

export interface BlockResult {
  played: number[];
  /** By seed. */
  failures: Map<number, string>;
  takeovers: number[];
  upgrades: number;
  /** By workers of another build, or by the players. */
  resets: number;
  runsReplayed: number;
}

/** The seeds must be of one block, which decides the workers' settings. */
export async function playBlock(info: SandboxInfo, seeds: number[], options: BlockOptions): Promise<BlockResult> {
  const flags = [
    '--recovery-hook',
    'check=nobody/check',
    ...(forcesContinueAsNew(seeds[0]!) ? ['--max-history-events', '1'] : []),
  ];
  const longVersions = hasLongVersions(seeds[0]!);
  const site = await Site.open(info, { workers: 2, proxy: true, longVersions, namespaces: seeds.length + 1, flags });
  const played: number[] = [];
  const failures = new Map<number, string>();
  const runs: RecordedRun[] = [];
  const seedIn = new Map<string, number>();

  const playOne = async (seed: number, crew: Crew, restore?: Restore) => {
    if (options.signal?.aborted && !restore) return;
    const body = async (scene: Scene) => {
      seedIn.set(scene.namespace, seed);
      await new Player(scene, crew).play(historyOf(seed), restore);
      return scene;
    };
    try {
      runs.push(...(await site.play(body)).judgedRuns);
    } catch (error: any) {
      failures.set(seed, error.message);
      // The cause may be a history that does not replay.
      const namespace = [...seedIn].find(([, each]) => each === seed)?.[0];
      runs.push(...(await historiesOf(site.temporal, [`${site.taskQueue}/${namespace}/js`]).catch(() => [])));
      await restore?.leave(seed);
    }
    played.push(seed);
    options.onPlayed?.(seed, failures.get(seed));
  };

  let done: Crew;
  try {
    done = await site.play(async ({ submit, stream, kube }) => {
      const probe = await submit(jobSet({ probe: {} }));
      await probe.untilReady();
      const crew = new Crew(site, probe);
      const limit = pLimit(options.concurrency);
      const restored = options.controls ? seeds.filter(meetsRestore) : [];
      if (restored.length > 0) {
        const backUp = () => options.controls!.backUpEtcd();
        const restore = new Restore(
          restored,
          backUp,
          () => crew.recovered(),
          () => outage(site, options.controls!, seeds[0]!),
        );
        restore.streams.add(stream);
        await Promise.all(restored.map((seed) => playOne(seed, crew, restore)));
      }
      await Promise.all(seeds.slice(restored.length).map((seed) => limit(playOne, seed, crew)));
      await crew.recovered();
      unsealIn(runs, (await Keys.load(kube, DEFAULT_OWN_NAMESPACE)).own);
      return crew;
    });
  } finally {
    await site.close();
  }

  for (const failure of await ownReplayFailures(runs)) {
    const { runId, history } = runs.find((run) => failure.includes(run.runId))!;
    const file = join(tmpdir(), `jobset-history-${runId}.json`);
    writeFileSync(file, historyToJSON(history));
    failures.set(seedIn.get(failure.split('/')[1]!)!, `${failure}\nIts history is in ${file}`);
  }
  const resets = runs.filter(({ history }) =>
    history.events!.some((e) => e.workflowTaskFailedEventAttributes?.newRunId),
  ).length;
  return { played, failures, takeovers: done.takeovers, upgrades: done.upgrades, resets, runsReplayed: runs.length };
}
