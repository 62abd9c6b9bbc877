/** Stands in the bundle for Temporal's workflow and activity packages: just what a JobSet's workflow uses of them. */
import { CancelledFailure } from '@temporalio/common';
import { drain, workflowTime } from './clock.js';

export { ActivityFailure, ApplicationFailure, CancelledFailure, rootCause, TimeoutFailure } from '@temporalio/common';

export type Command = { id: number } & (
  | { kind: 'activity' | 'local'; name: string; summary: string; input: string; fatal?: string[] }
  | { kind: 'timer'; ms: number }
  | { kind: 'cancel' }
  | { kind: 'close'; result?: any; error?: any; carried?: string }
);

/** A signal, or the outcome of the command with that id. */
export type Job = { signal: string; input?: unknown } | { id: number; result?: string; error?: Error };

/** One run of the workflow's code, in one worker's memory. */
export class Instance {
  commands: Command[] = [];
  waiting = new Map<number, { resolve: (value) => void; reject: (error) => void }>();
  conditions = new Set<{ holds: () => boolean; resolve: (value) => void }>();
  signals: { signal: string; input?: unknown }[] = [];
  onSignal?: (name: string, input: unknown) => void;
  requestCancel!: (error: Error) => void;
  cancelRequested = new Promise((_, reject) => (this.requestCancel = reject));
  /** The handler of the query `status`. */
  report?: () => any;
  scope?: CancellationScope;
  ids = 0;

  constructor(
    private main: (() => Promise<unknown>) | undefined,
    readonly info: any,
  ) {
    this.cancelRequested.catch(() => undefined);
  }

  /** Runs the code until it waits again, and gives the commands that it issued. */
  async activate(jobs: Job[], time: number) {
    // eslint-disable-next-line @typescript-eslint/no-this-alias
    current = this;
    workflowTime.now = time;
    this.main?.().then(
      (result) => this.issue({ kind: 'close', result }),
      (error) => this.issue({ kind: 'close', error }),
    );
    this.main = undefined;
    for (const job of jobs) {
      if ('id' in job && job.error) this.waiting.get(job.id)?.reject(job.error);
      else if ('id' in job) this.waiting.get(job.id)?.resolve(job.result && JSON.parse(job.result));
      else if (job.signal === 'cancel') this.requestCancel(new CancelledFailure('cancelled'));
      else if (this.onSignal) this.onSignal(job.signal, job.input);
      else this.signals.push(job);
    }
    for (let met = true; met;) {
      await drain();
      met = [...this.conditions].filter((each) => each.holds() && (each.resolve(true), true)).length > 0;
    }
    workflowTime.now = undefined;
    return this.commands.splice(0);
  }

  issue(command: object) {
    const id = ++this.ids;
    this.commands.push({ id, ...command } as Command);
    return new Promise((resolve, reject) => this.waiting.set(id, { resolve, reject }));
  }
}

let current: Instance;

/** A workflow has one cancellable scope open at a time. */
export class CancellationScope {
  consideredCancelled = false;
  lastId = 0;

  static nonCancellable = (run) => run();
  static current = () => current.scope ?? { cancelRequested: current.cancelRequested };

  run(act) {
    const instance = current;
    instance.scope = this;
    return act().finally(() => instance.scope === this && (instance.scope = undefined));
  }

  cancel() {
    this.consideredCancelled = true;
    current.commands.push({ kind: 'cancel', id: this.lastId });
    current.waiting.get(this.lastId)?.reject(new CancelledFailure('cancelled'));
  }
}

export function condition(holds: () => boolean, ms?: number | string) {
  const { conditions } = current;
  return new Promise((resolve) => {
    const entry = { holds, resolve: (met) => conditions.delete(entry) && resolve(met) };
    conditions.add(entry);
    // The timeline's timers, which have their length in words, never fire.
    if (typeof ms === 'number') void current.issue({ kind: 'timer', ms }).then(() => entry.resolve(false));
  });
}

const activities = (kind: string) => (options) => {
  const call = (name) => (input) => {
    // The workflow goes on beside this one, as beside a child.
    if (name === 'awaitHook') current.scope = undefined;
    if (current.scope) current.scope.lastId = current.ids + 1;
    const fatal = options.retry.nonRetryableErrorTypes;
    return current.issue({ kind, name, summary: options.summary, input: JSON.stringify(input), fatal });
  };
  return new Proxy({}, { get: (_, name) => call(name) });
};

export const proxyActivities = activities('activity');
export const proxyLocalActivities = activities('local');
export const uuid4 = () => 'unique';

/** As an activity. The workflow goes on beside it, outside its scope. */
export function executeChild(type: string, { args: [input], staticSummary: summary }) {
  const result = proxyActivities({ summary, retry: { nonRetryableErrorTypes: ['Hook'] } })[type](input);
  current.scope = undefined;
  return result;
}

export const continueAsNew = (input) => current.issue({ kind: 'close', carried: JSON.stringify(input) });
export const isCancellation = (error) => error instanceof CancelledFailure;
export const workflowInfo = () => current.info;
export const upsertMemo = (fields) =>
  (current.info.memo = Object.fromEntries(
    Object.entries({ ...current.info.memo, ...fields }).filter(([, value]) => value !== null),
  ));
export const allHandlersFinished = () => true;
export const patched = () => true;

export function setDefaultSignalHandler(handler) {
  current.onSignal = handler;
  for (const { signal, input } of current.signals.splice(0)) handler(signal, input);
}

const unused = () => undefined;
export const [defineSignal, proxySinks, setCurrentDetails, upsertSearchAttributes] = [unused, unused, unused, unused];
export const setHandler = (message, handler) => message?.name === 'status' && (current.report = handler);
export const log = { warn: unused };

/** An activity asks for its context before it first waits. */
export const Context = { present: undefined as unknown, current: () => Context.present };

/** Stands for the Kubernetes client library, which would load a kubeconfig. */
export class KubeConfig {}
