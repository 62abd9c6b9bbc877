/** How each program of the Kubernetes control plane is run. */
import { text } from 'node:stream/consumers';
import { loadConfig } from '../kube/config.js';
import { Transport } from '../kube/transport.js';
import type { Credentials } from './credentials.js';
import { LOOPBACK } from './ports.js';
import type { ServiceSpec } from './service.js';

/**
 * etcd listens on sockets in the sandbox's folder, which no other user can enter. It wants `host:port` even here,
 * and takes that as a file name in its working directory.
 */
const ETCD_SOCKET = 'etcd.sock:0';
const ETCD_PEER_SOCKET = 'etcd-peer.sock:0';
const ETCD_URL = `unix://${ETCD_SOCKET}`;
const ETCD_PEER_URL = `unix://${ETCD_PEER_SOCKET}`;

const CONTROLLERS = [
  'job',
  'garbage-collector',
  'namespace',
  'ttl-after-finished',
  'serviceaccount',
  'resourcequota',
  'pod-garbage-collector',
  'taint-eviction',
  // Taint eviction finds a node's pods by an index that this one sets up.
  'daemonset',
  'clusterrole-aggregation',
  'persistentvolume-binder',
  'persistentvolume-protection',
  'persistentvolumeclaim-protection',
  'ephemeral-volume',
  'resourceclaim',
];

export function etcd(program: string): ServiceSpec {
  return {
    name: 'etcd',
    program,
    args: flags({
      'data-dir': 'etcd',
      'listen-client-urls': ETCD_URL,
      'advertise-client-urls': ETCD_URL,
      'listen-peer-urls': ETCD_PEER_URL,
      'initial-advertise-peer-urls': ETCD_PEER_URL,
      'initial-cluster': `default=${ETCD_PEER_URL}`,
      'enable-grpc-gateway': false,
      // A lone member waits out one election before it serves.
      'heartbeat-interval': 20,
      'election-timeout': 200,
      logger: 'zap',
    }),
    // etcd 3.4 refuses to start on arm64 unless it is told that this is meant.
    env: process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {},
    leftovers: [ETCD_SOCKET, ETCD_PEER_SOCKET],
    ready: (output) => output().includes('serving client traffic'),
    graceMs: 3000,
  };
}

export function apiServer(program: string, port: number, credentials: Credentials, more: Flags = {}): ServiceSpec {
  return {
    name: 'kube-apiserver',
    program,
    args: flags({
      'etcd-servers': ETCD_URL,
      'bind-address': LOOPBACK,
      'advertise-address': LOOPBACK,
      'secure-port': port,
      'endpoint-reconciler-type': 'none',
      'tls-cert-file': credentials.apiServer.cert,
      'tls-private-key-file': credentials.apiServer.key,
      'token-auth-file': credentials.tokens,
      'anonymous-auth': false,
      'allow-privileged': true,
      'authorization-mode': 'RBAC',
      'enable-admission-plugins': 'OwnerReferencesPermissionEnforcement',
      'service-account-issuer': 'https://kubernetes.default.svc',
      'service-account-key-file': credentials.serviceAccountKey,
      'service-account-signing-key-file': credentials.serviceAccountKey,
      'service-cluster-ip-range': '10.96.0.0/16',
      'kubelet-certificate-authority': credentials.kubelet.cert,
      'kubelet-client-certificate': credentials.kubelet.cert,
      'kubelet-client-key': credentials.kubelet.key,
      'kubelet-preferred-address-types': 'InternalIP',
      // Pods leave a dead node at once, not after five minutes.
      'default-unreachable-toleration-seconds': 0,
      profiling: false,
      ...more,
      // A watch that streams its first list needs progress requests, which etcd 3.4 does not answer.
      'feature-gates': ['WatchList=false', more['feature-gates'] ?? []].flat().join(),
    }),
    ready: () => isReady(credentials.kubeconfig),
  };
}

async function isReady(kubeconfig: string): Promise<boolean> {
  const transport = new Transport(loadConfig({ kubeconfig }));
  try {
    return (await text(await transport.open({ method: 'GET', path: '/readyz', timeoutMs: 5000 }))) === 'ok';
  } catch {
    return false;
  } finally {
    transport.close();
  }
}

export function controllerManager(
  program: string,
  { kubeconfig }: Credentials,
  more?: { controllers: string[]; flags: Flags },
): ServiceSpec {
  return {
    name: 'kube-controller-manager',
    program,
    args: flags({
      ...clientFlags(kubeconfig),
      controllers: [...CONTROLLERS, ...(more?.controllers ?? [])].map((name) => `${name}-controller`).join(','),
      ...more?.flags,
    }),
    ready: (output) => output().includes('Proceeding to collect garbage'),
  };
}

export function scheduler(program: string, { kubeconfig }: Credentials): ServiceSpec {
  return { name: 'kube-scheduler', program, args: flags(clientFlags(kubeconfig)) };
}

function clientFlags(kubeconfig: string): Flags {
  // At the default of 20 requests a second, these limits would be all that anyone measures.
  return { kubeconfig, 'leader-elect': false, 'secure-port': 0, 'kube-api-qps': 1000, 'kube-api-burst': 1000 };
}

export type Flags = Record<string, string | number | boolean>;

function flags(values: Flags): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}
