/** The kubelet's contract for one pod: start it, report on it, and on deletion stop it before it is removed. */
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../../kube/client.js';
import { KubeError } from '../../kube/errors.js';
import type { Pod } from '../../model/api/kubernetes.js';
import { pods } from '../../model/api/resources.js';
import { Alarm } from './alarm.js';
import { ContainerRun, type Host, timestamp } from './container-run.js';
import { podStatus, type PodStatus } from './pod-status.js';
import type { Container, ContainerKind, Runtime } from './runtime.js';
import { readScript, type Script } from './script.js';

export interface Surroundings {
  kube: Kube;
  runtime: Runtime;
  /** The annotations of a namespace, or undefined if we have yet to hear of it. */
  defaults(namespace: string): Record<string, string> | undefined;
  isDown(node: string): boolean;
}

const RETRY_MS = 500;
const REMOVAL_WAIT_MS = 5000;

export class PodRun implements Host {
  readonly alarm = new Alarm();
  readonly containers: ContainerRun[];
  readonly runtime: Runtime;
  script: Script;
  killAt?: number;
  private readonly startTime: number;
  private deletedAt?: number;
  private over: boolean;
  private reason?: string;
  private gone = false;
  private unreported = false;

  constructor(
    public pod: Pod,
    private readonly around: Surroundings,
  ) {
    const { spec, status } = pod;
    const earlier = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
    const runOf = (container: Container, kind: ContainerKind): ContainerRun =>
      new ContainerRun(
        this,
        container,
        kind,
        earlier.find(({ name }) => name === container.name),
      );
    this.containers = [
      ...(spec.initContainers ?? []).map((each) => runOf(each, each.restartPolicy === 'Always' ? 'sidecar' : 'init')),
      ...spec.containers.map((each) => runOf(each, 'main')),
    ];
    this.runtime = around.runtime;
    this.script = this.readScript();
    this.startTime = status?.startTime ? Date.parse(status.startTime) : Date.now();
    this.over = hasEnded(status);
  }

  /** Resolves when the pod has left the API and nothing of it runs. */
  async run(): Promise<void> {
    this.update();
    const { namespace } = this.pod.metadata;
    await this.alarm.until(() => this.gone || (this.around.defaults(namespace) !== undefined && !this.down));
    if (!this.over) await Promise.all([this.runContainers(), this.enforceDeadline(), this.report()]);
    await this.alarm.until(() => this.gone || (this.deletedAt !== undefined && !this.down));
    // With no grace period left the API server removes the pod itself, unless it died half way through that.
    const removeAt = Date.now() + (this.pod.metadata.deletionGracePeriodSeconds ? 0 : REMOVAL_WAIT_MS);
    await this.alarm.until(() => this.gone || removeAt);
    await this.insist(() => this.around.kube.delete(pods, this.pod.metadata, { gracePeriodSeconds: 0 }));
    await this.alarm.until(() => this.gone);
  }

  /** Takes in a change to the pod, its namespace or its node. */
  update(pod = this.pod): void {
    this.pod = pod;
    this.script = this.readScript();
    const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata;
    if (deletionTimestamp) this.stopBy((this.deletedAt ??= Date.now()) + deletionGracePeriodSeconds * 1000);
    if (this.down && this.containers.some(({ log }) => log)) this.stopBy(Date.now());
    this.changed();
  }

  removed(): void {
    this.gone = true;
    this.stopBy(Date.now());
  }

  changed(): void {
    this.unreported = true;
    this.alarm.ring();
  }

  get down(): boolean {
    return this.around.isDown(this.pod.spec.nodeName ?? '');
  }

  private async runContainers(): Promise<void> {
    if (this.script.podReason && this.script.podReason !== 'Evicted') return this.end(this.script.podReason);
    const ofKind = (wanted: ContainerKind): ContainerRun[] => this.containers.filter(({ kind }) => kind === wanted);
    const sidecars: Promise<void>[] = [];
    let initialized = true;
    for (const container of this.containers.filter(({ kind }) => kind !== 'main')) {
      if (container.kind === 'sidecar') {
        sidecars.push(container.run());
        await this.alarm.until(() => container.log !== undefined || this.killAt !== undefined);
      } else {
        await container.run();
        initialized = container.succeeded;
        if (!initialized) break;
      }
    }
    if (initialized) await Promise.all(ofKind('main').map((container) => container.run()));
    for (const container of ofKind('sidecar')) container.dismiss();
    await Promise.all(sidecars);
    this.end(this.script.podReason === 'Evicted' ? 'Evicted' : undefined);
  }

  private end(reason?: string): void {
    this.reason ??= reason;
    this.over = true;
    this.changed();
  }

  private async enforceDeadline(): Promise<void> {
    await this.alarm.until(
      () => this.over || this.startTime + (this.pod.spec.activeDeadlineSeconds ?? Infinity) * 1000,
    );
    if (this.over) return;
    this.reason = 'DeadlineExceeded';
    this.stopBy(Date.now() + (this.pod.spec.terminationGracePeriodSeconds ?? 30) * 1000);
  }

  /** Writes the status whenever it differs from the last one written, until that is a final one. */
  private async report(): Promise<void> {
    let written: PodStatus | undefined;
    while (!this.gone && !hasEnded(written)) {
      await this.alarm.until(() => this.gone || (this.unreported && !this.down));
      // All that happens in one turn goes into one write.
      await nextTurn();
      this.unreported = false;
      const status = podStatus(this.pod, { containers: this.containers, over: this.over, reason: this.reason });
      if (JSON.stringify(status) === JSON.stringify(written)) continue;
      const conditions = status.conditions?.map((condition, i) =>
        condition.status === written?.conditions?.[i]?.status
          ? condition
          : { ...condition, lastTransitionTime: timestamp() },
      );
      const { namespace, name, uid } = this.pod.metadata;
      const patch = { metadata: { uid }, status: { ...status, conditions, startTime: timestamp(this.startTime) } };
      await this.insist(() =>
        this.around.kube.patch(pods, { namespace, name, subresource: 'status' }, 'strategic', patch),
      );
      written = status;
    }
  }

  /** Outlasts an API server that is down. */
  private async insist(request: () => Promise<unknown>): Promise<void> {
    for (;;) {
      await this.alarm.until(() => this.gone || !this.down);
      if (this.gone) return;
      try {
        await request();
        return;
      } catch (error) {
        if (!(error instanceof KubeError)) throw error;
        if (error.code === 404) return;
        if (error.code === 422) return console.error(`pod ${this.pod.metadata.name}: ${error.message}`);
        await sleep(RETRY_MS);
      }
    }
  }

  private stopBy(time: number): void {
    this.killAt = Math.min(this.killAt ?? Infinity, time);
    this.alarm.ring();
  }

  private readScript(): Script {
    const { namespace, annotations, labels } = this.pod.metadata;
    return readScript({ ...this.around.defaults(namespace), ...annotations }, labels);
  }
}

function hasEnded(status?: PodStatus): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}
