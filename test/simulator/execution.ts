/** Temporal's part in one run of a workflow: tasks, timers, retries, and replay after the worker has died. */
import { ActivityFailure } from '@temporalio/common';
import { jobSet } from '../../workflows/job-set/index.js';
import { after, between, now } from './clock.js';
import { type Command, Context, Instance, type Job } from './sdk.js';

/** What a run needs of whichever worker is up. */
export interface Host {
  worker?: { activities: any; died: AbortSignal };
  /** What `describe` and `doctor` would have said, where the JobSet itself could not. */
  told: Set<string>;
  temporalDownUntil: number;
  onCommand(command: Command): void;
}

type Activation = { jobs: Job[]; time: number; commands: Command[] };

export class Execution {
  closed = false;
  private readonly history: Activation[] = [];
  private readonly pending: Job[] = [];
  private readonly cancelled = new Set<number>();
  private busy = false;
  /** The instance in the memory of a worker, which ends with that worker. */
  private cached?: { instance: Instance; died: AbortSignal };

  constructor(
    private readonly host: Host,
    private readonly input: string,
    private readonly info: { workflowId: string; runId: string; continuedFromExecutionRunId?: string },
  ) {
    this.deliver();
  }

  /** Why the cluster does not take the status, if it does not. */
  unrecorded: string | undefined;

  deliver(job?: Job) {
    if (job) this.pending.push(job);
    if (this.busy || this.closed) return;
    this.busy = true;
    after(() => this.startTask(), between(1, 40));
  }

  private async startTask(): Promise<unknown> {
    const { worker } = this.host;
    if (this.closed) return;
    if (!worker || now() < this.host.temporalDownUntil) return after(() => this.startTask(), 1000);
    if (this.cached?.died !== worker.died) this.cached = { instance: await this.replay(), died: worker.died };
    return this.goOn([], [...this.pending], this.pending.length);
  }

  private async replay() {
    const typedSearchAttributes = new Map();
    const info = { ...this.info, attempt: 1, historyLength: 0, historySize: 0, typedSearchAttributes };
    const instance = new Instance(() => jobSet(JSON.parse(this.input)), info);
    for (const { jobs, time, commands } of this.history) {
      const again = await this.activate(instance, jobs, time);
      const [was, is] = [commands, again].map((list) => list.map(({ kind, id }) => kind + id).join());
      if (was !== is) throw new Error(`the replay issued ${is} in place of ${was}`);
    }
    return instance;
  }

  private activate(instance: Instance, jobs: Job[], time: number) {
    instance.info.historyLength += 4;
    return instance.activate(jobs, time);
  }

  /** A task lasts for as long as it has a local activity to wait for. Nothing of it is durable until it ends. */
  private async goOn(task: Activation[], jobs: Job[], taken: number): Promise<unknown> {
    const { instance, died } = this.cached!;
    const time = now();
    const commands = await this.activate(instance, jobs, time);
    task.push({ jobs, time, commands });
    const local = commands.find((command) => command.kind === 'local');
    const isOvertaken = commands.some(({ kind }) => kind === 'close') && this.pending.length > taken;
    if (isOvertaken) return this.failTask();
    if (!local) return this.completeTask(task, taken, instance);
    return after(() => {
      if (died.aborted) return this.failTask();
      void this.perform(local, died).then((job) =>
        after(() => (died.aborted ? this.failTask() : !this.closed && this.goOn(task, [job], taken))),
      );
    });
  }

  private failTask() {
    this.cached = undefined;
    after(() => this.startTask(), 100);
  }

  private completeTask(task: Activation[], taken: number, instance: Instance) {
    this.history.push(...task);
    this.pending.splice(0, taken);
    this.unrecorded = instance.info.memo?.unrecorded;
    if (this.unrecorded) this.host.told.add(this.unrecorded);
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

  private schedule(command: Command & { fatal?: string[] }) {
    const { worker } = this.host;
    const again = (ms: number) => void after(() => this.schedule(command), ms);
    if (this.closed || this.cancelled.has(command.id)) return;
    if (!worker || now() < this.host.temporalDownUntil) return again(1000);
    void this.perform(command, worker.died).then((job: any) => {
      if (worker.died.aborted) return again(6000);
      if (!job.error || command.fatal?.includes(job.error.cause.type)) return this.deliver(job);
      this.host.told.add(job.error.cause.message);
      again(3000);
    });
  }

  private async perform(command: any, died: AbortSignal): Promise<Job> {
    const { id, name, input } = command;
    const info = { taskQueue: 'jobset', workflowExecution: this.info, isLocal: true };
    Context.present = { info, cancellationSignal: died };
    this.host.onCommand(command);
    try {
      return { id, result: JSON.stringify(await this.host.worker!.activities[name](JSON.parse(input))) };
    } catch (cause: any) {
      return { id, error: new ActivityFailure('Activity task failed', name, `${id}`, undefined, undefined, cause) };
    }
  }
}
