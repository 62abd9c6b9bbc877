/**
 * A folder stands for each container's root. Nothing can be mounted without privileges, so a volume is a link in
 * that folder, and a command reaches it by a relative path.
 */
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Kube } from '../../kube/client.js';
import type { Pod, PodSpec } from '../../model/api/kubernetes.js';
import { claims } from '../../model/api/resources.js';
import { fieldOf, readData } from './environment.js';
import { claimFolder } from './provisioner.js';
import type { Container } from './runtime.js';

type Volume = NonNullable<PodSpec['volumes']>[number];

export function podFolder(dir: string, uid: string): string {
  return join(dir, 'pods', uid);
}

/** Gives the container's working directory. */
export async function mountVolumes(kube: Kube, dir: string, pod: Pod, container: Container): Promise<string> {
  const root = join(podFolder(dir, pod.metadata.uid), 'containers', container.name);
  const outerFirst = (container.volumeMounts ?? []).toSorted((a, b) => a.mountPath.length - b.mountPath.length);
  for (const { name, mountPath, subPath = '' } of outerFirst) {
    const volume = pod.spec.volumes?.find((each) => each.name === name);
    const link = within(root, mountPath);
    if (!volume || existsSync(link)) continue;
    const source = within(await fill(kube, dir, pod, volume), subPath);
    if (!existsSync(source)) mkdirSync(source, { recursive: true });
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(source, link);
  }
  const cwd = within(root, container.workingDir ?? '/');
  mkdirSync(cwd, { recursive: true });
  return cwd;
}

/** Gives the folder that holds the volume. A kind that we do not know is an empty folder. */
async function fill(kube: Kube, dir: string, pod: Pod, volume: Volume): Promise<string> {
  const { persistentVolumeClaim, hostPath, configMap, secret, downwardAPI } = volume;
  if (hostPath) return within(join(dir, 'host'), hostPath.path);
  if (persistentVolumeClaim) {
    const name = persistentVolumeClaim.claimName;
    const claim = await kube.get(claims, { namespace: pod.metadata.namespace, name });
    if (!claim) throw new Error(`persistentvolumeclaim "${name}" not found`);
    return claimFolder(dir, claim.metadata.uid);
  }

  const folder = join(podFolder(dir, pod.metadata.uid), 'volumes', volume.name);
  const write = (path: string, content: string | Buffer = '', mode = 0o644): void => {
    const file = within(folder, path);
    mkdirSync(dirname(file), { recursive: true });
    if (!existsSync(file)) writeFileSync(file, content, { mode });
  };
  const source = configMap ?? (secret && { ...secret, name: secret.secretName });
  if (source) {
    const data = await readData(kube, pod, configMap ? 'configmaps' : 'secrets', source);
    const items = source.items ?? [...data.keys()].map((key) => ({ key, path: key, mode: undefined }));
    for (const { key, path, mode } of items) write(path, data.get(key), mode ?? source.defaultMode);
  }
  for (const { path, fieldRef } of downwardAPI?.items ?? []) write(path, fieldRef && fieldOf(pod, fieldRef.fieldPath));
  return folder;
}

/** As at a real root, `..` leads no further up. */
function within(root: string, path: string): string {
  return join(root, join('/', path, '.')).replace(/\/$/, '');
}
