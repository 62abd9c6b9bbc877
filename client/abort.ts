import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';

export interface Abortable {
  /** Ends the call, which then throws the signal's reason. The JobSet is left as it is. */
  signal?: AbortSignal;
}

export interface Scope {
  signal: AbortSignal;
  /** Aborts whatever still runs in the scope. Always call it. */
  end(reason?: unknown): void;
}

/** A signal that aborts with any of `parents`. `AbortSignal.any` leaks on a long-lived parent in Node 20. */
export function scopeOf(...parents: (AbortSignal | undefined)[]): Scope {
  const controller = new AbortController();
  const { signal } = controller;
  setMaxListeners(0, signal);
  const end = (reason?: unknown): void => controller.abort(reason);
  for (const parent of parents) {
    const relay = (): void => end(parent?.reason);
    if (parent?.aborted) relay();
    if (signal.aborted) break;
    parent?.addEventListener('abort', relay);
    signal.addEventListener('abort', () => parent?.removeEventListener('abort', relay));
  }
  return { signal, end };
}

/** The longest delay that a timer of Node can hold. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Runs `work` with a signal that also aborts, with `late()` as its reason, once `ms` have passed. */
export async function within<T>(
  ms: number | undefined,
  parent: AbortSignal | undefined,
  late: () => Error,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const scope = scopeOf(parent);
  const expire = async (): Promise<void> => {
    for (let left = ms ?? 0; left > 0; left -= LONGEST_TIMER_MS) {
      await sleep(Math.min(left, LONGEST_TIMER_MS), scope.signal);
    }
    scope.end(late());
  };
  if (ms !== undefined) expire().catch(() => undefined);
  try {
    scope.signal.throwIfAborted();
    return await work(scope.signal);
  } finally {
    scope.end();
  }
}

/** Unlike Node's own, it throws the signal's reason itself. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

export function untilAborted(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => {
    if (signal.aborted) reject(signal.reason as Error);
    signal.addEventListener('abort', () => reject(signal.reason as Error));
  });
}
