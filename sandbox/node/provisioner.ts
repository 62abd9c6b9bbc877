/** A volume for each claim. The real controller binds the two. */
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { V1PersistentVolume } from '@kubernetes/client-node';
import type { Kube, Resource } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { Claim, StoredMetadata, Wire } from '../../model/api/kubernetes.js';
import { SANDBOX_PREFIX } from './settings.js';

type Volume = Wire<V1PersistentVolume> & { metadata: StoredMetadata };
export const volumes: Resource<Volume> = { apiVersion: 'v1', plural: 'persistentvolumes' };

const PROVISIONER = `${SANDBOX_PREFIX}volumes`;
const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';

export async function registerStorageClass(kube: Kube): Promise<void> {
  const metadata = { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } };
  const classes = { apiVersion: 'storage.k8s.io/v1', plural: 'storageclasses' };
  await unless([409], kube.create(classes, {}, { metadata, provisioner: PROVISIONER }));
}

export function claimFolder(dir: string, claimUid: string): string {
  return join(dir, 'volumes', claimUid);
}

/** Serves every class, so that a manifest written for a cloud's storage runs unchanged. */
export async function provision(kube: Kube, { metadata, spec }: Claim): Promise<void> {
  if (!spec || spec.volumeName || metadata.deletionTimestamp) return;
  const { namespace, name, uid } = metadata;
  const volume = {
    metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: PROVISIONER } },
    spec: {
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid },
      capacity: spec.resources?.requests,
      accessModes: spec.accessModes,
      volumeMode: spec.volumeMode,
      storageClassName: spec.storageClassName,
      persistentVolumeReclaimPolicy: 'Delete',
      csi: { driver: 'sandbox.temporal-jobset.dev', volumeHandle: uid },
    },
  };
  await unless([409], kube.create(volumes, {}, volume));
}

export async function reclaim(kube: Kube, dir: string, { metadata, spec, status }: Volume): Promise<void> {
  const released = status?.phase === 'Released' && spec?.persistentVolumeReclaimPolicy === 'Delete';
  const claimUid = /^pvc-([\da-f-]+)$/.exec(metadata.name)?.[1];
  if (!released || !claimUid || metadata.annotations?.[PROVISIONED_BY] !== PROVISIONER) return;
  await rm(claimFolder(dir, claimUid), { recursive: true, force: true });
  if (!metadata.deletionTimestamp) await kube.delete(volumes, metadata);
}
