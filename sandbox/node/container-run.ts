/** One container of a pod, through all its restarts. */
import type { Pod } from '../../model/api/kubernetes.js';
import { ContainerLog } from './container-log.js';
import type { Container, ContainerKind, LivePod, Runtime, Task } from './runtime.js';
import type { Exit } from './script.js';

export type ContainerStatus = NonNullable<NonNullable<Pod['status']>['containerStatuses']>[number];
type State = NonNullable<ContainerStatus['state']>;

export interface Host extends LivePod {
  readonly runtime: Runtime;
  /** When whatever still runs is killed. Undefined until the pod is told to stop. */
  readonly killAt?: number;
  /** Tells that a container's status has changed. */
  changed(): void;
}

const SETUP_RETRY_MS = 1000;
const PULL_TURN_MS = 2000;
const LONGEST_BACKOFF_MS = 30_000;

export class ContainerRun {
  log?: ContainerLog;
  previousLog?: ContainerLog;
  private state: State;
  private lastState: State;
  private restartCount: number;
  private ready = false;
  private dismissedAt?: number;

  constructor(
    private readonly host: Host,
    readonly container: Container,
    readonly kind: ContainerKind,
    earlier?: ContainerStatus,
  ) {
    const initializing = host.pod.spec.initContainers?.length;
    this.state = earlier?.state ?? { waiting: { reason: initializing ? 'PodInitializing' : 'ContainerCreating' } };
    this.lastState = earlier?.lastState ?? {};
    this.restartCount = earlier?.restartCount ?? 0;
  }

  get status(): ContainerStatus {
    const { state, lastState, restartCount } = this;
    const { name, image = '' } = this.container;
    const ready = this.kind === 'init' ? this.succeeded : this.ready;
    return { name, image, imageID: '', state, lastState, restartCount, ready, started: state.running !== undefined };
  }

  get succeeded(): boolean {
    return this.state.terminated?.exitCode === 0;
  }

  /** Resolves when the container will not run again. */
  async run(): Promise<void> {
    const { host } = this;
    while (!this.state.terminated) {
      if (!this.state.running) await this.heldBack();
      if (!this.state.running && this.stopping) return this.abandon();
      const terminated = await this.runOnce();
      if (!terminated) continue;
      if (this.stopping || !this.restartsAfter(terminated)) return this.enter({ terminated });

      // A kubelet waits ten times as long.
      const backoffMs = this.restartCount && Math.min(2 ** (this.restartCount - 1) * 1000, LONGEST_BACKOFF_MS);
      const restartAt = Date.now() + backoffMs;
      this.lastState = { terminated };
      this.previousLog = this.log;
      this.enter({ waiting: { reason: 'CrashLoopBackOff', message: 'back-off restarting failed container' } });
      await host.alarm.until(() => this.stopping || restartAt);
    }
  }

  /** Stops a sidecar, whose turn comes when the other containers have ended. */
  dismiss(): void {
    this.dismissedAt ??= Date.now();
    this.host.alarm.ring();
  }

  /** For a container whose turn will never come. */
  abandon(): void {
    if (this.state.terminated) return;
    const unknown = { exitCode: 137, reason: 'ContainerStatusUnknown', message: 'The pod ended before it started' };
    this.enter({ terminated: this.lastState.terminated ?? unknown });
  }

  private get stopping(): boolean {
    return this.host.killAt !== undefined || this.dismissedAt !== undefined;
  }

  private heldBack(): Promise<void> {
    const since = Date.now();
    return this.host.alarm.until(() => {
      const told = this.host.script.waiting;
      // A kubelet that cannot pull an image takes turns at trying and at backing off.
      const pulling = told?.reason === 'ErrImagePull';
      const turn = Math.floor((Date.now() - since) / PULL_TURN_MS);
      const waiting = pulling && turn % 2 === 1 ? { ...told, reason: 'ImagePullBackOff' } : told;
      if (waiting && JSON.stringify(waiting) !== JSON.stringify(this.state.waiting)) this.enter({ waiting });
      return this.stopping || !waiting || (pulling && Math.max(since + (turn + 1) * PULL_TURN_MS, Date.now() + 10));
    });
  }

  private async runOnce(): Promise<State['terminated']> {
    const { host, container, kind } = this;
    const since = this.state.running?.startedAt;
    const startedAt = since ? Date.parse(since) : Date.now();
    const log = new ContainerLog();
    let task: Task;
    try {
      task = await host.runtime({ live: host, container, kind, log, startedAt, inherited: since !== undefined });
    } catch (error) {
      this.enter({ waiting: { reason: 'CreateContainerConfigError', message: (error as Error).message } });
      const retryAt = Date.now() + SETUP_RETRY_MS;
      await host.alarm.until(() => this.stopping || retryAt);
      return undefined;
    }
    if (!since && this.lastState.terminated) this.restartCount++;
    this.log = log;
    this.enter({ running: { startedAt: timestamp(startedAt) } });
    const exit = await this.attend(task, startedAt);
    log.end();
    return { message: this.lastWords(exit, log), ...exit, startedAt: timestamp(startedAt), finishedAt: timestamp() };
  }

  /** Keeps readiness up to date, and sends each signal when it is due, until the task exits. */
  private async attend(task: Task, startedAt: number): Promise<Exit> {
    const { host } = this;
    let over = false;
    let terminated = false;
    const graceMs = (host.pod.spec.terminationGracePeriodSeconds ?? 30) * 1000;
    const killAt = (): number => Math.min(host.killAt ?? Infinity, (this.dismissedAt ?? Infinity) + graceMs);
    const nextDuty = (): number => {
      const readyAt = startedAt + (this.kind === 'main' ? host.script.readyAfterMs : 0);
      if (this.ready !== Date.now() >= readyAt) {
        this.ready = !this.ready;
        host.changed();
      }
      if (!terminated && (this.kind === 'sidecar' ? this.dismissedAt !== undefined : this.stopping)) {
        terminated = true;
        if (Date.now() < killAt()) task.signal('SIGTERM');
      }
      return Math.min(killAt(), this.ready ? Infinity : readyAt);
    };
    const exited = task.exited.finally(() => {
      over = true;
      host.alarm.ring();
    });
    do await host.alarm.until(() => over || nextDuty());
    while (!over && Date.now() < killAt());
    if (!over) task.signal('SIGKILL');
    const exit = await exited;
    this.ready = false;
    return exit;
  }

  private restartsAfter({ exitCode }: { exitCode: number }): boolean {
    const policy = this.kind === 'sidecar' ? 'Always' : this.host.pod.spec.restartPolicy;
    return exitCode === 0 ? policy === 'Always' && this.kind !== 'init' : policy !== 'Never';
  }

  private lastWords({ exitCode }: Exit, log: ContainerLog): string | undefined {
    if (exitCode === 0 || this.container.terminationMessagePolicy !== 'FallbackToLogsOnError') return undefined;
    const tail = log.lines.slice(-80).map((line) => line.text);
    return tail.join('').slice(-2048);
  }

  private enter(state: State): void {
    this.state = state;
    this.host.changed();
  }
}

export function timestamp(time = Date.now()): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}
