import { setTimeout as sleep } from 'node:timers/promises';
import { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { namespaces } from '../model/api/resources.js';
import { SandboxError } from './errors.js';
import type { SandboxInfo } from './info.js';

const serviceAccounts = { apiVersion: 'v1', plural: 'serviceaccounts' };

/** Resolves when the namespace takes pods, which it does once a controller has given it its ServiceAccount. */
export async function ensureNamespace({ kubeconfig }: SandboxInfo, namespace: string): Promise<void> {
  const kube = new Kube({ kubeconfig });
  try {
    for (let tries = 0; tries < 600; tries++) {
      await unless([409], kube.create(namespaces, {}, { metadata: { name: namespace } }));
      const active = (await kube.get(namespaces, { name: namespace }))?.status?.phase === 'Active';
      if (active && (await kube.get(serviceAccounts, { namespace, name: 'default' }))) return;
      await sleep(100);
    }
    throw new SandboxError(`the namespace ${namespace} does not become ready; is it being deleted?`);
  } finally {
    kube.close();
  }
}
