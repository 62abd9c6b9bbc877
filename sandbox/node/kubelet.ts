/** Stands in for the kubelets of all the sandbox's nodes. It is steered through the API alone. */
import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube, Query, Resource } from '../../kube/client.js';
import { KubeError } from '../../kube/errors.js';
import { follow } from '../../kube/watch.js';
import type { Pod, StoredMetadata } from '../../model/api/kubernetes.js';
import { claims, namespaces, pods } from '../../model/api/resources.js';
import { serveLogs } from './log-server.js';
import { podFolder } from './mounts.js';
import { isDown, NODE_NAMES, nodes, registerNodes, settleNode } from './nodes.js';
import { PodRun, type Surroundings } from './pod-run.js';
import { provision, reclaim, registerStorageClass, volumes } from './provisioner.js';
import type { Runtime } from './runtime.js';
import type { NodeSettings } from './settings.js';

export class Kubelet implements Surroundings {
  private readonly runs = new Map<string, PodRun>();
  private readonly namespaces = new Map<string, Record<string, string>>();
  private readonly downNodes = new Set<string>();

  constructor(
    readonly kube: Kube,
    readonly runtime: Runtime,
    private readonly settings: NodeSettings,
    private readonly signal: AbortSignal,
  ) {}

  async start(): Promise<void> {
    const { kube, settings } = this;
    await serveLogs(settings, (namespace, name) =>
      [...this.runs.values()].findLast(({ pod }) => pod.metadata.name === name && pod.metadata.namespace === namespace),
    );
    await Promise.all([registerNodes(kube, settings.port), registerStorageClass(kube)]);
    await Promise.all([
      this.track(nodes, (node, deleted) => {
        const { name } = node.metadata;
        if (!NODE_NAMES.includes(name)) return;
        if (deleted || isDown(node)) this.downNodes.add(name);
        else this.downNodes.delete(name);
        this.refresh((pod) => pod.spec.nodeName === name);
        persist(() => settleNode(kube, name));
      }),
      this.track(namespaces, ({ metadata: { name, annotations = {} } }, deleted) => {
        if (deleted) this.namespaces.delete(name);
        else this.namespaces.set(name, annotations);
        this.refresh((pod) => pod.metadata.namespace === name);
      }),
      this.track(claims, (claim, deleted) => deleted || persist(() => provision(kube, claim))),
      this.track(volumes, (volume) => persist(() => reclaim(kube, settings.dir, volume))),
    ]);
    await this.track(pods, (pod, deleted) => this.podChanged(pod, deleted), { fieldSelector: 'spec.nodeName!=' });
  }

  defaults(namespace: string): Record<string, string> | undefined {
    return this.namespaces.get(namespace);
  }

  isDown(node: string): boolean {
    return this.downNodes.has(node);
  }

  private podChanged(pod: Pod, deleted: boolean): void {
    const { uid } = pod.metadata;
    const known = this.runs.get(uid);
    if (deleted) return known?.removed();
    if (known) return known.update(pod);
    if (!NODE_NAMES.includes(pod.spec.nodeName ?? '')) return;
    const run = new PodRun(pod, this);
    this.runs.set(uid, run);
    void run.run().then(() => {
      this.runs.delete(uid);
      persist(() => rm(podFolder(this.settings.dir, uid), { recursive: true, force: true }));
    });
  }

  private refresh(affected: (pod: Pod) => boolean): void {
    for (const run of this.runs.values()) if (affected(run.pod)) run.update();
  }

  /** Tells of every change, even a deletion that the watch missed. Resolves after the first list. */
  private track<T extends { metadata: StoredMetadata }>(
    resource: Resource<T>,
    onChange: (object: T, deleted: boolean) => unknown,
    query?: Query,
  ): Promise<void> {
    const known = new Map<string, T>();
    const changed = (object: T, deleted: boolean): void => {
      if (deleted) known.delete(object.metadata.uid);
      else known.set(object.metadata.uid, object);
      onChange(object, deleted);
    };
    return new Promise((resolve) => {
      const listed = (objects: T[]): void => {
        const present = new Set(objects.map(({ metadata }) => metadata.uid));
        for (const [uid, object] of known) if (!present.has(uid)) changed(object, true);
        for (const object of objects) changed(object, false);
        resolve();
      };
      const failed = (error: Error): void => console.error(`watching ${resource.plural}: ${error.message}`);
      void follow(this.kube, resource, {}, { listed, changed, failed }, { signal: this.signal, query, seconds: 300 });
    });
  }
}

/** Does the work in the background, and again for as long as the API server is away. */
function persist(work: () => Promise<void>): void {
  work().catch(async (error: Error) => {
    if (!(error instanceof KubeError && error.passing)) return console.error(error.message);
    await sleep(500);
    persist(work);
  });
}
