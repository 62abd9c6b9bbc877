/** The cluster, with the caller's own credentials: as their RBAC allows, and in their name in the audit log. */
import type { PayloadCodec } from '@temporalio/common';
import { readKey } from '../activities/keys.js';
import { Ownership } from '../activities/ownership.js';
import { answerRequest, type AnyAnswer, type ClusterRequest } from '../activities/requests.js';
import { Kube } from '../kube/client.js';
import type { KubeSource } from '../kube/config.js';
import { KubeError, orNothing } from '../kube/errors.js';
import type { Requests } from '../model/api/requests.js';
import { namespaces } from '../model/api/resources.js';
import { sealedFor, unseal } from '../temporal/sealing.js';
import { withKubeconfig } from './access.js';
import { JobSetConnectionError } from './errors.js';

type Installed = Requests['installation']['output'];

const KEY_FRESH_MS = 500;

export class OwnCluster {
  private readonly kube: Kube;
  private readonly keys = new Map<string, { key: Promise<Buffer | undefined>; readAt: number }>();

  constructor(readonly source: KubeSource) {
    this.kube = withKubeconfig(() => new Kube(source));
  }

  /** A kubeconfig may lead elsewhere than the task queue does. Whoever may not read the namespace goes unchecked. */
  async confirmSame(namespace: string, { settings, uid }: Installed): Promise<void> {
    const read = this.kube.get(namespaces, { name: namespace }, { timeoutMs: 5000, tries: 1 });
    const ours = await orNothing(read.then((found) => found?.metadata.uid ?? ''));
    if (!uid || ours === undefined || ours === uid) return;
    throw new JobSetConnectionError(
      `the kubeconfig leads to ${this.kube.server}, but the task queue "${settings.taskQueue}" serves another ` +
        'cluster; check KUBECONFIG and --context, or give --via temporal',
    );
  }

  async answer(request: ClusterRequest, { settings, crdIsOurs }: Installed, signal: AbortSignal): Promise<AnyAnswer> {
    const ownership = new Ownership(settings.defaultController, crdIsOurs);
    try {
      return await answerRequest({ kube: this.kube, call: { signal }, settings, ownership }, request, 'kubernetes');
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof KubeError)) throw error;
      return { refusal: { kind: 'cluster', message: error.explanation } };
    }
  }

  /** Opens what is sealed for a namespace whose key the caller may read, and leaves the rest as Temporal has it. */
  readonly codec: PayloadCodec = {
    encode: (payloads) => Promise.resolve(payloads),
    decode: (payloads) =>
      Promise.all(
        payloads.map(async (payload) => {
          const namespace = sealedFor(payload);
          if (!namespace) return payload;
          const known = this.keys.get(namespace);
          const opened = unseal(payload, await known?.key, namespace);
          // A report reads thousands of payloads, whose key may be lost, or not the caller's to read.
          if (opened ?? performance.now() - (known?.readAt ?? -Infinity) < KEY_FRESH_MS) return opened ?? payload;
          if (this.keys.get(namespace) === known)
            this.keys.set(namespace, { key: orNothing(readKey(this.kube, namespace)), readAt: performance.now() });
          return unseal(payload, await this.keys.get(namespace)?.key, namespace) ?? payload;
        }),
      ),
  };

  close(): void {
    this.kube.close();
  }
}
