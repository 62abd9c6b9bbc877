import { once, setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { LONGEST_TIMER_MS } from '../model/duration.js';

export interface Abortable {
  /** Ends the call, which then throws the signal's reason. The JobSet is left as it is. */
  signal?: AbortSignal;
}

/** Aborts with any parent. Always abort it when done. `AbortSignal.any` leaks on a long-lived parent in Node 20. */
export function scopeOf(...parents: (AbortSignal | undefined)[]): AbortController {
  const scope = new AbortController();
  setMaxListeners(0, scope.signal);
  for (const parent of parents) {
    const relay = (): void => scope.abort(parent?.reason);
    if (parent?.aborted) relay();
    if (scope.signal.aborted) break;
    parent?.addEventListener('abort', relay);
    scope.signal.addEventListener('abort', () => parent?.removeEventListener('abort', relay));
  }
  return scope;
}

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
    scope.abort(late());
  };
  if (ms !== undefined) expire().catch(() => undefined);
  try {
    scope.signal.throwIfAborted();
    return await work(scope.signal);
  } finally {
    scope.abort();
  }
}

/** Unlike Node's own, it throws the signal's reason itself. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

export async function untilAborted(signal: AbortSignal): Promise<never> {
  if (!signal.aborted) await once(signal, 'abort');
  throw signal.reason;
}
