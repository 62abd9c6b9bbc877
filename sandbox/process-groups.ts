/** Child processes that cannot outlive this one, and whose own children cannot outlive them. */
import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { packageFile } from './paths.js';

/** A variable that all the descendants of a child inherit, by which those that leave its group are found. */
const MARK = 'JOBSET_SANDBOX_MARK';

export interface Group {
  child: ChildProcess;
  /** The exit code, as a shell gives it. Rejects if the program could not be started. */
  exited: Promise<number>;
  signal(name: NodeJS.Signals): void;
}

export class ProcessGroups {
  private readonly reaper = spawn(process.execPath, [packageFile('dist/sandbox/reaper.js')], {
    detached: true,
    windowsHide: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  private readonly reaped = new Promise((resolve) => this.reaper.once('exit', resolve).once('error', resolve));

  constructor() {
    // Without its reaper, a process still stops its children whenever it can.
    this.reaper.stdin.on('error', () => undefined);
  }

  /** With `marked`, even the descendants that leave its group end with it. That takes Linux's /proc. */
  spawn(program: string, args: string[], { marked, ...options }: SpawnOptions & { marked?: boolean }): Group {
    const mark = marked && process.platform === 'linux' ? randomUUID() : undefined;
    const env = mark ? { ...options.env, [MARK]: mark } : options.env;
    // In a group of its own, a child is spared the terminal's Ctrl-C, so that we can stop things in order.
    const child = spawn(program, args, { ...options, env, detached: true, windowsHide: true });
    let id = child.pid;
    if (id) this.reaper.stdin.write(`+${id} ${mark ?? ''}\n`);
    const signal = (name: NodeJS.Signals): void => {
      if (id) signalGroup(id, name);
    };
    const exited = new Promise<number>((resolve, reject) => {
      child.once('error', reject).once('exit', (code, killer) => {
        signal('SIGKILL');
        if (mark) killMarked(mark);
        this.reaper.stdin.write(`-${id}\n`);
        id = undefined;
        resolve(code ?? 128 + constants.signals[killer ?? 'SIGKILL']);
      });
    });
    return { child, exited, signal };
  }

  /** Kills whatever still runs. */
  async close(): Promise<void> {
    this.reaper.stdin.end();
    await this.reaped;
  }
}

export function signalGroup(id: number, signal: NodeJS.Signals): void {
  signalProcess(process.platform === 'win32' ? id : -id, signal);
}

export function killMarked(mark: string): void {
  const hasMark = (pid: number): boolean => {
    try {
      return readFileSync(`/proc/${pid}/environ`).includes(`${MARK}=${mark}`);
    } catch {
      // It has ended, or is another user's.
      return false;
    }
  };
  signalAll(() => readdirSync('/proc').map(Number).filter(Boolean).filter(hasMark), 'SIGKILL');
}

/** Looks again until it finds no new one, since a process may fork before the signal reaches it. */
export function signalAll(find: () => number[], signal: NodeJS.Signals): void {
  const done = new Set<number>();
  for (let rest; (rest = find().filter((pid) => !done.has(pid))).length > 0;) {
    for (const pid of rest) if (done.add(pid)) signalProcess(pid, signal);
  }
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** It may have ended already. */
function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    // macOS answers EPERM for a group that holds only zombies.
    if (!['ESRCH', 'EPERM'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
}
