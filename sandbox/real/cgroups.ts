/** The one cgroup in each hierarchy that holds all the nodes, and which goes when this process does. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { packageFile } from '../paths.js';
import { isAlive } from '../process-groups.js';

const MOUNT = '/sys/fs/cgroup';
const PREFIX = 'jobset-sandbox-';

/** Those that a kubelet needs. */
export const CONTROLLERS = ['cpu', 'cpuset', 'memory', 'pids'];

export interface Hierarchy {
  /** As /proc/self/cgroup has it, such as `cpu,cpuacct`. Empty for cgroup v2. */
  name: string;
  controllers: string[];
  /** The cgroup under which we make ours. */
  parent: string;
}

export function hierarchies(mount = MOUNT): Hierarchy[] {
  const unified = join(mount, 'cgroup.controllers');
  // In v2 a cgroup that holds processes, as the caller's does, cannot hand its controllers on.
  if (existsSync(unified)) return [{ name: '', controllers: words(unified), parent: mount }];
  const mounts = readFileSync('/proc/self/mountinfo', 'utf8')
    .split('\n')
    .map((line) => line.split(' '))
    .filter((fields) => fields.at(-3) === 'cgroup');
  return [...readFileSync('/proc/self/cgroup', 'utf8').matchAll(/^\d+:([^:]+):(.*)$/gm)].flatMap(
    ([, name = '', own = '']) => {
      const controllers = name.split(',');
      const [, , , root = '', point] =
        mounts.find((m) =>
          m
            .at(-1)
            ?.split(',')
            .includes(controllers[0] ?? ''),
        ) ?? [];
      // In a container, what is mounted may be only a part of the hierarchy.
      return point ? [{ name, controllers, parent: join(point, own.slice(root.length)) }] : [];
    },
  );
}

export class Cgroups {
  readonly all = hierarchies().map((each) => ({ ...each, path: join(each.parent, `${PREFIX}${process.pid}`) }));
  /** In a session of its own, it outlives a SIGKILL of this process and of its group. */
  private readonly remover = spawn(
    'sh',
    [packageFile('sandbox/real/remove-cgroups.sh'), ...this.all.flatMap(({ path, parent }) => [path, ...left(parent)])],
    { detached: true, stdio: ['pipe', 'ignore', 'inherit'] },
  );

  constructor() {
    for (const { name, controllers, parent, path } of this.all) {
      mkdirSync(path, { recursive: true });
      const write = (file: string, value: string | Buffer): void => writeFileSync(join(path, file), value);
      if (name === '') {
        // A cgroup has only the controllers that its parent hands on, and systemd hands on no more than it uses.
        handOn(parent, CONTROLLERS);
        handOn(path, words(join(path, 'cgroup.controllers')));
      } else if (controllers.includes('cpuset')) {
        // A new cpuset has no CPUs and no memory, and so takes no process.
        for (const file of ['cpuset.cpus', 'cpuset.mems']) write(file, readFileSync(join(parent, file)));
        write('cgroup.clone_children', '1');
      }
    }
  }

  /** Every process of a node, those of its containers included. */
  processesOf(node: string): number[] {
    const { path = '' } = this.all.find(({ controllers }) => controllers.includes('pids')) ?? {};
    return subfolders(path)
      .filter((boot) => basename(boot).startsWith(`${node}.`))
      .flatMap(processesIn);
  }

  /** Resolves when they are gone, which takes the end of all their processes. */
  async remove(): Promise<void> {
    this.remover.stdin.end();
    await once(this.remover, 'exit');
  }
}

function handOn(cgroup: string, controllers: string[]): void {
  writeFileSync(join(cgroup, 'cgroup.subtree_control'), controllers.map((each) => `+${each}`).join(' '));
}

/** Those of a sandbox whose remover was killed too. */
function left(parent: string): string[] {
  return subfolders(parent).filter((path) => {
    const name = basename(path);
    return name.startsWith(PREFIX) && !isAlive(Number(name.slice(PREFIX.length)));
  });
}

function processesIn(cgroup: string): number[] {
  try {
    return [...words(join(cgroup, 'cgroup.procs')).map(Number), ...subfolders(cgroup).flatMap(processesIn)];
  } catch {
    // The kubelet removes a pod's cgroup as we read it.
    return [];
  }
}

function subfolders(path: string): string[] {
  const entries = readdirSync(path, { withFileTypes: true });
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(path, name));
}

function words(file: string): string[] {
  return readFileSync(file, 'utf8').match(/\S+/g) ?? [];
}
