/** The product on the models: a worker with the real activities and watcher, and the workflow of one JobSet. */
import { WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { setMaxListeners } from 'node:events';
import { createActivities } from '../../activities/index.js';
import { viewPod } from '../../model/pods/pod-view.js';
import { cachedJob, cachedJobSet } from '../../watcher/cache.js';
import { Informer } from '../../watcher/informer.js';
import { NodeCache } from '../../watcher/nodes.js';
import { sweep } from '../../watcher/sweep.js';
import type { Change } from '../support/stream.js';
import { ApiServer } from './api-server.js';
import { after, between, cancel, every, now, sleep } from './clock.js';
import { Cluster, NAMESPACE } from './cluster.js';
import { Execution, type Host } from './execution.js';
import { Gang } from './gang.js';
import type { Command } from './sdk.js';

const SWEEP_MS = 30_000;
const HOOK = { name: 'check', taskQueue: 'ops', workflowType: 'hook' };
const unused = () => undefined;

export class Installation implements Host {
  readonly cluster = new Cluster();
  readonly gang = new Gang(this.cluster);
  readonly api = new ApiServer(this.cluster);
  /** The summary of each activity, and how each workflow ended. */
  readonly log: string[] = [];
  readonly told = new Set<string>();
  result?: any;
  worker: Host['worker'];
  execution?: Execution;
  /** What befalls the watcher's next signals, in turn. */
  signalFaults: ('late' | 'twice' | 'lost')[] = [];
  /** The watch delivers nothing before this time. */
  stalledUntil = 0;
  /** Has the watcher list anew, as after a broken watch. */
  relist: () => void = unused;
  temporalDownUntil = 0;
  /** What the recovery hook does each time: an action, `avoid`, `throw`, or `dawdle`. */
  hookAnswers: string[] = [];
  private life?: AbortController;
  private build = 0;
  private readonly runs = new Map<string, Execution>();
  terminated?: Execution;
  /** The attempts that runs had when they or their workers were cut off. */
  readonly handedOver: any[] = [];
  readonly client = {
    entriesOf: (runId: string) => [...this.runs.get(runId)!.entries],
    workflow: {
      getHandle: () => ({
        cancel: () => this.execution!.entries.some(({ kind }) => kind === 'cancel') || this.signal('cancel'),
      }),
    },
  };

  private readonly workflowId: string;

  constructor(
    private readonly maxHistoryEvents: number,
    private readonly namespace = NAMESPACE,
  ) {
    this.workflowId = `jobset/${namespace}/js`;
    this.startWorker();
  }

  crash(downMs: number) {
    if (!this.worker) return;
    this.handedOver.push(...(this.execution?.report?.attempts ?? []));
    this.life!.abort();
    [this.worker, this.relist, this.cluster.onChange] = [undefined, unused, undefined];
    after(() => this.startWorker(), downMs);
  }

  /** The next worker is of another build. */
  upgrade(downMs: number) {
    this.crash(downMs);
    this.build++;
  }

  terminate() {
    if (this.execution?.closed !== false) return;
    this.handedOver.push(...(this.execution.report?.attempts ?? []));
    (this.terminated = this.execution).closed = true;
  }

  /** As a worker does with a run of another build. */
  reset() {
    const { input, info, origin } = this.execution!;
    this.terminate();
    this.start(input, info, { ...origin, from: info.runId });
  }

  /** The watches break, and list anew when it is back. */
  stopApiServer(ms: number) {
    this.api.downUntil = this.stalledUntil = Math.max(this.api.downUntil, now() + ms);
    for (const watch of this.api.nodeWatches) watch.fail();
    after(() => {
      if (now() < this.api.downUntil) return;
      this.relist();
      for (const watch of this.api.nodeWatches) watch.list();
    }, ms);
  }

  private async hook() {
    const answer = this.hookAnswers.shift() ?? 'continue';
    await sleep(answer === 'dawdle' ? 20_000 : between(10, 900));
    if (answer === 'throw' || answer === 'dawdle') throw ApplicationFailure.create({ type: 'Hook', message: answer });
    return answer === 'avoid' ? { avoidNodes: ['n0', 'n1'] } : { action: answer };
  }

  signal(signal: string, input?: unknown) {
    if (this.execution?.closed === false) this.execution.deliver({ signal, input });
  }

  onCommand(command: Command) {
    if ('summary' in command) this.log.push(command.summary);
    if (command.kind !== 'close') return;
    const { carried, result, error } = command;
    if (carried) return this.start(carried, { continuedFromExecutionRunId: 'earlier' }, { build: this.worker!.build });
    if (error && !['ApplicationFailure', 'CancelledFailure'].includes(error.name)) throw error;
    this.result = result;
    this.log.push(`= ${result?.state ?? error.message.split(':')[0]}`);
  }

  private start(input: string, more = {}, origin = {}) {
    const runId = `r${this.runs.size}`;
    const info = { workflowId: this.workflowId, originalExecutionRunId: runId, ...more, runId };
    this.runs.set(runId, (this.execution = new Execution(this, input, info, origin)));
  }

  private startWorker() {
    const { signal } = (this.life = new AbortController());
    setMaxListeners(0, signal);
    const product: any = {
      kube: this.api.client(),
      settings: {
        taskQueue: 'jobset',
        ownNamespace: 'own',
        defaults: {},
        hooks: [HOOK],
        maxHistoryEvents: this.maxHistoryEvents,
      },
      openness: { isOpen: () => true, check: () => ({}) },
      ownership: { isOurs: (managedBy) => !managedBy },
      observer: { finished: unused, restarted: unused, recovered: unused },
    };
    this.worker = {
      activities: { ...createActivities(product), hook: () => this.hook(), wasOurs: () => true, awaitHook: () => null },
      build: this.build,
      died: signal,
    };
    const call = { before: () => (signal.aborted ? new Promise(unused) : undefined) };
    const watch = { ...product, call, signal, temporal: this.temporal(), taskQueue: 'jobset', log: { warn: unused } };
    const informer: any = new Informer(watch, this.namespace, new NodeCache(watch));
    const { cache } = informer;

    let [listedAt, seenUntil] = [0, 0];
    const see = ({ kind, object, type, version }: Change) => {
      if (signal.aborted || version <= listedAt) return;
      if (kind === 'Job') cache.seeJob(cachedJob(object), type === 'DELETED');
      else if (kind === 'Pod') informer.pods.see(viewPod(object), type === 'DELETED');
      else cache.seeJobSet(cachedJobSet(product, object), type === 'DELETED');
    };
    this.cluster.onChange = (change) => {
      if (change.kind === 'Service') return;
      seenUntil = Math.max(seenUntil, this.stalledUntil, now() + between(1, 30));
      after(() => see(change), seenUntil - now());
    };
    this.relist = () => {
      listedAt = this.cluster.version;
      cache.seeJobSets(this.cluster.all('JobSet').map((jobSet) => cachedJobSet(product, jobSet)));
      cache.seeJobs(this.cluster.all('Job').map(cachedJob), String(listedAt));
      informer.pods.seeAll(this.cluster.all('Pod').map(viewPod));
      informer.pods.current = true;
      informer.listed.add('jobs').add('jobsets');
      informer.tellAll();
    };
    this.relist();
    let runs = new Map();
    const sweeps = every(() => void sweep(watch, [informer], runs).then((latest) => (runs = latest)), SWEEP_MS);
    signal.addEventListener('abort', () => cancel(sweeps));
  }

  /** As much of Temporal's client as the watcher uses. */
  private temporal() {
    const isRunning = () => this.execution?.closed === false;
    const signal = async ({ name }, news) => {
      await sleep(Math.max(between(1, 20), this.temporalDownUntil - now()));
      if (!isRunning()) throw new WorkflowNotFoundError('not found', this.workflowId, undefined);
      const send = () => this.signal(name, news && JSON.parse(JSON.stringify(news)));
      const fault = this.signalFaults.shift();
      if (fault !== 'late' && fault !== 'lost') send();
      if (fault) after(fault === 'lost' ? () => this.relist() : send, between(100, 8000));
    };
    const start = async (type, { args: [input] }) => {
      await sleep(between(1, 20));
      if (isRunning()) throw new WorkflowExecutionAlreadyStartedError('started', this.workflowId, type);
      this.start(JSON.stringify(input));
    };
    const list = () => (isRunning() ? [{ workflowId: this.workflowId, runId: this.execution!.info.runId }] : []);
    const describe = () => {
      const status = { name: this.execution && this.execution === this.terminated ? 'TERMINATED' : 'OTHER' };
      return { raw: {}, status, runId: this.execution?.info.runId };
    };
    return {
      options: {},
      withDeadline: (_, call) => Promise.resolve(call()),
      workflow: { getHandle: () => ({ signal, describe }), start, list },
      workflowService: { resetStickyTaskQueue: () => Promise.resolve() },
    };
  }
}
