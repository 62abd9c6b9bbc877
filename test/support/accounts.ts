/** Other identities on the sandbox's cluster. */
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { jobSets } from '../../model/api/resources.js';
import { sandbox } from './sandbox.js';
import type { Scene } from './scene.js';

export const serviceAccounts = { apiVersion: 'v1', plural: 'serviceaccounts' };

/** Creates a service account with no rights, and gives a token of it. */
export async function newAccount(kube: Kube, namespace: string, name: string): Promise<string> {
  await kube.create(serviceAccounts, { namespace }, { metadata: { name } });
  const issued = await kube.create<any>(serviceAccounts, { namespace, name, subresource: 'token' }, { spec: {} });
  return issued.status.token;
}

/** Writes the worker's kubeconfig with another user, a namespace or further settings of the cluster, and gives its path. */
export function writeKubeconfig(
  folder: string,
  { user, cluster, namespace }: { user?: object; cluster?: object; namespace?: string },
) {
  const config = parse(readFileSync(sandbox().info.workerKubeconfig, 'utf8'));
  config.users[0].user = user ?? config.users[0].user;
  Object.assign(config.clusters[0].cluster, cluster);
  config.contexts[0].context.namespace = namespace;
  const file = join(folder, `${randomUUID()}.kubeconfig`);
  writeFileSync(file, JSON.stringify(config), { mode: 0o600 });
  return file;
}

export const rbac = (plural: string) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', plural });

/** Gives the kubeconfig of a new account that has one of the built-in roles in the namespace, and nothing elsewhere. */
export async function newUser({ kube, namespace, site, until }: Scene, role: 'view' | 'edit') {
  const token = await newAccount(kube, namespace, role);
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role };
  const subjects = [{ kind: 'ServiceAccount', namespace, name: role }];
  await kube.create(rbac('rolebindings'), { namespace }, { metadata: { name: role }, roleRef, subjects });
  const kubeconfig = writeKubeconfig(site.folder, { user: { token }, namespace });
  const own = new Kube({ kubeconfig });
  await until('the role is in force', () => unless([403], own.list(jobSets, { namespace }))).finally(() => own.close());
  return kubeconfig;
}
