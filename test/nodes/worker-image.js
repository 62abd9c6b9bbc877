// Builds deploy/Dockerfile with buildah, on a base that is made of this machine's files.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cacheDir, packageFile } from '../../dist/sandbox/paths.js';
import { ProcessGroups } from '../../dist/sandbox/process-groups.js';
import { findPrograms } from '../../dist/sandbox/programs.js';
import { NODE_IMAGE, writeImages } from '../../dist/sandbox/real/images.js';
import { Service } from '../../dist/sandbox/service.js';

export const WORKER_IMAGE = /image: (\S+)/.exec(readFileSync(packageFile('deploy/worker.yaml'), 'utf8'))[1];

/** Gives the archive. The last one is kept, and serves until something that goes into it changes. */
export async function workerImage(log) {
  const folder = join(cacheDir(), 'worker-image');
  const archive = join(folder, `${digestOfInputs()}.tar`);
  if (existsSync(archive)) return archive;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const dir = mkdtempSync(join(tmpdir(), 'jobset-image-'));
  mkdirSync(join(dir, 'logs'));
  const site = { dir, groups: new ProcessGroups(), log, signal: new AbortController().signal };
  try {
    await build(site, `${archive}.new`);
    renameSync(`${archive}.new`, archive);
    return archive;
  } finally {
    await site.groups.close();
    rmSync(dir, { recursive: true, force: true });
  }
}

async function build(site, archive) {
  const programs = await findPrograms(site, ['busybox']);
  site.log(`Building ${WORKER_IMAGE} from deploy/Dockerfile`);
  const inSite = (name, content) => (writeFileSync(join(site.dir, name), content), join(site.dir, name));
  const policy = inSite('policy.json', JSON.stringify({ default: [{ type: 'insecureAcceptAnything' }] }));
  const storage = ['--root', join(site.dir, 'storage'), '--runroot', join(site.dir, 'run'), '--storage-driver=overlay'];
  const buildah = (command, ...args) =>
    new Service(site, {
      name: 'buildah',
      // So that the host sees none of its mounts.
      program: 'unshare',
      args: ['--mount', 'buildah', ...storage, command, '--signature-policy', policy, ...args],
      env: { BUILDAH_ISOLATION: 'chroot', TMPDIR: site.dir },
    }).runToEnd();

  // npm in the build gets its packages as the one here does.
  const npm = JSON.parse(execFileSync('npm', ['config', 'list', '--json']));
  const roots = npm.cafile ?? process.env.NODE_EXTRA_CA_CERTS;
  const npmrc = [`registry=${npm.registry}`, 'prefer-offline=true', ...(roots ? ['cafile=/root/roots.pem'] : [])];
  const volumes = [
    `--volume=${inSite('npmrc', npmrc.join('\n'))}:/root/.npmrc:ro`,
    `--volume=${npm.cache}:/root/.npm`,
    ...(roots ? [`--volume=${roots}:/root/roots.pem:ro`] : []),
  ];

  await writeImages(join(site.dir, 'own.tar'), programs.busybox);
  await buildah('pull', `docker-archive:own.tar:${NODE_IMAGE}`);
  const [base, npmFolder] = [packageFile('test/nodes/base.Dockerfile'), join(process.env.npm_execpath, '../..')];
  await buildah('build', '--pull=never', '--tag=base', '--file', base, npmFolder);
  const output = `--tag=docker-archive:${archive}:${WORKER_IMAGE}`;
  const file = ['--file', packageFile('deploy/Dockerfile'), '--build-arg=BASE=localhost/base'];
  await buildah('build', '--pull=never', output, ...file, ...volumes, packageFile('.'));
}

function digestOfInputs() {
  const filesIn = (folder) =>
    readdirSync(packageFile(folder), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath ?? entry.path, entry.name));
  const single = [
    'package.json',
    'package-lock.json',
    '.dockerignore',
    'test/nodes/base.Dockerfile',
    'test/nodes/worker-image.js',
  ];
  const files = [...filesIn('dist'), ...filesIn('deploy'), ...single.map(packageFile)].sort();
  return files
    .reduce((hash, file) => hash.update(readFileSync(file)), createHash('sha256').update(process.version))
    .digest('hex');
}
