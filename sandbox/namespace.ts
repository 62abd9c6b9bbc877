import { setTimeout as sleep } from 'node:timers/promises';
import { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { OPEN_LABEL } from '../model/api/names.js';
import { namespaces } from '../model/api/resources.js';
import { SandboxError } from './errors.js';
import type { SandboxInfo } from './info.js';

const serviceAccounts = { apiVersion: 'v1', plural: 'serviceaccounts' };

/**
 * Opens it to Temporal, if that is behind its gate. Resolves when the namespace takes pods, which it does once a
 * controller has given it its ServiceAccount.
 */
export async function ensureNamespace({ kubeconfig, gated, taskQueue }: SandboxInfo, namespace: string): Promise<void> {
  const kube = new Kube({ kubeconfig });
  try {
    for (let tries = 0; tries < 600; tries++) {
      await unless([409], kube.create(namespaces, {}, { metadata: { name: namespace } }));
      if (gated) await setLabel(kube, namespace, taskQueue);
      const active = (await kube.get(namespaces, { name: namespace }))?.status?.phase === 'Active';
      if (active && (await kube.get(serviceAccounts, { namespace, name: 'default' }))) return;
      await sleep(100);
    }
    throw new SandboxError(`the namespace ${namespace} does not become ready; is it being deleted?`);
  } finally {
    kube.close();
  }
}

/** An earlier run may have opened some, when Temporal was behind its gate. */
export async function closeNamespaces({ kubeconfig }: SandboxInfo): Promise<void> {
  const kube = new Kube({ kubeconfig });
  try {
    const { items } = await kube.list(namespaces, {}, { query: { labelSelector: OPEN_LABEL } });
    for (const { metadata } of items) await setLabel(kube, metadata.name, null);
  } finally {
    kube.close();
  }
}

async function setLabel(kube: Kube, name: string, value: string | null): Promise<void> {
  await unless([404], kube.patch(namespaces, { name }, 'merge', { metadata: { labels: { [OPEN_LABEL]: value } } }));
}
