/** Other identities on the sandbox's cluster. */
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { Kube } from '../../kube/client.js';
import { sandbox } from './sandbox.js';

export const serviceAccounts = { apiVersion: 'v1', plural: 'serviceaccounts' };

/** Creates a service account with no rights, and gives a token of it. */
export async function newAccount(kube: Kube, namespace: string, name: string): Promise<string> {
  await kube.create(serviceAccounts, { namespace }, { metadata: { name } });
  const issued = await kube.create<any>(serviceAccounts, { namespace, name, subresource: 'token' }, { spec: {} });
  return issued.status.token;
}

/** Writes the worker's kubeconfig with another user or further settings of the cluster, and gives its path. */
export function writeKubeconfig(folder: string, { user, cluster }: { user?: object; cluster?: object }) {
  const config = parse(readFileSync(sandbox().info.workerKubeconfig, 'utf8'));
  config.users[0].user = user ?? config.users[0].user;
  Object.assign(config.clusters[0].cluster, cluster);
  const file = join(folder, `${randomUUID()}.kubeconfig`);
  writeFileSync(file, JSON.stringify(config), { mode: 0o600 });
  return file;
}
