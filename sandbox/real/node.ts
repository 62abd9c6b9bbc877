/** One real node: a kubelet and containerd, in namespaces of their own. */
import { chmodSync, chownSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SandboxError } from '../errors.js';
import { topologyLabels } from '../node/nodes.js';
import { packageFile } from '../paths.js';
import { signalAll } from '../process-groups.js';
import { Service, type Site } from '../service.js';
import type { Cgroups } from './cgroups.js';
import { connectNode } from './network.js';
import { configFiles } from './node-config.js';
import { run } from './run.js';
import { NODE_PROGRAMS, NODE_ROOT_ID, nodeIp, nodeName, REAL_FOLDER, type RealNodeSettings } from './settings.js';

export type NodeState = 'up' | 'down' | 'frozen';

export class RealNode {
  private changes = Promise.resolve();
  private state: NodeState = 'down';

  private constructor(
    readonly name: string,
    private readonly folder: string,
    private readonly service: Service,
    private readonly cgroups: Cgroups,
  ) {}

  static async create(site: Site, settings: RealNodeSettings, cgroups: Cgroups, index: number): Promise<RealNode> {
    const { dir, programs, hostPaths } = settings;
    const name = nodeName(index);
    const [folder, volumes] = [join(dir, REAL_FOLDER, name), join(dir, REAL_FOLDER, 'volumes')];
    for (const path of [volumes, ...['root', 'var', 'etc', 'etc/cni'].map((each) => join(folder, each))]) {
      mkdirSync(path, { recursive: true });
      chownSync(path, NODE_ROOT_ID, NODE_ROOT_ID);
    }
    for (const [file, content] of Object.entries(configFiles(settings, index))) {
      writeFileSync(join(folder, 'etc', file), content);
      chmodSync(join(folder, 'etc', file), 0o644);
    }
    const socket = join(REAL_FOLDER, name, 'var/containerd.sock');
    const service = new Service(site, {
      name,
      program: 'unshare',
      args: [
        ...['--mount', 'sh', packageFile('sandbox/real/boot.sh')],
        ...[packageFile('sandbox/real/init.sh'), '/.node/init.sh'],
        ...NODE_PROGRAMS.flatMap((program) => [programs[program], `/.node/bin/${program}`]),
        ...hostPaths.flatMap((path) => [path, path]),
      ],
      env: {
        NODE: name,
        NODE_IP: nodeIp(index),
        LABELS: Object.entries(topologyLabels(index))
          .map((label) => label.join('='))
          .join(','),
        FOLDER: folder,
        VOLUMES: volumes,
        OWNER: String(NODE_ROOT_ID),
        NAMESPACES: String(await connectNode(site.groups, index)),
        CGROUPS: cgroups.all.map(({ path }) => path).join('\n'),
        HIERARCHIES: cgroups.all.map((hierarchy) => hierarchy.name).join(' '),
      },
      leftovers: [socket],
      ready: (output) => existsSync(join(dir, socket)) && output().includes('Started kubelet'),
    });
    return new RealNode(name, folder, service, cgroups);
  }

  /** Changes are made one after the other. */
  become(state: NodeState): Promise<void> {
    const change = this.changes.then(() => this.enter(state));
    this.changes = change.catch(() => undefined);
    return change;
  }

  async load(ctr: string, archive: string): Promise<void> {
    // The socket's whole path may be too long.
    const containerd = ['--address', '/proc/self/cwd/containerd.sock', '--namespace', 'k8s.io'];
    await run(ctr, [...containerd, 'images', 'import', archive], { cwd: join(this.folder, 'var') }).catch(
      (error: Error) => {
        throw new SandboxError(`cannot load the image archive ${archive}: ${error.message}`);
      },
    );
  }

  private async enter(state: NodeState): Promise<void> {
    if (state === this.state) return;
    if (state === 'down') {
      await this.service.stop(0);
      // The next start must not meet the last one's containerd.
      while (this.cgroups.processesOf(this.name).length > 0) await sleep(50);
    } else {
      await this.service.start();
      // Not the cgroup freezer, whose processes would outlast a SIGKILL of the sandbox. Children come first, since
      // `unshare` stops itself whenever it finds its child stopped.
      signalAll(() => this.cgroups.processesOf(this.name).reverse(), state === 'frozen' ? 'SIGSTOP' : 'SIGCONT');
    }
    this.state = state;
  }
}
