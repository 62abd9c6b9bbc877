/** A container's environment variables, as a kubelet works them out. */
import type { Kube } from '../../kube/client.js';
import type { Pod } from '../../model/api/kubernetes.js';
import { parseQuantity } from '../../model/api/quantity.js';
import { LOOPBACK } from '../ports.js';
import type { Container } from './runtime.js';

type Variables = Record<string, string>;
type Source = NonNullable<NonNullable<Container['env']>[number]['valueFrom']>;

/** Quantities are in billionths. */
const ONE = 10n ** 9n;

export async function environmentOf(kube: Kube, pod: Pod, container: Container): Promise<Variables> {
  const env = new Map<string, string>();
  for (const { prefix = '', configMapRef, secretRef } of container.envFrom ?? []) {
    const data = await readData(kube, pod, configMapRef ? 'configmaps' : 'secrets', configMapRef ?? secretRef ?? {});
    for (const [name, value] of data) env.set(prefix + name, value.toString());
  }
  for (const { name, value = '', valueFrom } of container.env ?? []) {
    const resolved = valueFrom
      ? await resolve(kube, pod, container, valueFrom)
      : expand(value, Object.fromEntries(env));
    if (resolved !== undefined) env.set(name, resolved);
  }
  return Object.fromEntries(env);
}

/** Replaces `$(NAME)` if there is such a variable, and `$$` with `$`. */
export function expand(text: string, env: Variables): string {
  return text.replace(/\$\$|\$\(([^)]*)\)/g, (whole, name?: string) => {
    if (name === undefined) return '$';
    return Object.hasOwn(env, name) ? (env[name] ?? '') : whole;
  });
}

async function resolve(kube: Kube, pod: Pod, container: Container, source: Source): Promise<string | undefined> {
  if (source.fieldRef) return fieldOf(pod, source.fieldRef.fieldPath);
  if (source.resourceFieldRef) return resourceOf(pod, container, source.resourceFieldRef);
  const reference = source.configMapKeyRef ?? source.secretKeyRef;
  if (!reference) throw new Error(`the sandbox cannot take a variable from ${Object.keys(source).join()}`);
  const value = (await readData(kube, pod, source.secretKeyRef ? 'secrets' : 'configmaps', reference)).get(
    reference.key,
  );
  if (!value && !reference.optional) throw new Error(`couldn't find key ${reference.key} in ${reference.name}`);
  return value?.toString();
}

export function fieldOf({ metadata, spec }: Pod, path: string): string {
  const [, map, key] = /^metadata\.(labels|annotations)(?:\['(.*)'\])?$/.exec(path) ?? [];
  if (map) {
    const values = metadata[map as 'labels' | 'annotations'] ?? {};
    const lines = Object.entries(values).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
    return key === undefined ? lines.sort().join('\n') : (values[key] ?? '');
  }
  if (/^status\.(host|pod)IPs?$/.test(path)) return LOOPBACK;
  const fields: Record<string, string | undefined> = {
    'metadata.name': metadata.name,
    'metadata.namespace': metadata.namespace,
    'metadata.uid': metadata.uid,
    'spec.nodeName': spec.nodeName,
    'spec.serviceAccountName': spec.serviceAccountName,
  };
  return fields[path] ?? '';
}

function resourceOf(pod: Pod, own: Container, reference: NonNullable<Source['resourceFieldRef']>): string {
  const container = pod.spec.containers.find(({ name }) => name === reference.containerName) ?? own;
  const [bound, name = ''] = reference.resource.split('.');
  const amount = container.resources?.[bound as 'limits' | 'requests']?.[name] ?? '0';
  const divisor = parseQuantity(reference.divisor) || ONE;
  return String(((parseQuantity(amount) ?? 0n) + divisor - 1n) / divisor);
}

export async function readData(
  kube: Kube,
  { metadata: { namespace } }: Pod,
  plural: 'configmaps' | 'secrets',
  { name, optional }: { name?: string; optional?: boolean },
): Promise<Map<string, Buffer>> {
  const found = await kube.get<{ data?: Variables; binaryData?: Variables }>(
    { apiVersion: 'v1', plural },
    { namespace, name: name ?? '' },
  );
  if (!found && !optional) throw new Error(`${plural.slice(0, -1)} "${name}" not found`);
  const decode = (data: Variables = {}, encoding: BufferEncoding): [string, Buffer][] =>
    Object.entries(data).map(([key, value]) => [key, Buffer.from(value, encoding)]);
  return new Map([
    ...decode(found?.data, plural === 'secrets' ? 'base64' : 'utf8'),
    ...decode(found?.binaryData, 'base64'),
  ]);
}
