/** The sandbox's Kubernetes: a control plane of its own, or the user's cluster. */
import { cp, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { type CallOptions, Kube } from '../kube/client.js';
import { STATE_ANNOTATION, taskQueueLabel, TASK_QUEUE_LABEL, WORKER_SELECTOR } from '../model/api/names.js';
import { deployments, jobSets, namespaces } from '../model/api/resources.js';
import { apiServer, controllerManager, etcd, scheduler } from './control-plane.js';
import { writeCredentials } from './credentials.js';
import { SandboxError } from './errors.js';
import type { SandboxInfo } from './info.js';
import { applyManifests } from './manifests.js';
import type { NodeSettings } from './node/settings.js';
import { packageFile } from './paths.js';
import { LOOPBACK, type Ports } from './ports.js';
import type { Program } from './programs.js';
import * as real from './real/services.js';
import type { RealNodes } from './real/settings.js';
import type { Service, ServiceSpec } from './service.js';

export interface Cluster {
  access: Pick<SandboxInfo, 'kubeconfig' | 'workerKubeconfig' | 'apiServer' | 'caFile' | 'context'>;
  /** Absent if the cluster is the user's. */
  apiServer?: Service;
  /** etcd, and all that reads from it, in the order in which they start. */
  services?: Service[];
}

export interface ClusterPlan {
  dir: string;
  ports: Ports;
  programs: Record<Exclude<Program, 'helm'>, string>;
  runCommands: SandboxInfo['runCommands'];
  realNodes?: Required<RealNodes>;
  start: (spec: ServiceSpec) => Promise<Service>;
}

export async function startCluster(plan: ClusterPlan): Promise<Cluster> {
  const { dir, ports, programs, runCommands, realNodes, start } = plan;
  const url = `https://${LOOPBACK}:${ports.apiServer}`;
  const credentials = writeCredentials(dir, url);
  const { kubeconfig, workerKubeconfig } = credentials;
  const store = await start(etcd(programs.etcd));
  const server = await start(
    apiServer(programs['kube-apiserver'], ports.apiServer, credentials, realNodes && real.apiServerFlags(dir)),
  );
  const kube = new Kube({ kubeconfig });
  await applyManifests(kube).finally(() => kube.close());
  const tls = credentials.kubelet;
  const relay = realNodes ? [await start(real.hostRelay(ports))] : [];
  const clients = await Promise.all([
    start(
      controllerManager(
        programs['kube-controller-manager'],
        credentials,
        realNodes && real.controllerManagerAdditions(credentials),
      ),
    ),
    start(scheduler(programs['kube-scheduler'], credentials)),
    start(
      realNodes
        ? real.nodes({ ...realNodes, dir, programs, kubeconfig: credentials.nodeKubeconfig, tls })
        : node({ kubeconfig, port: ports.kubelet, tls, dir: join(dir, 'node'), runCommands }),
    ),
  ]);
  const access = { kubeconfig, workerKubeconfig, apiServer: url, caFile: credentials.apiServer.cert };
  return { access, apiServer: server, services: [store, server, ...relay, ...clients] };
}

function node(settings: NodeSettings): ServiceSpec {
  return {
    name: 'node',
    program: process.execPath,
    args: [packageFile('dist/sandbox/node/main.js'), JSON.stringify(settings)],
    ready: (output) => output().includes('node ready'),
    graceMs: 3000,
  };
}

export async function backUpEtcd(dir: string, { services = [] }: Cluster): Promise<() => Promise<void>> {
  const [store] = services;
  if (!store) throw new SandboxError("the cluster's etcd is not the sandbox's");
  const [data, backup] = [join(dir, 'etcd'), join(dir, 'etcd-backup')];
  const copy = async (from: string, to: string, stopped: Service[]): Promise<void> => {
    for (const service of stopped.toReversed()) await service.stop(0);
    await rm(to, { recursive: true, force: true });
    await cp(from, to, { recursive: true });
    for (const service of stopped) await service.start();
  };
  await copy(data, backup, [store]);
  // As Kubernetes advises, every component starts again, so that none goes by its cache.
  return () => copy(backup, data, services);
}

/** Also gives the UID by which a task queue knows its cluster. */
export async function reachCluster(context: string): Promise<Cluster & { uid: string }> {
  const files = (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter).filter(Boolean);
  const kubeconfig = files.map((file) => resolve(file)).join(delimiter);
  const kube = new Kube({ kubeconfig, context });
  const system = await kube.get(namespaces, { name: 'kube-system' }, { timeoutMs: 3000 }).finally(() => kube.close());
  const access = { kubeconfig, workerKubeconfig: kubeconfig, apiServer: kube.server, context };
  return { access, uid: system?.metadata.uid ?? context };
}

/** Whether the user's cluster has workers of its own, or JobSets that others than the sandbox's have run. */
export async function hasInstallation({ kubeconfig, context, taskQueue }: SandboxInfo): Promise<boolean> {
  const kube = new Kube({ kubeconfig, context });
  const select = (labelSelector: string): CallOptions => ({ query: { labelSelector }, metadataOnly: true });
  const [workers, others] = await Promise.all([
    kube.list(deployments, {}, select(WORKER_SELECTOR)),
    kube.list(jobSets, {}, select(`${TASK_QUEUE_LABEL}!=${taskQueueLabel(taskQueue)}`)),
  ]).finally(() => kube.close());
  return workers.items.length > 0 || others.items.some(({ metadata }) => metadata.annotations?.[STATE_ANNOTATION]);
}
