/** A Kubernetes control plane, a Temporal server and a worker on this machine. */
import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { DEFAULT_TASK_QUEUE } from '../model/api/names.js';
import { backUpEtcd, type ClusterPlan, hasInstallation, reachCluster, startCluster } from './cluster.js';
import { SandboxError } from './errors.js';
import { behindGate, canMakeNetwork } from './gate/service.js';
import { infoFile, type SandboxInfo } from './info.js';
import { lock } from './lock.js';
import { closeNamespaces, ensureNamespace } from './namespace.js';
import { defaultDir, packageFile } from './paths.js';
import { choosePorts, LOOPBACK } from './ports.js';
import { ProcessGroups } from './process-groups.js';
import { findPrograms } from './programs.js';
import { checkRequirements } from './real/requirements.js';
import { REAL_FOLDER, REAL_PROGRAMS, type RealNodes } from './real/settings.js';
import { Service, type ServiceSpec, type Site } from './service.js';
import { readJson, writePrivate } from './store.js';
import { temporal } from './temporal.js';

export interface SandboxOptions {
  /** Holds its data, from one run to the next. */
  dir?: string;
  /** Runs containers' commands as local processes: in all namespaces, or in those listed. */
  runCommands?: boolean | string[];
  /** Runs pods as containers, under real kubelets. */
  realNodes?: RealNodes;
  /** Uses this context of the user's kubeconfig, and starts no control plane. */
  context?: string;
  /** The version of the control plane, such as 1.30.3. */
  kubernetes?: string;
  /** Defaults to true. */
  worker?: boolean;
  /** As the worker's flags of these names. */
  notify?: string[];
  recoveryHook?: string[];
  log?: (line: string) => void;
  /** Gives up starting. */
  signal?: AbortSignal;
}

/** For tests of faults. A stop is a SIGKILL; a start resolves when the server is ready, on its old port. */
export interface SandboxControls {
  stopApiServer(): Promise<void>;
  startApiServer(): Promise<void>;
  /** Gives a function that takes the cluster back to this moment. Pods are started anew. */
  backUpEtcd(): Promise<() => Promise<void>>;
  stopTemporal(): Promise<void>;
  startTemporal(options?: { wipe?: boolean }): Promise<void>;
}

export interface Sandbox extends SandboxControls {
  info: SandboxInfo;
  stop(): Promise<void>;
}

const CONTROL_PLANE = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl'] as const;

export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  options.signal?.throwIfAborted();
  const realNodes = options.realNodes && {
    count: options.realNodes.count,
    images: (options.realNodes.images ?? []).map((file) => resolve(file)),
    hostPaths: (options.realNodes.hostPaths ?? []).map((folder) => resolve(folder)),
  };
  if (realNodes) await checkRequirements(realNodes);
  const dir = resolve(options.dir ?? defaultDir(Boolean(realNodes)));
  claimFolder(dir);
  if (options.context === undefined) keepKindOfNodes(dir, Boolean(realNodes));
  const unlock = await lock(dir);
  rmSync(infoFile(dir), { force: true });

  const ending = new AbortController();
  const site: Site = { dir, groups: new ProcessGroups(), log: options.log ?? (() => undefined), signal: ending.signal };
  const services: Service[] = [];
  const start = async (spec: ServiceSpec): Promise<Service> => {
    const service = new Service(site, spec);
    services.unshift(service);
    await service.start();
    return service;
  };
  const shutDown = async (): Promise<void> => {
    ending.abort();
    rmSync(infoFile(dir), { force: true });
    for (const service of services) await service.stop();
    await site.groups.close();
    unlock();
  };
  let stopped: Promise<void> | undefined;
  const stop = (): Promise<void> => (stopped ??= shutDown());
  const giveUp = (): void => void stop();

  options.signal?.addEventListener('abort', giveUp);
  try {
    const sandbox = await bringUp(site, { ...options, realNodes }, start);
    ending.signal.throwIfAborted();
    writePrivate(infoFile(dir), sandbox.info);
    return { ...sandbox, stop };
  } catch (error) {
    await stop();
    options.signal?.throwIfAborted();
    throw error;
  } finally {
    options.signal?.removeEventListener('abort', giveUp);
  }
}

