/** Takes a request to the cluster: with the caller's kubeconfig, or through a worker. */
import type { ClusterRequest } from '../activities/requests.js';
import type { Answer, Requests } from '../model/api/requests.js';
import { untilAborted } from './abort.js';
import type { Temporal } from './temporal.js';
import { askWorker, errorOf, outputOf } from './worker-request.js';

/** For how long a manifest is judged by the same answer about the workers' settings. */
const FRESH_MS = 10_000;

export async function request<K extends ClusterRequest['kind']>(
  temporal: Temporal,
  kind: K,
  input: Requests[K]['input'],
  signal?: AbortSignal,
): Promise<Requests[K]['output']> {
  const { cluster } = temporal;
  const asked = { kind, input } as ClusterRequest;
  const { namespace = 'kube-system' } = asked.kind === 'apply' ? asked.input.manifest.metadata : asked.input;
  if (!cluster) {
    // A manifest that was sent is in Temporal for all to read, even if it is then refused.
    if (kind === 'apply') await requireOpen(temporal, namespace, signal);
    return askWorker(temporal, kind, input, signal);
  }
  const installed = await installation(temporal, namespace, kind === 'apply' ? FRESH_MS : Infinity, signal);
  const scope = temporal.scope(signal);
  const answer = await cluster.answer(asked, installed, scope.signal).finally(() => scope.abort());
  return outputOf(answer as Answer<Requests[K]['output']>);
}

export async function requireOpen(temporal: Temporal, namespace: string, signal?: AbortSignal): Promise<void> {
  const look = async (ms: number) => (await installation(temporal, namespace, ms, signal)).closed;
  const known = temporal.installations.has(namespace);
  const closed = (await look(FRESH_MS)) && (await look(known ? 0 : FRESH_MS));
  if (closed) throw errorOf(closed);
}

/** Calls share one question, and the abort of one does not end it for the others. */
async function installation(
  temporal: Temporal,
  namespace: string,
  freshMs: number,
  signal?: AbortSignal,
): Promise<Requests['installation']['output']> {
  const { installations, cluster } = temporal;
  let known = installations.get(namespace);
  if (!known || performance.now() - known.at >= freshMs) {
    const answer = askWorker(temporal, 'installation', { namespace }).then(async (installed) => {
      await cluster?.confirmSame(namespace, installed);
      return installed;
    });
    answer.catch(() => installations.delete(namespace));
    installations.set(namespace, (known = { answer, at: performance.now() }));
  }
  const scope = temporal.scope(signal);
  return Promise.race([known.answer, untilAborted(scope.signal)]).finally(() => scope.abort());
}
