/** A real `jobset worker`, and the things that can happen to a process. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { cleanEnv, JOBSET_BIN } from './programs.js';
import type { Hold } from './promises/world.js';

export class WorkerProcess {
  readonly pid: number;
  /** What it wrote, line by line. */
  readonly log: string[] = [];
  /** The times during which it was frozen. */
  readonly holds: Hold[] = [];
  readonly ready: Promise<void>;
  /** Gives the exit code, or null if a signal ended it. */
  readonly exited: Promise<number | null>;
  private readonly child: ChildProcess;
  private ending = false;

  constructor(
    readonly name: string,
    flags: string[],
    env: Record<string, string>,
    readonly program = JOBSET_BIN,
  ) {
    this.child = spawn(process.execPath, [program, 'worker', ...flags], { env: cleanEnv(env), stdio: 'pipe' });
    this.pid = this.child.pid!;
    this.exited = once(this.child, 'close').then(([code]) => code);
    this.ready = new Promise((resolve, reject) => {
      for (const input of [this.child.stdout!, this.child.stderr!]) {
        createInterface({ input }).on('line', (line) => {
          this.log.push(line);
          if (line.includes('"msg":"worker ready"')) resolve();
        });
      }
      void this.exited.then((code) => {
        if (this.ending) resolve();
        else reject(new Error(`the worker exited with ${code} before it was ready:\n${this.log.join('\n')}`));
      });
    });
  }

  get alive() {
    return !this.ending && !this.crashed;
  }

  /** Whether it ended without being told to. */
  get crashed() {
    return !this.ending && (this.child.exitCode !== null || this.child.signalCode !== null);
  }

  /** The SDK cuts off workflow code after 5 s, which a freeze can use up. Node.js does not always survive that. */
  get diedOfThaw() {
    const stoodStill = this.holds.some(({ from, until = from }) => until - from >= 5000);
    return stoodStill && this.log.some((line) => line.includes('async hook stack has become corrupted'));
  }

  get lastWords() {
    return `${this.name} ended with ${this.child.signalCode ?? this.child.exitCode}:\n${this.log.slice(-20).join('\n')}`;
  }

  kill() {
    return this.end('SIGKILL');
  }

  terminate() {
    return this.end('SIGTERM');
  }

  freeze() {
    this.holds.push({ from: Date.now() });
    this.child.kill('SIGSTOP');
  }

  thaw() {
    this.child.kill('SIGCONT');
    for (const hold of this.holds) hold.until ??= Date.now();
  }

  private end(signal: NodeJS.Signals) {
    this.ending ||= !this.crashed;
    this.child.kill(signal);
    this.thaw();
    return this.exited;
  }
}
