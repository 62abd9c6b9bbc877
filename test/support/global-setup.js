// Starts the sandbox that the e2e tests share. Jest runs this only if one of them is among the tests to run.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const CONTROLS = ['stopApiServer', 'startApiServer', 'backUpEtcd', 'stopTemporal', 'startTemporal'];

export default async function setUp() {
  const dir = process.env.JOBSET_TEST_SANDBOX;
  globalThis.sandbox = dir ? await attach(dir) : await start();
}

export async function start(kubernetes) {
  const { startSandbox } = await import('../../dist/sandbox/sandbox.js');
  const dir = mkdtempSync(join(tmpdir(), 'jobset-test-'));
  const log = (line) => process.stderr.write(`${line}\n`);
  const sandbox = await startSandbox({ dir, worker: false, runCommands: ['run-commands'], kubernetes, log });
  const stop = async () => {
    await sandbox.stop();
    rmSync(dir, { recursive: true, force: true });
  };
  return { ...sandbox, attached: false, stop };
}

async function attach(dir) {
  const { runningSandbox } = await import('../../dist/sandbox/info.js');
  const info = await runningSandbox(dir);
  if (!info) throw new Error(`JOBSET_TEST_SANDBOX names ${dir}, where no sandbox is running`);
  const refuse = () => Promise.reject(new Error('this test stops a server, so it cannot use JOBSET_TEST_SANDBOX'));
  return { info, attached: true, ...Object.fromEntries(CONTROLS.map((name) => [name, refuse])) };
}
