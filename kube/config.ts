/** Finds the cluster and the credentials for it. */
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { parse } from 'yaml';
import type { ExecConfig } from './exec-plugin.js';
import { proxyFor } from './proxy.js';

export interface KubeSource {
  /** Defaults to `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
  kubeconfig?: string;
  context?: string;
}

export class KubeConfigError extends Error {
  override name = 'KubeConfigError';
}

interface KubeConfigFile {
  users?: { name: string; user?: { tokenFile?: string } }[];
}

function filesOf(source: KubeSource): { named: string[]; files: string[] } {
  const named = (source.kubeconfig ?? process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const files = (named.length > 0 ? named : [join(homedir(), '.kube', 'config')]).filter((file) => existsSync(file));
  return { named, files };
}

/** As for kubectl, files that are missing, empty or without a current context are no kubeconfig. */
export function hasKubeconfig(source: KubeSource): boolean {
  if (source.kubeconfig ?? source.context) return true;
  const isBlank = (file: string): boolean => readFileSync(file, 'utf8').trim() === '';
  return filesOf(source).files.some((file) => !isBlank(file) && loadFile(file).currentContext);
}

export function namespaceIn(source: KubeSource): string | undefined {
  const config = loadConfig(source);
  return config.getContextObject(config.getCurrentContext())?.namespace || undefined;
}

export function loadConfig(source: KubeSource): KubeConfig {
  const { named, files } = filesOf(source);
  const config = new KubeConfig();
  if (files.length > 0) mergeInto(config, files.map(loadFile));
  else if (named.length > 0) throw new KubeConfigError(`the kubeconfig ${named.join(delimiter)} does not exist`);
  else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else throw new KubeConfigError('no Kubernetes cluster is configured: set KUBECONFIG, or start `jobset sandbox`');

  if (source.context) config.setCurrentContext(source.context);
  const current = config.getCurrentCluster();
  if (!current) {
    const known = config.getContexts().map((context) => context.name);
    throw new KubeConfigError(
      `the kubeconfig has no cluster for the context "${config.getCurrentContext()}"; its contexts: ${known.join(', ') || 'none'}`,
    );
  }
  if (!URL.canParse(current.server)) throw new KubeConfigError(`the server of the cluster "${current.name}" is no URL`);
  const proxyUrl = current.proxyUrl ?? proxyFor(current.server, process.env);
  config.clusters = [{ ...current, proxyUrl }];
  return config;
}

/** As in kubectl, the first file to name a thing wins. The library's own merge refuses repeated names. */
function mergeInto(config: KubeConfig, parts: KubeConfig[]): void {
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
}

function loadFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
    // The library ignores `tokenFile`, but has a provider that reads a token again as it rotates.
    const { users } = parse(readFileSync(file, 'utf8')) as KubeConfigFile;
    config.users = config.users.map((user) => {
      const exec = user.exec as ExecConfig | undefined;
      // A plugin that is named by a relative path is found from the kubeconfig's folder.
      if (exec?.command.includes('/')) exec.command = resolve(dirname(file), exec.command);
      const tokenFile = users?.find(({ name }) => name === user.name)?.user?.tokenFile;
      if (!tokenFile) return user;
      return { ...user, authProvider: { name: 'tokenFile', config: { tokenFile: resolve(dirname(file), tokenFile) } } };
    });
  } catch (cause) {
    // A parser's message goes on to quote the file, which holds credentials.
    const [reason] = (cause as Error).message.split('\n');
    throw new KubeConfigError(`cannot read the kubeconfig ${file}: ${reason}`);
  }
  return config;
}
