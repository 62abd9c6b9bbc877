/** Temporal's part in one run of a workflow: tasks, timers, retries, and replay after the worker has died. */
import { ActivityFailure } from '@temporalio/common';
import { jobSet } from '../../workflows/job-set/index.js';
import { after, between, now } from './clock.js';
import { type Command, Context, Instance, type Job } from './sdk.js';

/** What a run needs of whichever worker is up. */
export interface Host {
  worker?: { activities: any; died: AbortSignal; build: number };
  /** As much of Temporal's client as the activities use. */
  client: object;
  /** What `describe` and `doctor` would have said, where the JobSet itself could not. */
  told: Set<string>;
  temporalDownUntil: number;
  onCommand(command: Command): void;
  reset(): void;
}

type Activation = { jobs: Job[]; time: number; id: number; commands: Command[] };

export class Execution {
  closed = false;
  /** What a reader of its history finds. */
  readonly entries: any[] = [];
  private ids = 0;
  /** That of the worker that completed its first task. */
  private build?: number;
  private readonly history: Activation[] = [];
  private readonly pending: Job[] = [];
  private readonly cancelled = new Set<number>();
  private busy = false;
  /** The instance in the memory of a worker, which ends with that worker. */
  private cached?: { instance: Instance; died: AbortSignal };

  constructor(
    private readonly host: Host,
    readonly input: string,
    readonly info: {
      workflowId: string;
      runId: string;
      originalExecutionRunId: string;
      continuedFromExecutionRunId?: string;
    },
    /** The build that wrote a continued run's input, and the run that a reset has replaced. */
    readonly origin: { build?: number; from?: string },
  ) {
    this.write({ kind: 'start', input: JSON.parse(input), continues: info.continuedFromExecutionRunId });
    if (origin.from) this.write({ kind: 'reset', from: origin.from });
    this.deliver();
  }

  /** What the query would answer, if the run is at rest in a worker's memory. */
  get report() {
    return this.busy ? undefined : this.cached?.instance.report?.();
  }

  private write(entry: object) {
    this.entries.push({ id: ++this.ids, at: now(), ...entry });
  }

  deliver(job?: Job) {
    if (job && 'signal' in job) {
      const { signal: name, input } = job;
      this.write(
        name === 'cancel' ? { kind: name } : { kind: 'signal', name, input: input ? [input] : [], signed: true },
      );
    }
    if (job) this.pending.push(job);
    if (this.busy || this.closed) return;
    this.busy = true;
    after(() => this.startTask(), between(1, 40));
  }

  private async startTask(): Promise<unknown> {
    const { worker } = this.host;
    if (this.closed) return;
    if (!worker || now() < this.host.temporalDownUntil) return after(() => this.startTask(), 1000);
    if ((this.build ?? worker.build) !== worker.build) return this.host.reset();
    if (this.cached?.died !== worker.died)
      this.cached = { instance: await this.replay(worker.build), died: worker.died };
    return this.goOn([], [...this.pending], this.pending.length, ++this.ids);
  }

  private async replay(build: number) {
    const typedSearchAttributes = new Map();
    const info = { ...this.info, attempt: 1, historyLength: 0, historySize: 0, unsafe: {}, typedSearchAttributes };
    const input = { ...JSON.parse(this.input), ...(this.origin.build !== build && { build: 'another' }) };
    const instance = new Instance(() => jobSet(input), info);
    for (const { jobs, time, id, commands } of this.history) {
      const again = await this.activate(instance, jobs, time, id);
      const [was, is] = [commands, again].map((list) => list.map(({ kind, id }) => kind + id).join());
      if (was !== is) throw new Error(`the replay issued ${is} in place of ${was}`);
    }
    return instance;
  }

  private activate(instance: Instance, jobs: Job[], time: number, id: number) {
    instance.info.historyLength = id;
    return instance.activate(jobs, time);
  }

  /** A task lasts for as long as it has a local activity to wait for. Nothing of it is durable until it ends. */
  private async goOn(task: Activation[], jobs: Job[], taken: number, id: number): Promise<unknown> {
    const { instance, died } = this.cached!;
    const time = now();
    const commands = await this.activate(instance, jobs, time, id);
    task.push({ jobs, time, id, commands });
    const local = commands.find((command) => command.kind === 'local');
    const isOvertaken = commands.some(({ kind }) => kind === 'close') && this.pending.length > taken;
    if (isOvertaken) return this.failTask();
    if (this.closed) return;
    if (!local) return this.completeTask(task, taken, instance);
    return after(() => {
      if (died.aborted) return this.failTask();
      void this.perform(local, died).then((job) =>
        after(() => (died.aborted ? this.failTask() : !this.closed && this.goOn(task, [job], taken, id))),
      );
    });
  }

  private failTask() {
    this.cached = undefined;
    after(() => this.startTask(), 100);
  }

  private completeTask(task: Activation[], taken: number, instance: Instance) {
    if (this.build === undefined) this.write({ kind: 'build' });
    this.build = this.host.worker?.build ?? this.build ?? -1;
    this.history.push(...task);
    for (const [i, { commands }] of task.entries()) {
      for (const { kind, name, input } of commands as any[]) {
        if (kind === 'activity') this.write({ kind: 'call', name, input: JSON.parse(input) });
        if (kind === 'local') this.writeResult(name, task[i + 1]!.jobs[0]);
      }
    }
    this.pending.splice(0, taken);
    if (instance.info.memo?.unrecorded) this.host.told.add(instance.info.memo.unrecorded);
    this.busy = false;
    for (const command of task.flatMap(({ commands }) => commands)) {
      if (command.kind === 'timer') after(() => this.deliver({ id: command.id }), command.ms);
      if (command.kind === 'activity') after(() => this.schedule(command), between(1, 40));
      if (command.kind === 'cancel') this.cancelled.add(command.id);
      if (command.kind === 'close') this.closed = true;
      if (command.kind === 'close') this.host.onCommand(command);
    }
    if (this.pending.length > 0) this.deliver();
  }

  private writeResult(name: string, { result }: any) {
    this.write({ kind: 'result', name, output: result && JSON.parse(result) });
  }

  private schedule(command: Command & { name: string; fatal?: string[] }) {
    const { worker } = this.host;
    const again = (ms: number) => void after(() => this.schedule(command), ms);
    if (this.closed || this.cancelled.has(command.id)) return;
    if (!worker || now() < this.host.temporalDownUntil) return again(1000);
    void this.perform(command, worker.died).then((job: any) => {
      if (worker.died.aborted) return again(6000);
      if (!job.error && !this.closed) this.writeResult(command.name, job);
      if (!job.error || command.fatal?.includes(job.error.cause.type)) return this.deliver(job);
      this.host.told.add(job.error.cause.message);
      again(3000);
    });
  }

  private async perform(command: any, died: AbortSignal): Promise<Job> {
    const { id, name, input } = command;
    const info = { taskQueue: 'jobset', workflowExecution: this.info, isLocal: command.kind === 'local' };
    Context.present = { info, cancellationSignal: died, heartbeat: () => undefined, client: this.host.client };
    this.host.onCommand(command);
    try {
      return { id, result: JSON.stringify(await this.host.worker!.activities[name](JSON.parse(input))) };
    } catch (cause: any) {
      return { id, error: new ActivityFailure('Activity task failed', name, `${id}`, undefined, undefined, cause) };
    }
  }
}
