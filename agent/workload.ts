/** The user's command, with every process that it starts. */
import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

/** Inherited, so that it also tells a process that has left the tree. */
const MARK = 'JOBSET_AGENT_RUN';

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

  /** Resolves once no process is left, which a device driver can put off for ever. */
  async kill(): Promise<void> {
    for (let pauseMs = 2, pids; (pids = this.processes()).length > 0; pauseMs = Math.min(2 * pauseMs, 200)) {
      for (const pid of pids) unlessGone(() => process.kill(pid, 'SIGKILL'));
      await sleep(pauseMs);
    }
  }

  private processes(): number[] {
    const all = readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? (statOf(Number(name)) ?? []) : []));
    const isRoot = ({ pid, parent }: Stat): boolean =>
      parent === process.pid ||
      (parent === this.init && pid !== process.pid) ||
      (unlessGone(() => readFileSync(`/proc/${pid}/environ`).includes(`${MARK}=${this.mark}`)) ?? false);
    const found = new Set(all.filter(isRoot));
    for (const { pid } of found) for (const other of all) if (other.parent === pid) found.add(other);
    return [...found].flatMap(({ pid, runs }) => (runs ? pid : []));
  }
}

export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

interface Stat {
  pid: number;
  parent: number;
  runs: boolean;
}

function statOf(pid: number): Stat | undefined {
  const stat = unlessGone(() => readFileSync(`/proc/${pid}/stat`, 'latin1'));
  // The name before them may hold anything. A process shows as a zombie while its other threads are still ending.
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields && { pid, parent: Number(fields[1]), runs: fields[0] !== 'Z' || Number(fields[17]) > 1 };
}

/** A process may end at any moment, or be another user's. */
function unlessGone<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch {
    return undefined;
  }
}
