/** Runs commands as a user would, each with a home folder of the test's own. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll } from '@jest/globals';
import { cacheDir, packageFile } from '../../sandbox/paths.js';

export async function until(holds: () => unknown, what: string) {
  const deadline = Date.now() + 100_000;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(50);
  }
}

export function workplace() {
  const root = mkdtempSync(join(tmpdir(), 'jobset-standalone-'));
  const home = join(root, 'home');
  mkdirSync(home);
  const inherited = Object.entries(process.env).filter(([name]) => !/^(KUBECONFIG|TEMPORAL_|JOBSET_|npm_)/.test(name));
  // The programs are installed once, in the real cache.
  const base = { ...Object.fromEntries(inherited), XDG_STATE_HOME: home, XDG_CACHE_HOME: join(cacheDir(), '..') };
  const started: ReturnType<typeof start>[] = [];

  function start(program: string, args: string[], { env = {}, cwd = root } = {}) {
    const child = spawn(program, args, { cwd, env: { ...base, ...env }, detached: true });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (chunk) => (output[name] += chunk));
    let over = false;
    const ended = once(child, 'close').then(([code]) => ((over = true), { code, ...output }));
    const says = (text: string) =>
      until(() => {
        const said = (output.stdout + output.stderr).includes(text);
        if (!said && over) throw new Error(`it ended without saying "${text}":\n${output.stdout}${output.stderr}`);
        return said;
      }, `"${text}"`);
    const signal = (name: NodeJS.Signals) => {
      // As from a terminal, the whole group gets it.
      if (!over) process.kill(-child.pid!, name);
      return ended;
    };
    return { pid: child.pid!, output, ended, says, signal };
  }

  function run(...given: Parameters<typeof start>) {
    const command = start(...given);
    started.push(command);
    return command;
  }

  afterAll(async () => {
    await Promise.all(started.map((command) => command.signal('SIGTERM')));
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });

  const jobset = (args: string[], options?: Parameters<typeof start>[2]) =>
    run(process.execPath, [packageFile('dist/cli/main.js'), ...args], options);
  return { root, home, run, jobset };
}

/** One role of one simulated pod. */
export function manifest(name: string, annotations = {}) {
  const pod = { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none', command: ['false'] }] };
  const template = { spec: { backoffLimit: 0, template: { metadata: { annotations }, spec: pod } } };
  const spec = { replicatedJobs: [{ name: 'only', template }] };
  return JSON.stringify({ apiVersion: 'jobset.x-k8s.io/v1alpha2', kind: 'JobSet', metadata: { name }, spec });
}

export function succeeded(result: { code: unknown; stdout: string; stderr: string }): string {
  if (result.code !== 0) throw new Error(`exit code ${String(result.code)}:\n${result.stdout}${result.stderr}`);
  return result.stdout;
}
