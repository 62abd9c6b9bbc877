/** What applying a manifest makes of a JobSet object. */
import { isObject } from './json.js';
import { APPLIED_ANNOTATION, STATE_ANNOTATION } from './names.js';
import type { JobSetManifest, JobSetSpec } from './types.js';

/** The keys that the last manifest set. As with kubectl, the next one removes those it lacks, and no others. */
type Applied = Partial<Record<'labels' | 'annotations' | 'spec', string[]>>;

function lastApplied({ metadata }: JobSetManifest): Applied {
  try {
    const applied: unknown = JSON.parse(metadata.annotations?.[APPLIED_ANNOTATION] ?? '');
    return isObject(applied) && Object.values(applied).every(Array.isArray) ? applied : {};
  } catch {
    return {};
  }
}

function without<T extends object>(object: T | undefined, keys: string[] = []): T {
  return Object.fromEntries(Object.entries(object ?? {}).filter(([key]) => !keys.includes(key))) as T;
}

/** Leaves out the annotations in which we keep our own books. */
export function usersAnnotations({ metadata }: JobSetManifest): Record<string, string> {
  return without(metadata.annotations, [STATE_ANNOTATION, APPLIED_ANNOTATION]);
}

/** `live` is absent for a JobSet that is yet to be created. */
export function applyManifest<Live extends JobSetManifest>(
  manifest: JobSetManifest,
  live?: Live,
): Live | JobSetManifest {
  const { name, namespace, labels, ownerReferences, finalizers } = manifest.metadata;
  const annotations = usersAnnotations(manifest);
  const before = live ? lastApplied(live) : {};
  const applied: Applied = {
    labels: Object.keys(labels ?? {}),
    annotations: Object.keys(annotations),
    // A manifest that is silent on these two leaves them as they are.
    spec: Object.keys(without(manifest.spec, ['suspend', 'managedBy'])),
  };
  const { apiVersion, kind } = manifest;
  return {
    ...(live ?? { apiVersion, kind }),
    metadata: {
      ...(live?.metadata ?? { name, namespace, ownerReferences, finalizers }),
      labels: { ...without(live?.metadata.labels, before.labels), ...labels },
      annotations: {
        ...without(live?.metadata.annotations, before.annotations),
        ...annotations,
        [APPLIED_ANNOTATION]: JSON.stringify(applied),
      },
    },
    spec: { ...without(live?.spec, before.spec), ...manifest.spec },
  };
}

/** Upstream's CRD knows the blocking strategy by one name only. */
export function inUpstreamTerms(spec: JobSetSpec): JobSetSpec {
  if (spec.failurePolicy?.restartStrategy !== 'BlockingRestart') return spec;
  return { ...spec, failurePolicy: { ...spec.failurePolicy, restartStrategy: 'BlockingRecreate' } };
}
