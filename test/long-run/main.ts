/** `npm run long-run -- [--in-place]`: fetches what the trial needs, and runs it where torchrun's open ports reach no network. */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { startSandbox } from '../../sandbox/sandbox.js';
import { installTorch, TORCH } from '../support/pytorch.js';
import { inPlaceTrial } from './in-place.js';

const inPlace = parseArgs({ options: { 'in-place': { type: 'boolean' } } }).values['in-place'];
const folders = [...process.env.PATH!.split(delimiter), join(TORCH, 'bin')];
if (inPlace || !folders.some((folder) => existsSync(join(folder, 'torchrun')))) installTorch();

async function trialOnStandIns(dir: string) {
  // The first start installs the sandbox's programs, which takes a network.
  await (await startSandbox({ dir, worker: false, log: console.log })).stop();
  const trial = [process.execPath, ...process.execArgv, fileURLToPath(new URL('trial.ts', import.meta.url)), dir];
  const apart = ['--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
  const env = { ...process.env, PATH: folders.join(delimiter) };
  execFileSync('unshare', [...apart, ...trial], { stdio: 'inherit', env });
}

const dir = mkdtempSync(join(tmpdir(), 'jobset-long-run-'));
await (inPlace ? inPlaceTrial(dir) : trialOnStandIns(dir)).finally(() => rmSync(dir, { recursive: true, force: true }));
