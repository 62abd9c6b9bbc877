import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { SandboxInfo } from './info.js';

/** Applies an object of any kind, and gives what kubectl said. A failure is only told: the sandbox lacks many kinds. */
export async function applyObject({ bin, dir, kubeconfig }: SandboxInfo, object: object): Promise<string> {
  const args = ['--kubeconfig', kubeconfig, '--cache-dir', join(dir, 'kubectl-cache'), 'apply', '-f', '-'];
  const applied = promisify(execFile)(join(bin, 'kubectl'), args, { timeout: 30_000 });
  applied.child.stdin?.on('error', () => undefined).end(JSON.stringify(object));
  return applied.then(
    ({ stdout }) => stdout.trim(),
    ({ stderr, message }: Error & { stderr?: string }) => `warning: ${(stderr || message).split('\n', 1).join()}`,
  );
}
