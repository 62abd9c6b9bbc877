/** `jobset install`: what must exist before a worker can start. Each step is safe to repeat. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { isOurCrd } from '../activities/ownership.js';
import { Kube } from '../kube/client.js';
import type { KubeSource } from '../kube/config.js';
import { hasCode, unless } from '../kube/errors.js';
import type { Crd } from '../model/api/kubernetes.js';
import { API_VERSION, CRD_NAME, MANAGER } from '../model/api/names.js';
import { crds, namespaces } from '../model/api/resources.js';
import { SetupError } from '../model/setup-error.js';
import { connectTemporal } from '../temporal/connect.js';
import { reasonOf } from '../temporal/errors.js';
import type { TemporalSettings } from '../temporal/settings.js';
import { checkOpenable, closedButUsed, openNamespaces, type Scope } from './namespaces.js';
import { objectsIn } from './package-file.js';
import { AGENT_POLICY, EDIT_POLICY, installPolicy, type Policy } from './policy.js';
import { installSearchAttributes } from './search-attributes.js';

const ESTABLISHED_WITHIN_MS = 30_000;
const address = { name: CRD_NAME };

export const UNDER_UPSTREAMS_CRD =
  `Workers run only JobSets whose spec.managedBy is ${MANAGER}, which \`jobset apply\` sets. ` +
  "To run the others too, remove upstream's controller and webhooks, and start workers with --default-controller.";

export interface InstallOptions extends KubeSource, Scope {
  /** The namespaces to be open to Temporal. If it is absent, none is opened or closed. */
  open?: string[];
}

/** Yields a line for each thing done. */
export async function* install(options: InstallOptions, settings: TemporalSettings): AsyncGenerator<string> {
  checkOpenable(options.open ?? [], options);
  const kube = new Kube(options);
  // Before any change, so that a wrong address leaves nothing half made.
  const temporal = await connectTemporal(settings);
  try {
    const outcome = await installCrd(kube);
    if (outcome === 'foreign') yield* [`CRD ${CRD_NAME} is upstream's, and was left alone`, UNDER_UPSTREAMS_CRD];
    else yield* [`CRD ${CRD_NAME} ${outcome}`, await policyLine(kube, EDIT_POLICY)];
    yield await policyLine(kube, AGENT_POLICY);
    const added = await installSearchAttributes(temporal);
    yield added.length > 0 ? `search attributes ${added.join(', ')} created` : 'search attributes unchanged';
    // The chart's hook runs in it, and may not make namespaces.
    const own = kube.create(namespaces, {}, { metadata: { name: options.ownNamespace } });
    if (await unless([403, 409], own)) yield `namespace ${options.ownNamespace} created, for the workers' key`;
    if (options.open) yield* openNamespaces(kube, options.open, options);
    yield* await closureLines(kube, temporal, options);
  } finally {
    kube.close();
    await temporal.connection.close();
  }
}

/** JobSets run without a policy, so whoever may not write it still gets the rest. */
async function policyLine(kube: Kube, policy: Policy): Promise<string> {
  try {
    return `admission policy ${policy.name} ${await installPolicy(kube, policy)}`;
  } catch (error) {
    if (!hasCode(error, 403, 404)) throw error;
    return `warning: the admission policy was left out, so ${policy.lack}: ${error.message}`;
  }
}

async function closureLines(kube: Kube, temporal: Client, scope: Scope): Promise<string[]> {
  try {
    const closed = await closedButUsed(kube, temporal, scope);
    return closed.map(({ what, command }) => `warning: ${what}${command ? `. To go on so: ${command}` : ''}`);
  } catch (error) {
    return [`warning: cannot tell which namespaces rely on Temporal: ${reasonOf(error)}`];
  }
}

export function servesOurVersion(crd: Crd): boolean {
  return crd.spec.versions.some(({ name, served }) => served && API_VERSION.endsWith(`/${name}`));
}

async function installCrd(kube: Kube): Promise<'created' | 'updated' | 'unchanged' | 'foreign'> {
  const [ours] = (await objectsIn<Crd>('deploy/crd.yaml')) as [Crd];
  try {
    for (;;) {
      const found = await kube.get(crds, address);
      if (found?.metadata.deletionTimestamp) {
        throw new SetupError(`the CRD ${CRD_NAME} is being deleted: wait until it is gone, and try again`);
      }
      if (found && !isOurCrd(found)) {
        if (servesOurVersion(found)) return 'foreign';
        throw new SetupError(`the cluster's CRD ${CRD_NAME} does not serve ${API_VERSION}: upgrade upstream first`);
      }
      // A conflict means that someone else wrote it meanwhile, so whose it is must be judged again.
      const metadata = {
        ...found?.metadata,
        annotations: { ...found?.metadata.annotations, ...ours.metadata.annotations },
      };
      const write = found
        ? kube.replace(crds, address, { ...found, metadata, spec: ours.spec })
        : kube.create(crds, {}, ours);
      const stored = await unless([409], write);
      if (!stored) continue;
      await untilEstablished(kube);
      if (!found) return 'created';
      return stored.metadata.generation === found.metadata.generation ? 'unchanged' : 'updated';
    }
  } catch (cause) {
    if (!hasCode(cause, 403)) throw cause;
    throw new SetupError(`${cause.message}\nRun \`jobset install\` as someone who may write CRDs.`, { cause });
  }
}

async function untilEstablished(kube: Kube): Promise<void> {
  for (const deadline = Date.now() + ESTABLISHED_WITHIN_MS; Date.now() < deadline; await sleep(100)) {
    const conditions = (await kube.get(crds, address))?.status?.conditions ?? [];
    if (conditions.some(({ type, status }) => type === 'Established' && status === 'True')) return;
  }
  throw new SetupError(`the API server does not serve the CRD: see \`kubectl describe crd ${CRD_NAME}\``);
}
