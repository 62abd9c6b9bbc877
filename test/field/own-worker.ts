import { afterAll } from '@jest/globals';
import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { sandbox } from '../support/sandbox.js';

/** Serves user-workflows.js for the tests of one file. */
export function startOwnWorker(taskQueue: string) {
  const program = fileURLToPath(new URL('user-worker.js', import.meta.url));
  const worker = spawn(process.execPath, [program, sandbox().info.temporalAddress, taskQueue], { stdio: 'ignore' });
  afterAll(() => void worker.kill('SIGKILL'));
}
