/** Images made of this machine's files, since the nodes can reach no registry. */
import { createHash } from 'node:crypto';
import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { run } from './run.js';

export const SHELL_IMAGE = 'docker.io/library/busybox:latest';
export const NODE_IMAGE = 'localhost/node:latest';

/** Parts of glibc that Node.js may not need itself, though its addons do. */
const ADDON_LIBRARIES = ['libdl.so.2', 'libpthread.so.0', 'librt.so.1'];

/** Writes an archive with both images. */
export async function writeImages(archive: string, busybox: string): Promise<void> {
  const staging = `${archive}.parts`;
  rmSync(staging, { recursive: true, force: true });
  const shell = await layer(staging, 'shell', async (root) => {
    await addProgram(root, busybox, '/bin/busybox');
    const applets = (await run(busybox, ['--list'])).split('\n').filter((name) => name && name !== 'busybox');
    for (const name of applets) symlinkSync('busybox', join(root, 'bin', name));
    for (const folder of ['etc', 'root', 'tmp', 'usr/bin']) mkdirSync(join(root, folder), { recursive: true });
    symlinkSync('/bin/busybox', join(root, 'usr/bin/env'));
    chmodSync(join(root, 'tmp'), 0o1777);
    writeFileSync(join(root, 'etc/passwd'), 'root:x:0:0::/root:/bin/sh\n');
    writeFileSync(join(root, 'etc/group'), 'root:x:0:\n');
  });
  const node = await layer(staging, 'node', (root) =>
    addProgram(root, process.execPath, '/usr/local/bin/node', ADDON_LIBRARIES),
  );
  const manifest = [
    // The shell's image is also that of each pod's sandbox, whose one process has to stay.
    image(staging, SHELL_IMAGE, [shell], ['sleep', 'infinity']),
    image(staging, NODE_IMAGE, [shell, node], ['node']),
  ];
  writeFileSync(join(staging, 'manifest.json'), JSON.stringify(manifest));
  await run('tar', ['--create', '--file', archive, '--directory', staging, '.']);
  rmSync(staging, { recursive: true });
}

interface Layer {
  file: string;
  digest: string;
}

async function layer(staging: string, name: string, fill: (root: string) => Promise<void>): Promise<Layer> {
  const [root, file] = [join(staging, name), `${name}.tar`];
  await fill(root);
  // The same files give the same digest, so a node that has the layer does not unpack it again.
  const same = ['--sort=name', '--mtime=@0', '--owner=0', '--group=0', '--numeric-owner', '--mode=a+rX'];
  await run('tar', ['--create', ...same, '--file', join(staging, file), '--directory', root, '.']);
  rmSync(root, { recursive: true });
  return { file, digest: sha256(readFileSync(join(staging, file))) };
}

function image(staging: string, name: string, layers: Layer[], command: string[]): object {
  const config = JSON.stringify({
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: { Env: ['PATH=/usr/local/bin:/usr/bin:/bin'], Cmd: command },
    rootfs: { type: 'layers', diff_ids: layers.map(({ digest }) => `sha256:${digest}`) },
    // buildah cannot build on an image whose history does not list its layers.
    history: layers.map(({ file }) => ({ created_by: file })),
  });
  const file = `${sha256(config)}.json`;
  writeFileSync(join(staging, file), config);
  return { Config: file, RepoTags: [name], Layers: layers.map((each) => each.file) };
}

/** With the shared libraries that it loads, and those named in `siblings` that lie beside them. */
async function addProgram(root: string, program: string, path: string, siblings: string[] = []): Promise<void> {
  // ldd fails for a static program.
  const loaded = (await run('ldd', [program]).catch(() => '')).match(/\/.*(?= \(0x)/g) ?? [];
  const beside = loaded.flatMap((library) => siblings.map((name) => join(dirname(library), name))).filter(existsSync);
  cpSync(program, join(root, path), { dereference: true });
  for (const library of new Set([...loaded, ...beside])) cpSync(library, join(root, library), { dereference: true });
}

function sha256(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}
