/** What Linux says of processes, for tests that none is left behind. */
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

/** A process may end between any two looks at it. */
function orElse<T>(look: () => T, fallback: T): T {
  try {
    return look();
  } catch {
    return fallback;
  }
}

function statusOf(pid: number): string {
  return orElse(() => readFileSync(`/proc/${pid}/status`, 'utf8'), '');
}

/** A zombie has ended, whether or not anyone has collected it. */
export function isRunning(pid: number): boolean {
  return /^State:\s+[^ZX\s]/m.test(statusOf(pid));
}

export function descendantsOf(pid: number): number[] {
  const all = readdirSync('/proc').map(Number).filter(Boolean);
  const children = all.filter((other) => statusOf(other).includes(`\nPPid:\t${pid}\n`));
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

export function commandOf(pid: number): string {
  return orElse(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'), '').replaceAll('\0', ' ');
}

/** The address of each TCP socket that it listens on, in the kernel's hexadecimal form. */
export function listeningAddresses(pid: number): string[] {
  const files = orElse(() => readdirSync(`/proc/${pid}/fd`), []);
  const open = files.map((fd) => orElse(() => readlinkSync(`/proc/${pid}/fd/${fd}`), ''));
  return ['tcp', 'tcp6']
    .flatMap((table) => orElse(() => readFileSync(`/proc/net/${table}`, 'utf8'), '').split('\n'))
    .map((row) => row.trim().split(/\s+/))
    .filter((row) => row[3] === '0A' && open.includes(`socket:[${row[9]}]`))
    .map((row) => row[1]!.split(':')[0]!);
}
