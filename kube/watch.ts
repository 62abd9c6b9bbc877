/** Lists and watches that outlast broken connections. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Address, CallOptions, Kube, Resource } from './client.js';
import { hasCode, KubeError, type Status } from './errors.js';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

interface Versioned {
  metadata: { resourceVersion: string };
}

export interface WatchOptions extends Pick<CallOptions, 'query' | 'metadataOnly'> {
  signal: AbortSignal;
  /** The server ends each watch after this long, so a longer silence shows that the connection is dead. */
  seconds?: number;
}

const WATCH_SECONDS = 30;

/** The events after `version`, until the server ends the watch. */
export async function* watch<T>(
  kube: Kube,
  resource: Resource<T>,
  { namespace }: Address,
  version: string,
  { seconds = WATCH_SECONDS, ...options }: WatchOptions,
): AsyncGenerator<WatchEvent<T>> {
  const query = { ...options.query, watch: true, resourceVersion: version, allowWatchBookmarks: true };
  const response = await kube.stream(
    resource,
    { namespace },
    { ...options, query: { ...query, timeoutSeconds: seconds }, timeoutMs: (seconds + 3) * 1000 },
  );
  let rest = '';
  for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) {
      const event = JSON.parse(line) as WatchEvent<T> | { type: 'ERROR'; object: Status };
      if (event.type === 'ERROR') throw new KubeError(event.object);
      yield event;
    }
  }
}

export interface Follower<T> {
  /** All that exists: at the start, and again whenever events were missed. */
  listed(objects: T[]): void;
  changed(object: T, deleted: boolean): void;
  /** The server was heard from. */
  alive?(): void;
  failed?(error: Error): void;
}

/** Tells `follower` of every change until `signal` aborts. */
export async function follow<T extends Versioned>(
  kube: Kube,
  resource: Resource<T>,
  address: Address,
  follower: Follower<T>,
  options: WatchOptions,
): Promise<void> {
  const { signal } = options;
  let version: string | undefined;
  let failures = 0;
  const heard = (latest: string): string => {
    failures = 0;
    follower.alive?.();
    return latest;
  };
  while (!signal.aborted) {
    try {
      if (version === undefined) {
        const { items, metadata } = await kube.list(resource, address, options);
        follower.listed(items);
        follower.alive?.();
        version = metadata.resourceVersion;
      }
      const openedAt = performance.now();
      for await (const { type, object } of watch<T>(kube, resource, address, version, options)) {
        if (type !== 'BOOKMARK') follower.changed(object, type === 'DELETED');
        version = heard(object.metadata.resourceVersion);
      }
      if (performance.now() - openedAt > 1000) {
        heard(version);
        continue;
      }
    } catch (error) {
      if (signal.aborted) return;
      // 410: the server no longer has our version. 504: it does not have it yet, as after a restore.
      if (hasCode(error, 410, 504)) version = undefined;
      if (!hasCode(error, 410)) follower.failed?.(error as Error);
    }
    await sleep(Math.min(50 * 2 ** failures++, 2000), undefined, { signal }).catch(() => undefined);
  }
}
