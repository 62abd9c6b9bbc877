/** Finds the sandbox's programs on PATH, and installs from conda-forge those that are not there. */
import { accessSync, constants, existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { SandboxError } from './errors.js';
import { cacheDir } from './paths.js';
import { Service, type Site } from './service.js';

const PACKAGES = {
  temporal: 'temporalio-cli=1.7.0',
  etcd: 'etcd=3.4.16',
  'kube-apiserver': 'kubernetes-server=1.34.3',
  'kube-controller-manager': 'kubernetes-server=1.34.3',
  'kube-scheduler': 'kubernetes-server=1.34.3',
  kubectl: 'kubernetes-client=1.34.3',
};
const INSTALLERS = ['micromamba', 'mamba', 'conda'];
const PROGRESS_MS = 5000;

export type Program = keyof typeof PACKAGES;

export async function findPrograms<Name extends Program>(site: Site, names: Name[]): Promise<Record<Name, string>> {
  // The links in the sandbox's own folder may be on PATH from an earlier run, and are about to be replaced.
  const folders = (process.env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => folder && folder !== join(site.dir, 'bin'));
  const find = (name: Name): string | undefined => locate(name, [...folders, ...cachedFolders(name)]);
  const missing = names.filter((name) => !find(name));
  if (missing.length > 0) {
    const packages = [...new Set(missing.map((name) => PACKAGES[name]))].sort();
    const prefix = join(cacheDir(), packages.map(folderName).join('_'));
    if (!existsSync(prefix)) await install(site, installerFor(missing, packages, folders), packages, prefix);
    const lost = missing.find((name) => !find(name));
    if (lost) throw new SandboxError(`${prefix} lacks ${lost}; delete that folder to have it installed again`);
  }
  return Object.fromEntries(names.map((name) => [name, find(name)])) as Record<Name, string>;
}

/** Each install is a folder named for its packages, and serves whoever needs one of them later. */
function cachedFolders(program: Program): string[] {
  const installs = existsSync(cacheDir()) ? readdirSync(cacheDir()) : [];
  return installs
    .filter((name) => name.split('_').includes(folderName(PACKAGES[program])))
    .flatMap((name) => [join(cacheDir(), name, 'bin'), join(cacheDir(), name, 'Library', 'bin')]);
}

function folderName(pinned: string): string {
  return pinned.replace('=', '-');
}

function installerFor(missing: Program[], packages: string[], folders: string[]): string {
  const installer = INSTALLERS.map((name) => locate(name, folders)).find(Boolean);
  if (installer) return installer;
  throw new SandboxError(
    [
      `the sandbox needs programs that are not on PATH: ${missing.join(', ')}.`,
      `Put them there, or install micromamba, mamba or conda, and it fetches ${packages.join(' ')} from conda-forge.`,
      'With a cluster of your own, such as kind, `jobset sandbox --context NAME` needs only temporal.',
    ].join('\n'),
  );
}

/** Downloads and unpacks beside `prefix`, which appears only when it is whole. */
async function install(site: Site, installer: string, packages: string[], prefix: string): Promise<void> {
  const staging = join(cacheDir(), `partial-${process.pid}`);
  mkdirSync(cacheDir(), { recursive: true });
  removeAbandoned();
  site.log(`Installing ${packages.join(' ')} from conda-forge into ${cacheDir()} (once)`);
  const since = Date.now();
  const progress = setInterval(() => {
    site.log(`  ${Math.round((Date.now() - since) / 1000)} s: ${Math.round(sizeOf(staging) / 1e6)} MB on disk`);
  }, PROGRESS_MS);
  const built = join(staging, 'env');
  try {
    await new Service(site, {
      name: 'install-programs',
      program: installer,
      args: ['create', '--yes', '--prefix', built, '--override-channels', '--channel', 'conda-forge', ...packages],
      env: { CONDA_PKGS_DIRS: join(staging, 'packages'), MAMBA_ROOT_PREFIX: join(staging, 'root') },
    }).runToEnd();
    // Another sandbox may have been faster.
    if (!existsSync(prefix)) renameSync(built, prefix);
  } finally {
    clearInterval(progress);
    rmSync(staging, { recursive: true, force: true });
  }
}

function removeAbandoned(): void {
  for (const name of readdirSync(cacheDir())) {
    const owner = Number(/^partial-(\d+)$/.exec(name)?.[1]);
    if (owner && (owner === process.pid || !isAlive(owner))) rmSync(join(cacheDir(), name), { recursive: true });
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function sizeOf(path: string): number {
  try {
    const sizes = readdirSync(path, { withFileTypes: true }).map((entry) => {
      const file = join(path, entry.name);
      if (!entry.isFile()) return entry.isDirectory() ? sizeOf(file) : 0;
      const { size, nlink } = statSync(file);
      return size / nlink;
    });
    return sizes.reduce((sum, size) => sum + size, 0);
  } catch {
    // The installer moves things as we count.
    return 0;
  }
}

function locate(name: string, folders: string[]): string | undefined {
  const files = folders.map((folder) => resolve(folder, process.platform === 'win32' ? `${name}.exe` : name));
  return files.find((file) => {
    try {
      accessSync(file, constants.X_OK);
      return statSync(file).isFile();
    } catch {
      return false;
    }
  });
}
