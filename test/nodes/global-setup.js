// Starts the sandbox with real nodes that the tests of this folder share. Its end fails if the host has changed.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export default async function setUp() {
  const { checkRequirements } = await import('../../dist/sandbox/real/requirements.js');
  const { startSandbox } = await import('../../dist/sandbox/sandbox.js');
  const { changesSince, hostState } = await import('./host-state.js');
  const { workerImage } = await import('./worker-image.js');
  const log = (line) => process.stderr.write(`${line}\n`);
  await checkRequirements({ count: 2, images: [], hostPaths: [] });
  const before = hostState();
  const realNodes = { count: 2, images: [await workerImage(log)], hostPaths: [] };
  const dir = mkdtempSync(join(tmpdir(), 'jobset-nodes-'));
  const sandbox = await startSandbox({ dir, worker: false, realNodes, log });
  const stop = async () => {
    await sandbox.stop();
    rmSync(dir, { recursive: true, force: true });
    const changes = changesSince(before);
    if (changes.length > 0) throw new Error(`the host has changed:\n${changes.join('\n')}`);
  };
  globalThis.sandbox = { ...sandbox, attached: false, stop };
}
