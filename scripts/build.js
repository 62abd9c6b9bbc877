// Compiles the source into dist/ and bundles the workflows, which would cost a worker seconds at each start, and the agent.
// Types are checked by `npm run typecheck`, not here.
import { execFileSync } from 'node:child_process';
import { buildSync } from 'esbuild';
import { chmodSync, copyFileSync, existsSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { bundleWorkflows } from './bundle.js';

const inRoot = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

rmSync(inRoot('dist'), { recursive: true, force: true });
execFileSync(process.execPath, [tsc, '--noCheck', '--project', inRoot('.')], { stdio: 'inherit' });
if (existsSync(inRoot('dist/cli/main.js'))) chmodSync(inRoot('dist/cli/main.js'), 0o755);

buildSync({
  entryPoints: [inRoot('dist/agent/main.js')],
  outfile: inRoot('dist/agent.cjs'),
  ...{ bundle: true, minify: true, platform: 'node', logLevel: 'error' },
});
const AS_THEY_ARE = ['agent/init.sh', 'agent/sitecustomize.py', 'cli/report/chart.js', 'cli/report/page.css'];
for (const file of AS_THEY_ARE) copyFileSync(inRoot(file), inRoot(`dist/${file}`));

await bundleWorkflows(inRoot('dist'));
