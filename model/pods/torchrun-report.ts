/** Reads the table of failed workers that torchrun prints last. */
import type { Line } from './log-lines.js';

export type Worker = Readonly<{ rank: string; code: string; signal?: string }>;

/** Older releases name no signal beside the exit code. */
const SIGNALS: Record<string, string> = { 6: 'SIGABRT', 7: 'SIGBUS', 9: 'SIGKILL', 11: 'SIGSEGV', 15: 'SIGTERM' };

function workersIn(lines: readonly Line[]): Worker[] {
  return lines.flatMap(({ body }, i) => {
    const rank = /\brank +: (\d+) \(local_rank/.exec(body)?.[1];
    const code = rank && /\bexitcode +: (-?\d+)/.exec(lines[i + 1]?.body ?? '')?.[1];
    if (!rank || !code) return [];
    const named = /Signal \d+ \((\w+)\)/.exec(lines[i + 3]?.body ?? '')?.[1];
    return { rank, code, signal: code.startsWith('-') ? (named ?? SIGNALS[code.slice(1)]) : undefined };
  });
}

export function torchrunReportIn(lines: readonly Line[]): { root?: Worker; others: Worker[] } {
  const at = lines.findLastIndex(({ body }) => body.includes('Root Cause (first observed failure)'));
  if (at < 0) return { others: [] };
  const from = lines.slice(0, at).findLastIndex(({ body }) => body.endsWith('Failures:'));
  return { root: workersIn(lines.slice(at, at + 10))[0], others: from < 0 ? [] : workersIn(lines.slice(from, at)) };
}
