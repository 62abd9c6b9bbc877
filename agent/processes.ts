/** What /proc says of the container's processes. */
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

export interface Process {
  pid: number;
  parent: number;
  runs: boolean;
  /** By SIGSTOP or a debugger. */
  isStopped: boolean;
}

export function allProcesses(): Process[] {
  return readdirSync('/proc').flatMap((name) => {
    const stat = /^\d+$/.test(name) ? unlessGone(() => readFileSync(`/proc/${name}/stat`, 'latin1')) : undefined;
    // The name before them may hold anything. A process shows as a zombie while its other threads are still ending.
    const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (!fields) return [];
    const [state = '', parent] = fields;
    return {
      pid: Number(name),
      parent: Number(parent),
      runs: state !== 'Z' || Number(fields[17]) > 1,
      isStopped: /[Tt]/.test(state),
    };
  });
}

/** As it was when the process began. */
export function variableOf(pid: number, name: string): string | undefined {
  const entries = unlessGone(() => readFileSync(`/proc/${pid}/environ`, 'utf8'))?.split('\0');
  return entries?.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1);
}

export function openFilesOf(pid: number): string[] {
  const descriptors = unlessGone(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
  return descriptors.flatMap((each) => unlessGone(() => readlinkSync(`/proc/${pid}/fd/${each}`)) ?? []);
}

/** A process may end at any moment, or be another user's. */
export function unlessGone<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch {
    return undefined;
  }
}

/** A launcher gives LOCAL_RANK to the processes that train, and those hand it down to their loaders. */
export function ranksAmong(candidates: readonly Process[]): Process[] {
  const launched = candidates.filter(({ pid }) => variableOf(pid, 'LOCAL_RANK') !== undefined);
  const chosen = launched.length > 0 ? launched : candidates;
  return chosen.filter(({ parent }) => !chosen.some(({ pid }) => pid === parent));
}
