/** Lists and watches that outlast broken connections. */
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import split from 'split2';
import { isOlder } from '../model/api/versions.js';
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
  /** The server has accepted the watch. */
  opened?: () => void;
  /** If the watch is refused, listing again and again in its place is not worth the load. */
  dispensable?: boolean;
  /** Up to so much is added to each pause, so that many clients that lose the server together do not return together. */
  spreadMs?: number;
}

const WATCH_SECONDS = 30;

/** The events after `version`, until the server ends the watch. Throws 410 if it cannot give them. */
export async function* watch<T>(
  kube: Kube,
  resource: Resource<T>,
  { namespace }: Address,
  version: string,
  { seconds = WATCH_SECONDS, opened, dispensable, spreadMs, ...options }: WatchOptions,
): AsyncGenerator<WatchEvent<T>> {
  const query = { ...options.query, watch: true, resourceVersion: version, allowWatchBookmarks: true };
  const call = { ...options, query: { ...query, timeoutSeconds: seconds }, timeoutMs: (seconds + 3) * 1000 };
  const response = await kube.stream(resource, { namespace }, call);
  opened?.();
  let heard = false;
  const events = pipeline(response, split(JSON.parse), () => undefined);
  for await (const event of events as AsyncIterable<WatchEvent<T> | { type: 'ERROR'; object: Status }>) {
    if (event.type === 'ERROR') throw new KubeError(event.object);
    heard = true;
    yield event;
  }
  if (heard) return;
  // After a restore of etcd, a watch from a version that is yet to come again just stays silent.
  const probe = { fieldSelector: options.query?.fieldSelector, limit: 1 };
  const { metadata } = await kube.page(resource, { namespace }, { ...options, query: probe, metadataOnly: true });
  if (isOlder(metadata.resourceVersion, version)) {
    throw new KubeError({ code: 410, message: `the cluster has gone back to before the version ${version}` });
  }
}

export interface Follower<T, Kept = T> {
  /** What to keep of each object, so that a long list is not held whole. */
  keep?(this: void, object: T): Kept;
  /** All that exists: at the start, and again whenever events may have been missed. */
  listed(objects: Kept[], version: string): void;
  changed(object: Kept, deleted: boolean): void;
  /** The server was heard from. */
  alive?(): void;
  failed?(error: Error): void;
}

const LONGEST_PAUSE_MS = { passing: 2000, refused: 10_000 };

/** Tells `follower` of every change until `signal` aborts. */
export async function follow<T extends Versioned, Kept = T>(
  kube: Kube,
  resource: Resource<T>,
  address: Address,
  follower: Follower<T, Kept>,
  options: WatchOptions,
): Promise<void> {
  const { signal } = options;
  const { keep = (object) => object as unknown as Kept } = follower;
  let version: string | undefined;
  let failures = 0;
  const heard = (latest: string): string => {
    failures = 0;
    follower.alive?.();
    return latest;
  };
  while (!signal.aborted) {
    let longest = LONGEST_PAUSE_MS.passing;
    try {
      if (version === undefined) {
        const { items, metadata } = await kube.listAs(resource, address, keep, options);
        follower.listed(items, metadata.resourceVersion);
        follower.alive?.();
        version = metadata.resourceVersion;
      }
      const openedAt = performance.now();
      for await (const { type, object } of watch<T>(kube, resource, address, version, options)) {
        if (type !== 'BOOKMARK') follower.changed(keep(object), type === 'DELETED');
        version = heard(object.metadata.resourceVersion);
      }
      if (performance.now() - openedAt > 1000) {
        heard(version);
        continue;
      }
    } catch (error) {
      if (signal.aborted) return;
      // The server that answers next may stand on a restored etcd, where our version means another moment.
      if (!(options.dispensable && hasCode(error, 403))) version = undefined;
      if (!hasCode(error, 410)) follower.failed?.(error as Error);
      if (hasCode(error, 403)) longest = LONGEST_PAUSE_MS.refused;
    }
    const pauseMs = Math.min(50 * 2 ** failures++, longest) + Math.random() * (options.spreadMs ?? 0);
    await sleep(pauseMs, undefined, { signal }).catch(() => undefined);
  }
}
