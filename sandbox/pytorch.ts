/** PyTorch from conda-forge. Real nodes have no registry, so their pods get it from the host. */
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDir } from '../../sandbox/paths.js';

export const TORCH = join(cacheDir(), 'pytorch');
export const HOST_PATHS = [TORCH, '/usr/lib/x86_64-linux-gnu'];

export function installTorch() {
  if (existsSync(join(TORCH, 'bin/torchrun'))) return;
  const packages = ['python=3.12', 'pytorch-cpu', 'numpy'];
  execFileSync('micromamba', ['create', '-qy', '-p', TORCH, '-c', 'conda-forge', ...packages], { stdio: 'inherit' });
}

/** For the spec of a pod with one container. */
export function withTorch(pod) {
  const [main] = pod.containers;
  pod.volumes.push(...HOST_PATHS.map((path, i) => ({ name: `host-${i}`, hostPath: { path } })));
  main.volumeMounts.push(...HOST_PATHS.map((mountPath, i) => ({ name: `host-${i}`, mountPath })));
  main.env.push({ name: 'PATH', value: `${TORCH}/bin:/bin` });
  main.image = 'localhost/node';
  return pod;
}
