/** What real nodes ask of the machine and of the flags. It is checked before anything is fetched or started. */
import { accessSync, closeSync, constants, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { delimiter } from 'node:path';
import { SandboxError } from '../errors.js';
import { locate } from '../programs.js';
import { CONTROLLERS, hierarchies } from './cgroups.js';
import { run } from './run.js';
import type { RealNodes } from './settings.js';

const TOOLS = {
  unshare: 'util-linux',
  nsenter: 'util-linux',
  pivot_root: 'util-linux',
  mount: 'mount',
  ip: 'iproute2',
  tar: 'tar',
  find: 'findutils',
  ldd: 'libc-bin',
};
/** A node has these of its own. */
const NODE_FOLDERS = /^\/($|(dev|etc|proc|run|sys|var|\.node)(\/|$))/;

export async function checkRequirements({ images, hostPaths }: Required<RealNodes>): Promise<void> {
  images.forEach(checkArchive);
  hostPaths.forEach(checkHostPath);
  const missing = await whatIsMissing();
  if (missing) throw new SandboxError(`real nodes need ${missing}. Without --real-nodes, pods are simulated.`);
}

async function whatIsMissing(): Promise<string | undefined> {
  if (process.platform !== 'linux') return 'Linux';
  if (process.getuid?.() !== 0) return 'root, to give each node a cgroup and user IDs of its own';
  const folders = (process.env.PATH ?? '').split(delimiter);
  const tools = Object.entries(TOOLS).filter(([tool]) => !locate(tool, folders));
  if (tools.length > 0) return `on PATH: ${tools.map(([tool, from]) => `${tool} (from ${from})`).join(', ')}`;

  const all = hierarchies();
  const controllers = CONTROLLERS.filter((name) => !all.some((each) => each.controllers.includes(name)));
  if (controllers.length > 0) return `the cgroup controllers ${controllers.join(', ')}`;
  try {
    for (const { parent } of all) accessSync(parent, constants.W_OK);
  } catch (error) {
    return `to make cgroups (${(error as Error).message})`;
  }
  if (readFileSync('/proc/self/uid_map', 'utf8').trim().split(/\s+/)[2] !== '4294967295') {
    return "the host's own root, not that of a user namespace";
  }
  const namespaces = ['--user', '--net', '--mount', '--pid', '--uts', '--ipc', '--cgroup', '--fork'];
  return run('unshare', [...namespaces, 'true']).then(
    () => undefined,
    (error: Error) => `to make namespaces (${error.message})`,
  );
}

function checkArchive(file: string): void {
  const header = Buffer.alloc(262);
  try {
    const descriptor = openSync(file, 'r');
    readSync(descriptor, header);
    closeSync(descriptor);
  } catch (error) {
    throw new SandboxError(`cannot read the image archive ${file}: ${(error as Error).message}`);
  }
  if (header.subarray(257).toString() !== 'ustar') {
    throw new SandboxError(`${file} is no image archive; give an uncompressed tar file, as \`docker save\` writes`);
  }
}

function checkHostPath(folder: string): void {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new SandboxError(`cannot show ${folder} to the nodes: there is no such folder`);
  }
  if (NODE_FOLDERS.test(folder)) throw new SandboxError(`cannot show ${folder} to the nodes: they use that path`);
}
