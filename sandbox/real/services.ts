/** How the sandbox starts its real nodes. */
import { join } from 'node:path';
import type { Flags } from '../control-plane.js';
import type { Credentials } from '../credentials.js';
import { packageFile } from '../paths.js';
import type { Ports } from '../ports.js';
import type { ServiceSpec } from '../service.js';
import { writePrivate } from '../store.js';
import { REAL_FOLDER, type RealNodeSettings, Socket } from './settings.js';

export function apiServerFlags(dir: string): Flags {
  const egress = join(dir, REAL_FOLDER, 'egress.json');
  const connection = { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName: Socket.nodes } } };
  writePrivate(egress, {
    apiVersion: 'apiserver.k8s.io/v1beta1',
    kind: 'EgressSelectorConfiguration',
    egressSelections: [{ name: 'cluster', connection }],
  });
  return {
    'egress-selector-config-file': egress,
    // A node that comes back takes pods a moment before it loses the taint that evicts them.
    'default-unreachable-toleration-seconds': 3,
    'feature-gates': 'MutatingAdmissionPolicy=true',
    'runtime-config': 'admissionregistration.k8s.io/v1beta1=true',
  };
}

const CONTROLLERS = [
  'node-lifecycle',
  'root-ca-certificate-publisher',
  'endpointslice',
  'deployment',
  'replicaset',
  'disruption',
];

export function controllerManagerAdditions({ apiServer }: Credentials): { controllers: string[]; flags: Flags } {
  // A dead node is given up after 20 s, not 50.
  const flags = { 'root-ca-file': apiServer.cert, 'node-monitor-grace-period': '20s', 'node-monitor-period': '1s' };
  return { controllers: CONTROLLERS, flags };
}

export function hostRelay(ports: Ports): ServiceSpec {
  return {
    name: 'relay',
    program: process.execPath,
    args: [packageFile('dist/sandbox/real/host-relay.js'), String(ports.apiServer), String(ports.temporal)],
    leftovers: [Socket.apiServer, Socket.temporal],
    ready: (output) => output().includes('relay ready'),
  };
}

export function nodes(settings: RealNodeSettings): ServiceSpec {
  return {
    name: 'nodes',
    program: 'unshare',
    args: ['--net', process.execPath, packageFile('dist/sandbox/real/main.js'), JSON.stringify(settings)],
    leftovers: [Socket.nodes],
    ready: (output) => output().includes('nodes ready'),
    graceMs: 30_000,
  };
}
