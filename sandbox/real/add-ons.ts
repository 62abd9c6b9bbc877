/** What a cluster of real nodes needs beside them: DNS, a way to Temporal, and images without a registry. */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { pods } from '../../model/api/resources.js';
import { applyManifest } from '../manifests.js';
import type { ServiceSpec } from '../service.js';
import { writePrivate } from '../store.js';
import { ClusterIp, REAL_FOLDER, type RealNodeSettings } from './settings.js';

export const TEMPORAL_PORT = 7233;

export function dns({ dir, programs, kubeconfig }: RealNodeSettings): ServiceSpec {
  const file = join(REAL_FOLDER, 'Corefile');
  // It forwards nothing, so no name outside the cluster resolves.
  const lines = ['. {', `bind ${ClusterIp.dns}`, 'errors', 'kubernetes cluster.local in-addr.arpa {'];
  const config = JSON.stringify(kubeconfig.slice(dir.length + 1));
  writePrivate(join(dir, file), [...lines, `kubeconfig ${config}`, '}', '}', ''].join('\n'));
  return {
    name: 'coredns',
    program: programs.coredns,
    args: ['-conf', file],
    ready: (output) => output().includes('CoreDNS-'),
  };
}

const POLICY = { apiVersion: 'admissionregistration.k8s.io/v1beta1', metadata: { name: 'use-loaded-images' } };

const useLoadedImages = (field: string): object => ({
  patchType: 'ApplyConfiguration',
  applyConfiguration: {
    expression: `Object{spec: Object.spec{${field}: object.spec.?${field}.orValue([])
      .filter(c, c.imagePullPolicy == 'Always')
      .map(c, Object.spec.${field}{name: c.name, imagePullPolicy: 'IfNotPresent'})}}`,
  },
});

const MANIFESTS = [
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'temporal' } },
  // Where deploy/ looks for Temporal.
  {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { namespace: 'temporal', name: 'temporal-frontend' },
    spec: { clusterIP: ClusterIp.temporal, ports: [{ port: TEMPORAL_PORT }] },
  },
  // An image with no tag, or with `latest`, is pulled at each start even if the node has it.
  {
    ...POLICY,
    kind: 'MutatingAdmissionPolicy',
    spec: {
      matchConstraints: {
        resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
      },
      reinvocationPolicy: 'Never',
      mutations: ['containers', 'initContainers'].map(useLoadedImages),
    },
  },
  { ...POLICY, kind: 'MutatingAdmissionPolicyBinding', spec: { policyName: POLICY.metadata.name } },
];

/** Resolves when they are in force. */
export async function applyAddOns(kube: Kube): Promise<void> {
  for (const manifest of MANIFESTS) await applyManifest(kube, manifest);
  const pod = { metadata: { name: 'trial' }, spec: { containers: [{ name: 'main', image: 'busybox' }] } };
  for (;;) {
    const trial = kube.create(pods, { namespace: 'temporal' }, pod, { query: { dryRun: 'All' } });
    if ((await unless([403, 503], trial))?.spec.containers[0]?.imagePullPolicy === 'IfNotPresent') return;
    await sleep(200);
  }
}
