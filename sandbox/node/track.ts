/** How the processes that run nodes keep up with the API server. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube, Query, Resource } from '../../kube/client.js';
import { KubeError } from '../../kube/errors.js';
import { follow } from '../../kube/watch.js';
import type { StoredMetadata } from '../../model/api/kubernetes.js';

/** Tells of every change, even a deletion that the watch missed. Resolves after the first list. */
export function track<T extends { metadata: StoredMetadata }>(
  kube: Kube,
  resource: Resource<T>,
  signal: AbortSignal,
  onChange: (object: T, deleted: boolean) => unknown,
  query?: Query,
): Promise<void> {
  const known = new Map<string, T>();
  const changed = (object: T, deleted: boolean): void => {
    if (deleted) known.delete(object.metadata.uid);
    else known.set(object.metadata.uid, object);
    onChange(object, deleted);
  };
  return new Promise((resolve) => {
    const listed = (objects: T[]): void => {
      const present = new Set(objects.map(({ metadata }) => metadata.uid));
      for (const [uid, object] of known) if (!present.has(uid)) changed(object, true);
      for (const object of objects) changed(object, false);
      resolve();
    };
    const failed = (error: Error): void => console.error(`watching ${resource.plural}: ${error.message}`);
    void follow(kube, resource, {}, { listed, changed, failed }, { signal, query, seconds: 300 });
  });
}

/** Does the work in the background, and again for as long as the API server is away. */
export function persist(work: () => Promise<void>): void {
  work().catch(async (error: Error) => {
    if (!(error instanceof KubeError && error.passing)) return console.error(error.message);
    await sleep(500);
    persist(work);
  });
}
