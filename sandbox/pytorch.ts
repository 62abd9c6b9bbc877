/** PyTorch from conda-forge. Real nodes have no registry, so their pods get it from the host. */
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { machine } from 'node:os';
import { delimiter, join } from 'node:path';
import type { JobSpec } from '../model/api/kubernetes.js';
import { SandboxError } from './errors.js';
import { cacheDir } from './paths.js';
import { CONDA_INSTALLERS, locate } from './programs.js';
import { NODE_IMAGE } from './real/images.js';

type PodSpec = NonNullable<JobSpec['template']['spec']>;

export const TORCH = join(cacheDir(), 'pytorch');
export const HOST_PATHS = [TORCH, `/usr/lib/${machine()}-linux-gnu`];

/** In its final place, since its scripts name their interpreter. */
export function installTorch(): void {
  if (existsSync(join(TORCH, 'bin/torchrun'))) return;
  const folders = (process.env.PATH ?? '').split(delimiter);
  const installer = CONDA_INSTALLERS.map((name) => locate(name, folders)).find(Boolean);
  if (!installer) throw new SandboxError('install micromamba, mamba or conda, which fetches PyTorch from conda-forge');
  const packages = ['python=3.12', 'pytorch-cpu', 'numpy'];
  const args = ['create', '--yes', '--quiet', '--prefix', TORCH, '--override-channels', '--channel', 'conda-forge'];
  execFileSync(installer, [...args, ...packages], { stdio: 'inherit' });
}

export function withTorch(pod: PodSpec): PodSpec {
  const volumes = HOST_PATHS.map((path, i) => ({ name: `host-${i}`, hostPath: { path } }));
  const containers = pod.containers.map(({ env = [], volumeMounts = [], ...container }) => ({
    ...container,
    image: NODE_IMAGE,
    env: [...env, { name: 'PATH', value: `${TORCH}/bin:/bin` }],
    volumeMounts: [...volumeMounts, ...volumes.map(({ name, hostPath }) => ({ name, mountPath: hostPath.path }))],
  }));
  return { ...pod, containers, volumes: [...(pod.volumes ?? []), ...volumes] };
}
