/** `npm run long-run`: fetches what the trial needs, and runs it where torchrun's open ports reach no network. */
import { cacheDir } from '../../sandbox/paths.js';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startSandbox } from '../../sandbox/sandbox.js';

const torch = join(cacheDir(), 'pytorch');
const PATH = [process.env.PATH, join(torch, 'bin')].join(delimiter);
if (!PATH.split(delimiter).some((folder) => existsSync(join(folder, 'torchrun')))) {
  const packages = ['python=3.12', 'pytorch-cpu', 'numpy'];
  execFileSync('micromamba', ['create', '-qy', '-p', torch, '-c', 'conda-forge', ...packages], { stdio: 'inherit' });
}

const dir = mkdtempSync(join(tmpdir(), 'jobset-long-run-'));
// The first start installs the sandbox's programs, which takes a network.
await (await startSandbox({ dir, worker: false, log: console.log })).stop();
const trial = [process.execPath, ...process.execArgv, fileURLToPath(new URL('trial.ts', import.meta.url)), dir];
const apart = ['--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
const { status, error } = spawnSync('unshare', [...apart, ...trial], {
  stdio: 'inherit',
  env: { ...process.env, PATH },
});
rmSync(dir, { recursive: true, force: true });
if (error) throw error;
process.exitCode = status ?? 1;
