/**
 * Matches a user's pattern on a thread of its own, so that no pattern holds up the watcher. Each reader has one piece
 * of its log there at a time, and so they take turns.
 */
import { Worker } from 'node:worker_threads';

export type Match = Readonly<{ found: { line: number; groups: { step?: string; loss?: string } }[]; ms: number }>;

/** The thread answers in order. */
const awaited: { resolve: (match: Match) => void; reject: (error: Error) => void }[] = [];
let thread: Worker | undefined;

function start(): Worker {
  const started = new Worker(new URL('matching-thread.js', import.meta.url));
  started.on('message', (match: Match) => awaited.shift()?.resolve(match));
  started.on('error', (error: Error) => {
    thread = undefined;
    for (const { reject } of awaited.splice(0)) reject(error);
  });
  started.unref();
  return started;
}

/** The first `most` of the lines that match, and how long it took to find them. */
export function match(pattern: string, lines: string[], most = Infinity): Promise<Match> {
  return new Promise((resolve, reject) => {
    awaited.push({ resolve, reject });
    (thread ??= start()).postMessage({ pattern, lines, most });
  });
}
