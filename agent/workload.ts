/** The user's command, with every process that it starts. */
import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { constants } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { allProcesses, openFilesOf, type Process, ranksAmong, unlessGone, variableOf } from './processes.js';

/** Inherited, so that it also tells a process that has left the tree. */
const MARK = 'JOBSET_AGENT_RUN';

const POLL_MS = 50;

export class Workload {
  /** As a shell gives it: 128 and the signal's number, or 127 if the command cannot be run. */
  readonly exited: Promise<number>;
  private readonly child: ChildProcess;
  private readonly mark = randomUUID();

  /** The orphans of `init` are the workload's too. */
  constructor(
    [program = '', ...args]: readonly string[],
    env: NodeJS.ProcessEnv,
    private readonly init?: number,
  ) {
    this.child = spawn(program, args, { stdio: 'inherit', env: { ...env, [MARK]: this.mark } });
    this.exited = once(this.child, 'exit').then(
      ([code, signal]) => (code as number | null) ?? exitCodeOf(signal as NodeJS.Signals),
      (error: Error) => (console.error(`jobset agent: cannot run ${program}: ${error.message}`), 127),
    );
  }

  signal(name: NodeJS.Signals): void {
    this.child.kill(name);
  }

  /**
   * Tells the ranks, and their launcher once they have exited. torchrun would signal whole process groups, and a save
   * fails when the rank's loaders die. Resolves once the command has exited.
   */
  async stop(name: NodeJS.Signals, until?: AbortSignal): Promise<void> {
    const isLaunched = ({ pid }: Process): boolean =>
      pid !== this.child.pid && variableOf(pid, 'LOCAL_RANK') !== undefined;
    const ranks = ranksAmong(this.processes()).filter(isLaunched);
    for (const { pid } of ranks) unlessGone(() => process.kill(pid, name));
    // One that is stopped would not act on the signal.
    const isSaving = ({ pid, runs, isStopped }: Process): boolean =>
      runs && !isStopped && ranks.some((rank) => rank.pid === pid);
    while (ranks.length > 0 && !until?.aborted && allProcesses().some(isSaving)) await sleep(POLL_MS);
    this.signal(name);
    if (!until?.aborted) await Promise.race([this.exited, ...(until ? [once(until, 'abort')] : [])]);
  }

  /** Resolves once no process is left, which a device driver can put off for ever. */
  async kill(): Promise<void> {
    const locks = this.processes().flatMap(({ pid }) => openFilesOf(pid).filter(isBuildLock));
    for (let pauseMs = 2, left; (left = this.processes()).length > 0; pauseMs = Math.min(2 * pauseMs, 200)) {
      for (const { pid } of left) unlessGone(() => process.kill(pid, 'SIGKILL'));
      await sleep(pauseMs);
    }
    for (const path of locks) unlessGone(() => rmSync(path));
  }

  processes(): Process[] {
    const all = allProcesses();
    const isRoot = ({ pid, parent }: Process): boolean =>
      parent === process.pid || (parent === this.init && pid !== process.pid) || variableOf(pid, MARK) === this.mark;
    const found = new Set(all.filter(isRoot));
    for (const { pid } of found) for (const other of all) if (other.parent === pid) found.add(other);
    return [...found].filter(({ runs }) => runs);
  }
}

/** PyTorch holds such a file while it builds an extension. One that is left behind has the next build wait for ever. */
function isBuildLock(path: string): boolean {
  return (
    basename(path) === 'lock' && (path.includes('/torch_extensions/') || existsSync(join(dirname(path), 'build.ninja')))
  );
}

export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}
