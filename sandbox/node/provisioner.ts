/** A volume for each claim. The real controller binds the two. */
import type { V1PersistentVolume } from '@kubernetes/client-node';
import { chmod, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Kube, Resource } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { Claim, StoredMetadata, Wire } from '../../model/api/kubernetes.js';
import { claims } from '../../model/api/resources.js';
import { SANDBOX_PREFIX } from './settings.js';
import { persist, track } from './track.js';

type Volume = Wire<V1PersistentVolume> & { metadata: StoredMetadata };
const volumes: Resource<Volume> = { apiVersion: 'v1', plural: 'persistentvolumes' };

const PROVISIONER = `${SANDBOX_PREFIX}volumes`;
const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';

/** Keeps them in `dir`, from now until the signal. */
export async function provideVolumes(kube: Kube, dir: string, signal: AbortSignal): Promise<void> {
  const metadata = { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } };
  const classes = { apiVersion: 'storage.k8s.io/v1', plural: 'storageclasses' };
  await unless([409], kube.create(classes, {}, { metadata, provisioner: PROVISIONER }));
  await Promise.all([
    track(kube, claims, signal, (claim, deleted) => deleted || persist(() => provision(kube, dir, claim))),
    track(kube, volumes, signal, (volume) => persist(() => reclaim(kube, dir, volume))),
  ]);
}

export function claimFolder(dir: string, claimUid: string): string {
  return join(dir, 'volumes', claimUid);
}

/** Serves every class, so that a manifest written for a cloud's storage runs unchanged. */
async function provision(kube: Kube, dir: string, { metadata, spec }: Claim): Promise<void> {
  if (!spec || spec.volumeName || metadata.deletionTimestamp) return;
  const { namespace, name, uid } = metadata;
  await mkdir(claimFolder(dir, uid), { recursive: true });
  // A pod on a real node may run as any user.
  await chmod(claimFolder(dir, uid), 0o777);
  const volume = {
    metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: PROVISIONER } },
    spec: {
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid },
      capacity: spec.resources?.requests,
      accessModes: spec.accessModes,
      volumeMode: spec.volumeMode,
      storageClassName: spec.storageClassName,
      persistentVolumeReclaimPolicy: 'Delete',
      // Where every real node has that folder.
      hostPath: { path: claimFolder('/var', uid) },
    },
  };
  await unless([409], kube.create(volumes, {}, volume));
}

async function reclaim(kube: Kube, dir: string, { metadata, spec, status }: Volume): Promise<void> {
  const released = status?.phase === 'Released' && spec?.persistentVolumeReclaimPolicy === 'Delete';
  const claimUid = /^pvc-([\da-f-]+)$/.exec(metadata.name)?.[1];
  if (!released || !claimUid || metadata.annotations?.[PROVISIONED_BY] !== PROVISIONER) return;
  await rm(claimFolder(dir, claimUid), { recursive: true, force: true });
  if (!metadata.deletionTimestamp) await kube.delete(volumes, metadata);
}
