/** Builds the product's own workflow, activities and watcher for virtual time and the simulated Temporal. */
import { build, type Plugin } from 'esbuild';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { runInThisContext } from 'node:vm';
import type * as Simulator from './play.js';

/** A change to one file of the source. */
export interface Plant {
  file: string;
  from: string;
  to: string;
}

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

const planting = (plants: Plant[]): Plugin => ({
  name: 'plant',
  setup(bundler) {
    for (const file of new Set(plants.map((plant) => plant.file))) {
      let contents = readFileSync(here(`../../${file}`), 'utf8');
      for (const { from, to } of plants.filter((plant) => plant.file === file)) {
        if (!contents.includes(from)) throw new Error(`${file} no longer has: ${from}`);
        contents = contents.replace(from, to);
      }
      bundler.onLoad({ filter: new RegExp(`/${file}$`) }, () => ({ contents, loader: 'ts' }));
    }
  },
});

/** Pure functions of an object that the model never changes, with its place among the arguments. They are slow. */
const MEMOIZED: [file: string, name: string, key: number][] = [
  ['model/api/defaults.ts', 'withDefaults', 0],
  ['model/api/edits.ts', 'fixedDigest', 0],
  ['model/render/scheduling.ts', 'schedulingDigest', 0],
  ['model/state/jobset-view.ts', 'specDigest', 0],
  ['model/state/annotation.ts', 'storedLedger', 0],
  ['activities/read.ts', 'inspect', 1],
];

const memoizing = MEMOIZED.map(([file, name, key]) => ({
  file,
  from: `export function ${name}(`,
  to: `const known = new WeakMap();
    export const ${name} = (...all) =>
      all[${key}] ? (known.get(all[${key}]) ?? known.set(all[${key}], compute(...all)).get(all[${key}])) : compute(...all);
    function compute(`,
}));

const nativeHash = {
  file: 'model/digest.ts',
  from: 'bytesToHex(sha256(sortedJson(value)))',
  to: "require('node:crypto').createHash('sha256').update(sortedJson(value)).digest('hex')",
};

const noThread = {
  file: 'activities/matching.ts',
  from: 'export function match(',
  to: 'export const match = (pattern, lines) => ({ found: lines.flatMap((text, line) => (RegExp(pattern).test(text) ? { line, groups: {} } : [])), ms: 0 }); function unused(',
};

const modelledWatches = {
  file: 'kube/watch.ts',
  from: 'export async function follow<',
  to: 'export const follow = (kube, ...rest) => kube.follow(...rest); async function unused<',
};

const modelledHistories = {
  file: 'temporal/history.ts',
  from: 'export async function entriesOf(',
  to: 'export const entriesOf = async (client, { runId }) => client.entriesOf(runId); async function unused(',
};

export async function loadSimulator(plants: Plant[] = []): Promise<typeof Simulator> {
  const replaced = ['@temporalio/workflow', '@temporalio/activity', '@kubernetes/client-node/dist/config.js'];
  const { outputFiles } = await build({
    entryPoints: [here('play.ts')],
    alias: Object.fromEntries(replaced.map((name) => [name, here('sdk.ts')])),
    inject: [here('globals.ts')],
    external: ['@temporalio/client', '@temporalio/common', 're2js', 'split2', 'valibot', 'yaml'],
    plugins: [planting([...plants, ...memoizing, nativeHash, noThread, modelledWatches, modelledHistories])],
    ...{ bundle: true, write: false, platform: 'node', format: 'cjs', logLevel: 'error' },
  });
  const module = { exports: {} as any };
  // Not in jest's context, where each use of a global is slow.
  runInThisContext(`(module, require) => {${outputFiles[0]!.text}}`)(module, createRequire(import.meta.url));
  return module.exports;
}
