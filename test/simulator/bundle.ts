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

const planting = ({ file, from, to }: Plant): Plugin => ({
  name: 'plant',
  setup(bundler) {
    const source = readFileSync(here(`../../${file}`), 'utf8');
    if (!source.includes(from)) throw new Error(`${file} no longer has: ${from}`);
    bundler.onLoad({ filter: new RegExp(`/${file}$`) }, () => ({ contents: source.replace(from, to), loader: 'ts' }));
  },
});

/** Pure functions of a spec, which the model of the cluster never changes. They would take a third of the time. */
const MEMOIZED = {
  'api/defaults': 'withDefaults',
  'api/edits': 'fixedDigest',
  'state/jobset-view': 'specDigest',
};

const memoizing = Object.entries(MEMOIZED).map(([file, name]) => ({
  file: `model/${file}.ts`,
  from: `export function ${name}(`,
  to: `const known = new WeakMap();
    export const ${name} = (spec, name) => known.get(spec) ?? known.set(spec, compute(spec, name)).get(spec);
    function compute(`,
}));

const nativeHash = {
  file: 'model/digest.ts',
  from: 'bytesToHex(sha256(sortedJson(value)))',
  to: "require('node:crypto').createHash('sha256').update(sortedJson(value)).digest('hex')",
};

const modelledWatches = {
  file: 'kube/watch.ts',
  from: 'export async function follow<',
  to: 'export const follow = (kube, ...rest) => kube.follow(...rest); async function unused<',
};

export async function loadSimulator(plants: Plant[] = []): Promise<typeof Simulator> {
  const replaced = ['@temporalio/workflow', '@temporalio/activity', '@kubernetes/client-node/dist/config.js'];
  const { outputFiles } = await build({
    entryPoints: [here('play.ts')],
    alias: Object.fromEntries(replaced.map((name) => [name, here('sdk.ts')])),
    inject: [here('globals.ts')],
    external: ['@temporalio/client', '@temporalio/common', 're2js', 'split2', 'yaml'],
    plugins: [...plants, ...memoizing, nativeHash, modelledWatches].map(planting),
    ...{ bundle: true, write: false, platform: 'node', format: 'cjs' },
  });
  const module = { exports: {} as any };
  // Not in jest's context, where each use of a global is slow.
  runInThisContext(`(module, require) => {${outputFiles[0]!.text}}`)(module, createRequire(import.meta.url));
  return module.exports;
}
