/** The PersistentVolumeClaims of a JobSet. */
import { differences } from '../api/differences.js';
import type { ClaimSpec, PodSpec } from '../api/kubernetes.js';
import type { Immutable } from '../json.js';

export function claimName(template: string, jobSet: string): string {
  return `${template}-${jobSet}`;
}

export function mountedNames(pod: PodSpec | undefined): Set<string> {
  const containers = [...(pod?.initContainers ?? []), ...(pod?.containers ?? [])];
  return new Set(containers.flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)));
}

/** Whether a claim that exists is the one that the template would have made. */
export function claimsAgree(wanted: Immutable<ClaimSpec>, existing: ClaimSpec): boolean {
  const comparable = (spec: typeof wanted): object => ({
    ...spec,
    accessModes: spec.accessModes?.toSorted(),
    volumeMode: spec.volumeMode ?? 'Filesystem',
  });
  const filledIn = {
    ...wanted,
    volumeName: wanted.volumeName || existing.volumeName,
    storageClassName: wanted.storageClassName ?? existing.storageClassName,
    volumeAttributesClassName: wanted.volumeAttributesClassName ?? existing.volumeAttributesClassName,
    // The API server copies whichever of these two is given into the other.
    dataSource: wanted.dataSource ?? (wanted.dataSourceRef && existing.dataSource),
    dataSourceRef: wanted.dataSourceRef ?? (wanted.dataSource && existing.dataSourceRef),
  };
  return differences(comparable(filledIn), comparable(existing)).next().done === true;
}
