/** Finds the sandbox's programs on PATH, and installs from conda-forge or Debian those that are not there. */
import { accessSync, constants, existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { SandboxError } from './errors.js';
import { cacheDir } from './paths.js';
import { isAlive } from './process-groups.js';
import { Service, type ServiceSpec, type Site } from './service.js';

const CONDA_PACKAGES = {
  temporal: 'temporalio-cli=1.7.0',
  bwrap: 'bubblewrap=0.11.1',
  etcd: 'etcd=3.4.16',
  'kube-apiserver': 'kubernetes-server=1.34.3',
  'kube-controller-manager': 'kubernetes-server=1.34.3',
  'kube-scheduler': 'kubernetes-server=1.34.3',
  kubectl: 'kubernetes-client=1.34.3',
  helm: 'kubernetes-helm=4.2.0',
  kubelet: 'kubernetes-node=1.34.3',
  coredns: 'coredns=1.8.4',
  ptp: 'cni-plugins=1.3.0',
  'host-local': 'cni-plugins=1.3.0',
  loopback: 'cni-plugins=1.3.0',
};
/** conda-forge has no containerd and no busybox. */
const DEBIAN_PACKAGES = {
  containerd: 'containerd',
  'containerd-shim-runc-v2': 'containerd',
  ctr: 'containerd',
  runc: 'runc',
  busybox: 'busybox-static',
};
const PACKAGES = { ...CONDA_PACKAGES, ...DEBIAN_PACKAGES };
const PROGRAM_FOLDERS = ['bin', 'Library/bin', 'lib/cni', 'usr/bin', 'usr/sbin'];
export const CONDA_INSTALLERS = ['micromamba', 'mamba', 'conda'];
const PROGRESS_MS = 5000;

export type Program = keyof typeof PACKAGES;

interface Source {
  name: string;
  programs: Partial<Record<Program, string>>;
  installers: string[];
  advice: (packages: string) => string[];
  /** Leaves the packages unpacked in the folder `env` of `staging`. */
  command: (installer: string, packages: string[], staging: string) => Omit<ServiceSpec, 'name'>;
}

/** With package lists of its own, and with nothing installed, so that the host stays as it is and starts no service. */
const UNPACK_DEBIAN = `
  installer=$1; cd "$2"; shift 2; mkdir lists
  apt() { "$installer" -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" "$@"; }
  apt update
  apt download "$@"
  for file in *.deb; do dpkg --extract "$file" env; done`;

const SOURCES: Source[] = [
  {
    name: 'conda-forge',
    programs: CONDA_PACKAGES,
    installers: CONDA_INSTALLERS,
    advice: (packages) => [
      `Put them there, or install micromamba, mamba or conda, and it fetches ${packages} from conda-forge.`,
      'With a cluster of your own, such as kind, `jobset sandbox --context NAME` needs only temporal, and on Linux bwrap.',
    ],
    command: (program, packages, staging) => ({
      program,
      args: [
        'create',
        '--yes',
        '--prefix',
        join(staging, 'env'),
        '--override-channels',
        '--channel',
        'conda-forge',
        ...packages,
      ],
      env: { CONDA_PKGS_DIRS: join(staging, 'packages'), MAMBA_ROOT_PREFIX: join(staging, 'root') },
    }),
  },
  {
    name: "the system's apt sources",
    programs: DEBIAN_PACKAGES,
    installers: ['apt-get'],
    advice: (packages) => [`Put them there. Where there is apt-get, it fetches ${packages} itself.`],
    command: (apt, packages, staging) => ({
      program: 'sh',
      args: ['-ec', UNPACK_DEBIAN, 'sh', apt, staging, ...packages],
    }),
  },
];

/** `kubernetes` asks for the control plane of that version, whatever PATH has. */
export async function findPrograms<Name extends Program>(
  site: Site,
  names: Name[],
  kubernetes?: string,
): Promise<Record<Name, string>> {
  const packageOf = (name: Name): string =>
    kubernetes && name.startsWith('kube-') ? `kubernetes-server=${kubernetes}` : PACKAGES[name];
  // The links in the sandbox's own folder may be on PATH from an earlier run, and are about to be replaced.
  const folders = (process.env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => folder && folder !== join(site.dir, 'bin'));
  const find = (name: Name): string | undefined =>
    locate(name, [...(packageOf(name) === PACKAGES[name] ? folders : []), ...cachedFolders(packageOf(name))]);
  for (const source of SOURCES) {
    const missing = names.filter((name) => name in source.programs && !find(name));
    if (missing.length === 0) continue;
    const packages = [...new Set(missing.map(packageOf))].sort();
    const prefix = join(cacheDir(), packages.map(folderName).join('_'));
    if (!existsSync(prefix)) {
      const installer = source.installers.map((name) => locate(name, folders)).find(Boolean);
      const problem = `the sandbox needs programs that are not on PATH: ${missing.join(', ')}.`;
      if (!installer) throw new SandboxError([problem, ...source.advice(packages.join(' '))].join('\n'));
      site.log(`Installing ${packages.join(' ')} from ${source.name} into ${cacheDir()} (once)`);
      await install(site, prefix, (staging) => source.command(installer, packages, staging));
    }
    const lost = missing.find((name) => !find(name));
    if (lost) throw new SandboxError(`${prefix} lacks ${lost}; delete that folder to have it installed again`);
  }
  return Object.fromEntries(names.map((name) => [name, find(name)])) as Record<Name, string>;
}

/** Each install is a folder named for its packages, and serves whoever needs one of them later. */
function cachedFolders(pinned: string): string[] {
  const installs = existsSync(cacheDir()) ? readdirSync(cacheDir()) : [];
  return installs
    .filter((name) => name.split('_').includes(folderName(pinned)))
    .flatMap((name) => PROGRAM_FOLDERS.map((folder) => join(cacheDir(), name, folder)));
}

function folderName(pinned: string): string {
  return pinned.replace('=', '-');
}

/** Downloads and unpacks beside `prefix`, which appears only when it is whole. */
async function install(
  site: Site,
  prefix: string,
  command: (staging: string) => Omit<ServiceSpec, 'name'>,
): Promise<void> {
  const staging = join(cacheDir(), `partial-${process.pid}`);
  mkdirSync(cacheDir(), { recursive: true });
  removeAbandoned();
  mkdirSync(staging);
  const since = Date.now();
  const progress = setInterval(() => {
    site.log(`  ${Math.round((Date.now() - since) / 1000)} s: ${Math.round(sizeOf(staging) / 1e6)} MB on disk`);
  }, PROGRESS_MS);
  try {
    await new Service(site, { name: 'install-programs', ...command(staging) }).runToEnd();
    // Another sandbox may have been faster.
    if (!existsSync(prefix)) renameSync(join(staging, 'env'), prefix);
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

export function locate(name: string, folders: string[]): string | undefined {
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
