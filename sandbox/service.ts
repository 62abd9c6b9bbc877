/** One of the sandbox's programs, kept running from `start` to `stop`. */
import { closeSync, existsSync, openSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SandboxError } from './errors.js';
import type { Group, ProcessGroups } from './process-groups.js';

/** What the services of one sandbox share. */
export interface Site {
  dir: string;
  groups: ProcessGroups;
  log: (line: string) => void;
  /** Ends every wait for a service to come up. */
  signal: AbortSignal;
}

export interface ServiceSpec {
  name: string;
  program: string;
  args: string[];
  env?: NodeJS.ProcessEnv;
  /** Files in the sandbox's folder that it leaves if it is killed, and that would keep it from starting again. */
  leftovers?: string[];
  /** Asked until it says yes. It may read what the program has written since it started. */
  ready?: (output: () => string) => boolean | Promise<boolean>;
  /** How long it gets between SIGTERM and SIGKILL. One that keeps no state needs none. */
  graceMs?: number;
}

const START_TIMEOUT_MS = 120_000;
const POLL_MS = 100;
const LONGEST_RESTART_DELAY_MS = 30_000;

export class Service {
  private readonly logFile: string;
  private logStart = 0;
  private group?: Group;
  private restart?: NodeJS.Timeout;

  constructor(
    private readonly site: Site,
    private readonly spec: ServiceSpec,
  ) {
    this.logFile = join(site.dir, 'logs', `${spec.name}.log`);
    if (existsSync(this.logFile)) renameSync(this.logFile, `${this.logFile}.previous`);
  }

  async start(): Promise<void> {
    if (this.group) return;
    const group = this.launch();
    let ending: string | undefined;
    void endOf(group).then((how) => (ending = how));
    const deadline = performance.now() + START_TIMEOUT_MS;
    while (!(await (this.spec.ready?.(() => this.output()) ?? true))) {
      if (performance.now() > deadline) ending ??= `was not ready after ${START_TIMEOUT_MS / 1000} s`;
      if (ending) {
        await this.stop(0);
        throw this.failure(ending);
      }
      await sleep(POLL_MS, undefined, { signal: this.site.signal });
    }
    this.keepAlive(group, 0);
  }

  /** For a program that does one thing and exits. */
  async runToEnd(): Promise<void> {
    const group = this.launch();
    if ((await group.exited.catch(() => 1)) !== 0) throw this.failure(await endOf(group));
  }

  async stop(graceMs = this.spec.graceMs ?? 0): Promise<void> {
    const { group } = this;
    this.group = undefined;
    clearTimeout(this.restart);
    if (!group) return;
    group.signal(graceMs > 0 ? 'SIGTERM' : 'SIGKILL');
    const impatience = setTimeout(() => group.signal('SIGKILL'), graceMs);
    await endOf(group);
    clearTimeout(impatience);
  }

  private launch(): Group {
    const { program, args, env, leftovers = [] } = this.spec;
    this.site.signal.throwIfAborted();
    for (const file of leftovers) rmSync(join(this.site.dir, file), { force: true });
    const log = openSync(this.logFile, 'a', 0o600);
    this.logStart = statSync(this.logFile).size;
    this.group = this.site.groups.spawn(program, args, {
      cwd: this.site.dir,
      // Go's servers spend much of their time collecting garbage, unless they may use more memory.
      env: { GOGC: '300', GOMEMLIMIT: '2GiB', ...withoutSettings(process.env), ...env },
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    return this.group;
  }

  private keepAlive(group: Group, lastDelayMs: number): void {
    const since = performance.now();
    void endOf(group).then((how) => {
      if (this.group !== group || this.site.signal.aborted) return;
      const settled = performance.now() - since > LONGEST_RESTART_DELAY_MS;
      const delayMs = Math.min(Math.max(settled ? 0 : lastDelayMs * 2, 500), LONGEST_RESTART_DELAY_MS);
      this.site.log(`${this.spec.name} ${how}, and is started again; see ${this.logFile}`);
      this.restart = setTimeout(() => this.site.signal.aborted || this.keepAlive(this.launch(), delayMs), delayMs);
    });
  }

  private output(): string {
    return readFileSync(this.logFile).subarray(this.logStart).toString();
  }

  private failure(how: string): SandboxError {
    const tail = this.output().trimEnd().split('\n').slice(-8);
    const quoted = tail.map((line) => `\n  ${line.slice(0, 400)}`).join('');
    return new SandboxError(`${this.spec.name} ${how}. The end of ${this.logFile}:${quoted}`);
  }
}

function endOf(group: Group): Promise<string> {
  return group.exited.then(
    (code) => `exited with code ${code}`,
    (error: Error) => `could not be started (${error.message})`,
  );
}

/** The user's settings are meant for their own servers, and would lead ours astray. */
export function withoutSettings(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !/^(TEMPORAL|JOBSET|ETCD)_/.test(name)));
}
