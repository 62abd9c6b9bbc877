/** Stands in for the kubelets of all the sandbox's nodes. It is steered through the API alone. */
import { rm } from 'node:fs/promises';
import type { Kube } from '../../kube/client.js';
import type { Pod } from '../../model/api/kubernetes.js';
import { namespaces, nodes, pods } from '../../model/api/resources.js';
import { serveLogs } from './log-server.js';
import { podFolder } from './mounts.js';
import { isDown, NODE_NAMES, registerNodes, settleNode } from './nodes.js';
import { PodRun, type Surroundings } from './pod-run.js';
import { provideVolumes } from './provisioner.js';
import type { Runtime } from './runtime.js';
import type { NodeSettings } from './settings.js';
import { persist, track } from './track.js';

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
    const { kube, settings, signal } = this;
    await serveLogs(settings, (namespace, name) =>
      [...this.runs.values()].findLast(({ pod }) => pod.metadata.name === name && pod.metadata.namespace === namespace),
    );
    await registerNodes(kube, settings.port);
    await Promise.all([
      track(kube, nodes, signal, (node, deleted) => {
        const { name } = node.metadata;
        if (!NODE_NAMES.includes(name)) return;
        if (deleted || isDown(node)) this.downNodes.add(name);
        else this.downNodes.delete(name);
        this.refresh((pod) => pod.spec.nodeName === name);
        persist(() => settleNode(kube, name));
      }),
      track(kube, namespaces, signal, ({ metadata: { name, annotations = {} } }, deleted) => {
        if (deleted) this.namespaces.delete(name);
        else this.namespaces.set(name, annotations);
        this.refresh((pod) => pod.metadata.namespace === name);
      }),
      provideVolumes(kube, settings.dir, signal),
    ]);
    await track(kube, pods, signal, (pod, deleted) => this.podChanged(pod, deleted), {
      fieldSelector: 'spec.nodeName!=',
    });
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
}
