/** Runs the built `jobset` command and the real kubectl, as a user would. */
import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const JOBSET_BIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const WORKFLOW_BUNDLE = fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url));

export interface ProgramOptions {
  /** Standard input. An object is sent as JSON. */
  input?: string | Buffer | object;
  env?: Record<string, string | undefined>;
  cwd?: string;
}

/** The test's environment without the user's own connection settings. */
export function cleanEnv(settings: Record<string, string | undefined> = {}) {
  const neutral = Object.entries(process.env).filter(([key]) => !/^(JOBSET_|TEMPORAL_|KUBE|FORCE_COLOR)/.test(key));
  return { ...Object.fromEntries(neutral), ...settings };
}

/** Resolves when the program ends, whatever its exit code. Until then `child` and `output` are there to look at. */
export function runProgram(file: string, args: string[], { input, env, cwd }: ProgramOptions = {}) {
  const child = spawn(file, args, { env: cleanEnv(env), cwd, timeout: 110_000, killSignal: 'SIGKILL' });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  // A program may end without reading its input.
  child.stdin.on('error', () => undefined);
  child.stdin.end(typeof input === 'object' && !Buffer.isBuffer(input) ? JSON.stringify(input) : input);
  const ended = new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve, reject) => {
    child.on('error', reject).on('close', (code) => resolve({ code, ...output }));
  });
  return Object.assign(ended, { child, output });
}

export const runJobset = (args: string[], options?: ProgramOptions) =>
  runProgram(process.execPath, [JOBSET_BIN, ...args], options);