async function bringUp(
  site: Site,
  options: SandboxOptions & Pick<ClusterPlan, 'realNodes'>,
  start: (spec: ServiceSpec) => Promise<Service>,
): Promise<Omit<Sandbox, 'stop'>> {
  const { context, runCommands = false, realNodes, worker = true } = options;
  const { dir } = site;
  const own = context === undefined ? undefined : await reachCluster(context);
  const ofGate = process.platform === 'linux' ? (['bwrap'] as const) : [];
  const ofCluster = own ? [] : [...CONTROL_PLANE, ...(realNodes ? REAL_PROGRAMS : [])];
  const programs = await findPrograms(site, ['temporal', ...ofGate, ...ofCluster], options.kubernetes);
  const gated = ofGate.length > 0 && (await canMakeNetwork(programs.bwrap));
  if (!gated) site.log('Temporal cannot be kept from other users of this machine, so no namespace is open to it');
  const ports = await choosePorts(dir);
  // A task queue serves one cluster, so each cluster gets a Temporal of its own.
  const database = join(dir, own ? `temporal-${encodeURIComponent(own.uid)}.db` : 'temporal.db');

  site.log(own ? `Starting Temporal, for the cluster of the context ${context}` : 'Starting Kubernetes and Temporal');
  const server = temporal(programs.temporal, ports, database);
  const [cluster, temporalServer] = await Promise.all([
    own ?? startCluster({ dir, ports, programs, runCommands, realNodes, start }),
    start(gated ? behindGate(programs.bwrap, ports, server) : server),
  ]);
  const info: SandboxInfo = {
    dir,
    pid: process.pid,
    ...cluster.access,
    temporalAddress: `${LOOPBACK}:${ports.temporal}`,
    taskQueue: own ? ownTaskQueue(dir) : DEFAULT_TASK_QUEUE,
    gated,
    uiAddress: `http://${LOOPBACK}:${ports.ui}`,
    bin: linkPrograms(dir, { jobset: packageFile('dist/cli/main.js'), ...programs }),
    runCommands,
    realNodes: realNodes?.count,
    worker,
  };
  if (!own) await (gated ? ensureNamespace(info, 'default') : closeNamespaces(info));
  if (worker) {
    site.log('Starting the worker');
    await new Service(site, jobsetCommand('install', info, info.kubeconfig)).runToEnd();
    const ready = (output: () => string): boolean => output().includes('"worker ready"');
    const guest = own !== undefined && (await hasInstallation(info));
    if (guest) site.log(`The cluster has other workers, so this one runs only what \`jobset apply\` gives it`);
    const flags = guest ? ['--assigned-only'] : [];
    const command = jobsetCommand('worker', info, info.workerKubeconfig, flags);
    // Other users of the machine can read a process's arguments.
    const given = { JOBSET_NOTIFY: options.notify?.join(), JOBSET_RECOVERY_HOOK: options.recoveryHook?.join() };
    await start({ ...command, env: { ...command.env, ...given }, ready, graceMs: 5000 });
  }

  const apiServer = (): Service => {
    if (!cluster.apiServer) throw new SandboxError(`the API server of the context ${context} is not the sandbox's`);
    return cluster.apiServer;
  };
  return {
    info,
    stopApiServer: () => apiServer().stop(0),
    startApiServer: () => apiServer().start(),
    backUpEtcd: () => backUpEtcd(dir, cluster),
    stopTemporal: () => temporalServer.stop(0),
    startTemporal: async ({ wipe = false } = {}) => {
      if (wipe) {
        await temporalServer.stop(0);
        for (const suffix of ['', '-wal', '-shm']) rmSync(database + suffix, { force: true });
      }
      await temporalServer.start();
    },
  };
}

/** A cluster tells its installations apart by their task queues, and another may have the usual one. */
function ownTaskQueue(dir: string): string {
  const file = join(dir, 'task-queue.json');
  const kept = readJson<{ name: string }>(file) ?? { name: `sandbox-${randomBytes(4).toString('hex')}` };
  writePrivate(file, kept);
  return kept.name;
}

/** The settings that lead a client to this sandbox's Temporal, whatever profile the user has. */
export function temporalEnv({ dir, temporalAddress, taskQueue }: SandboxInfo): NodeJS.ProcessEnv {
  const noProfiles = join(dir, 'temporal.toml');
  writePrivate(noProfiles, '');
  return { TEMPORAL_ADDRESS: temporalAddress, TEMPORAL_CONFIG_FILE: noProfiles, JOBSET_TASK_QUEUE: taskQueue };
}

function jobsetCommand(name: string, info: SandboxInfo, kubeconfig: string, flags: string[] = []): ServiceSpec {
  return {
    name,
    program: process.execPath,
    args: [packageFile('dist/cli/main.js'), name, ...flags, ...(info.context ? [`--context=${info.context}`] : [])],
    env: { ...temporalEnv(info), KUBECONFIG: kubeconfig },
  };
}

/** The sandbox overwrites files and closes the folder to other users, so it takes none that holds other things. */
function claimFolder(dir: string): void {
  const mark = join(dir, '.jobset-sandbox');
  try {
    mkdirSync(dir, { recursive: true });
    if (!existsSync(mark)) {
      if (readdirSync(dir).length > 0) throw new Error('it holds other files; give a new or empty folder');
      mkdirSync(mark, { recursive: true });
    }
    chmodSync(dir, 0o700);
    mkdirSync(join(dir, 'logs'), { recursive: true });
  } catch (cause) {
    throw new SandboxError(`cannot keep a sandbox in ${dir}: ${(cause as Error).message}`);
  }
}

/** Pods that were meant to be simulated must not start for real, nor the other way round. */
function keepKindOfNodes(dir: string, real: boolean): void {
  const wasReal = existsSync(join(dir, REAL_FOLDER));
  if (wasReal !== real && (wasReal || existsSync(join(dir, 'pki')))) {
    const advice = `${wasReal ? 'add' : 'leave out'} --real-nodes, or give another --dir`;
    throw new SandboxError(`the sandbox in ${dir} has ${wasReal ? 'real' : 'simulated'} nodes; ${advice}`);
  }
  if (real) mkdirSync(join(dir, REAL_FOLDER), { recursive: true });
}

function linkPrograms(dir: string, programs: Record<string, string | undefined>): string {
  const bin = join(dir, 'bin');
  mkdirSync(bin, { recursive: true });
  // Windows lets only administrators make links.
  for (const name of process.platform === 'win32' ? [] : ['jobset', 'temporal', 'kubectl']) {
    const [program, link] = [programs[name], join(bin, name)];
    rmSync(link, { force: true });
    if (program) symlinkSync(program, link);
  }
  return bin;
}
