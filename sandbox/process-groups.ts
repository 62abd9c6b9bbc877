/** Child processes that cannot outlive this one, and whose own children cannot outlive them. */
import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { constants } from 'node:os';
import { packageFile } from './paths.js';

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

  spawn(program: string, args: string[], options: SpawnOptions): Group {
    // In a group of its own, a child is spared the terminal's Ctrl-C, so that we can stop things in order.
    const child = spawn(program, args, { ...options, detached: true, windowsHide: true });
    let id = child.pid;
    if (id) this.reaper.stdin.write(`+${id}\n`);
    const signal = (name: NodeJS.Signals): void => {
      if (id) signalGroup(id, name);
    };
    const exited = new Promise<number>((resolve, reject) => {
      child.once('error', reject).once('exit', (code, killer) => {
        signal('SIGKILL');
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
  try {
    process.kill(process.platform === 'win32' ? id : -id, signal);
  } catch (error) {
    // macOS answers EPERM for a group that holds only zombies.
    if (!['ESRCH', 'EPERM'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
}
