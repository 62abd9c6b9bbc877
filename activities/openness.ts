/** Which namespaces are open to Temporal. Dispatches `change`, with the name as its detail, when one opens or closes. */
import type { CallOptions, Kube } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { follow } from '../kube/watch.js';
import { neverOpens, whyClosed } from '../model/api/access.js';
import type { Namespace } from '../model/api/kubernetes.js';
import { OPEN_LABEL, taskQueueLabel } from '../model/api/names.js';
import { notAllowed, type Refusal } from '../model/api/requests.js';
import { namespaces } from '../model/api/resources.js';
import { isOlder } from '../model/api/versions.js';

export class Openness extends EventTarget {
  /** The version of each that is open. */
  private readonly open = new Map<string, string>();
  /** How far the watch has come. A live read from before then is old news. */
  private version = '0';

  private constructor(
    private readonly kube: Kube,
    private readonly taskQueue: string,
    private readonly ownNamespace: string,
  ) {
    super();
  }

  static async follow(kube: Kube, taskQueue: string, ownNamespace: string, signal: AbortSignal): Promise<Openness> {
    const openness = new Openness(kube, taskQueue, ownNamespace);
    const options = {
      signal,
      query: { labelSelector: `${OPEN_LABEL}=${taskQueueLabel(taskQueue)}` },
      metadataOnly: true,
    };
    const { items, metadata } = await kube.list(namespaces, {}, options);
    openness.seeAll(items, metadata.resourceVersion);
    const follower = {
      listed: openness.seeAll.bind(openness),
      changed: (namespace: Namespace, deleted: boolean): void => {
        openness.version = namespace.metadata.resourceVersion;
        openness.see(namespace, !deleted);
      },
      // Nobody would hear that one was closed.
      failed: (error: Error): void => void (hasCode(error, 403) && openness.seeAll([], '0')),
    };
    void follow(kube, namespaces, {}, follower, options);
    return openness;
  }

  /** As last heard. */
  isOpen(namespace: string): boolean {
    return this.open.has(namespace);
  }

  /** By a live read. The UID is empty if there is no such namespace. */
  async check(name: string, call: CallOptions): Promise<{ uid: string; closed?: Refusal }> {
    const namespace = await this.kube.get(namespaces, { name }, call);
    const uid = namespace?.metadata.uid ?? '';
    if (!namespace) return { uid, closed: { kind: 'notFound', message: `there is no namespace ${name}` } };
    if (neverOpens(name, this.ownNamespace)) {
      return { uid, closed: notAllowed(`the namespace ${name} never opens to Temporal; use a kubeconfig`) };
    }
    const isOpen = namespace.metadata.labels?.[OPEN_LABEL] === taskQueueLabel(this.taskQueue);
    if (isOlder(this.version, namespace.metadata.resourceVersion)) this.see(namespace, isOpen);
    return { uid, closed: isOpen ? undefined : notAllowed(whyClosed(name, this.taskQueue)) };
  }

  private seeAll(all: Namespace[], version: string): void {
    const names = new Set(all.map(({ metadata }) => metadata.name));
    for (const name of this.open.keys()) if (!names.has(name)) this.set(name, undefined);
    for (const { metadata } of all) this.set(metadata.name, metadata.resourceVersion);
    this.version = version;
  }

  private see({ metadata: { name, resourceVersion } }: Namespace, isOpen: boolean): void {
    if (!isOlder(resourceVersion, this.open.get(name) ?? 0)) this.set(name, isOpen ? resourceVersion : undefined);
  }

  private set(name: string, version: string | undefined): void {
    const was = this.isOpen(name);
    if (version === undefined || neverOpens(name, this.ownNamespace)) this.open.delete(name);
    else this.open.set(name, version);
    if (was !== this.isOpen(name)) this.dispatchEvent(new CustomEvent('change', { detail: name }));
  }
}
