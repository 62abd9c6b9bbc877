import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { SandboxError } from '../errors.js';

/** Runs a short command, and gives its output. */
export async function run(program: string, args: string[], { input = '', cwd = '.' } = {}): Promise<string> {
  const running = promisify(execFile)(program, args, { cwd });
  running.child.stdin?.on('error', () => undefined).end(input);
  return running.then(
    ({ stdout }) => stdout,
    ({ stderr, message }: Error & { stderr?: string }) => {
      throw new SandboxError((stderr || message).trim());
    },
  );
}
