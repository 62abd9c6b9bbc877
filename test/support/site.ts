/** A task queue of its own with real workers, confined to a pool of fresh namespaces. It knows nothing of jest. */
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { parse } from 'yaml';
import { OwnCluster } from '../../client/cluster.js';
import { type ConnectOptions, JobSetClient } from '../../client/index.js';
import type { SandboxInfo } from '../../sandbox/info.js';
import { bytesOf } from '../corpus/file.js';
import { failedTasks, historiesOf, unlessUnknown } from './histories.js';
import { FaultProxy } from './proxy.js';
import { Scene } from './scene.js';
import { PATIENCE_MS } from './stream.js';
import { WorkerProcess } from './worker-process.js';

export interface SiteOptions {
  /** How many workers to start with; 1 by default. */
  workers?: number;
  /** The size of the pool; 1 by default. */
  namespaces?: number;
  /** Further flags for every worker. */
  flags?: string[];
  /** The workers' defaults for options, such as `{ 'restart-backoff': '1s' }`. */
  defaults?: Record<string, string>;
  /** The workers serve every namespace, so no other site may be open at the same time. */
  clusterWide?: boolean;
  /** Its namespaces stay closed to Temporal. */
  closed?: boolean;
  /** The workers reach the API server through `site.proxy`. */
  proxy?: boolean;
  /** Through the proxy, resource versions have 19 digits. */
  longVersions?: boolean;
}

export const SWEEP_MS = 2000;

/** Long enough for whatever a sweep would set off. */
export const QUIET_MS = 2 * SWEEP_MS;

export class Site {
  readonly taskQueue = `t${randomBytes(4).toString('hex')}`;
  readonly namespaces: string[];
  /** All that were ever started. */
  readonly workers: WorkerProcess[] = [];
  readonly folder = mkdtempSync(join(tmpdir(), 'jobset-site-'));
  /** It opens what is sealed, with the admin's right to the keys. */
  temporal!: Client;
  /** The library, through Temporal alone. */
  client!: JobSetClient;
  /** The library, with the admin's kubeconfig. */
  admin!: JobSetClient;
  proxy!: FaultProxy;
  private taken = 0;
  private readonly cluster: OwnCluster;

  private constructor(
    readonly info: SandboxInfo,
    readonly options: SiteOptions,
  ) {
    this.namespaces = Array.from({ length: options.namespaces ?? 1 }, (_, i) => `${this.taskQueue}-${i}`);
    this.cluster = new OwnCluster({ kubeconfig: info.kubeconfig });
  }

  static async open(info: SandboxInfo, options: SiteOptions = {}) {
    const site = new Site(info, options);
    writeFileSync(site.env.TEMPORAL_CONFIG_FILE, '');
    const address = info.temporalAddress;
    const connection = await Connection.connect({ address });
    site.temporal = new Client({ connection, dataConverter: { payloadCodecs: [site.cluster.codec] } });
    try {
      site.client = await site.connect({ via: 'temporal' });
      site.admin = await site.connect({ kubeconfig: info.kubeconfig });
      if (options.proxy) site.proxy = await FaultProxy.start(info.apiServer, readFileSync(info.caFile!));
      if (options.longVersions) site.proxy.longVersions = true;
      await Promise.all(Array.from({ length: options.workers ?? 1 }, () => site.startWorker()));
      return site;
    } catch (error) {
      await site.close();
      throw error;
    }
  }

  /** What points kubectl and `jobset` at this site. */
  get env() {
    return {
      KUBECONFIG: this.info.kubeconfig,
      TEMPORAL_ADDRESS: this.info.temporalAddress,
      TEMPORAL_CONFIG_FILE: join(this.folder, 'temporal.toml'),
      JOBSET_TASK_QUEUE: this.taskQueue,
    };
  }

  /** Another client of the library. It has only the keys that its own kubeconfig may read. */
  connect(options: ConnectOptions) {
    const temporal = new Client({ connection: this.temporal.connection });
    return JobSetClient.connect({ taskQueue: this.taskQueue, temporal, ...options });
  }

  get liveWorkers() {
    return this.workers.filter((worker) => worker.alive);
  }

  async startWorker(flags: string[] = [], program?: string) {
    const { clusterWide, defaults = {}, flags: common = [] } = this.options;
    const name = `w${this.workers.length}`;
    const all = [
      ...['--sweep-interval', `${SWEEP_MS}ms`],
      ...(clusterWide ? [] : ['--namespaces', this.namespaces.join(',')]),
      ...Object.entries(defaults).flatMap(([key, value]) => ['--default', `${key}=${value}`]),
      ...common,
      ...flags,
    ];
    const worker = new WorkerProcess(name, all, { ...this.env, KUBECONFIG: this.kubeconfigFor(name) }, program);
    this.workers.push(worker);
    await worker.ready;
    return worker;
  }

  async killWorkers() {
    await Promise.all(this.workers.map((worker) => worker.kill()));
  }

  /** Kills every worker, does `work`, and starts a new one. For a site that the test has to itself. */
  async withoutWorkers<T>(work: () => Promise<T>) {
    await this.killWorkers();
    try {
      return await work();
    } finally {
      await this.startWorker();
    }
  }

  /** The live worker that runs the watcher, once there is one. */
  async watchingWorker() {
    const watcher = this.temporal.workflow.getHandle(`${this.taskQueue}/watcher`);
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(200)) {
      const identity = (await unlessUnknown(watcher.describe()))?.raw.pendingActivities?.[0]?.lastWorkerIdentity;
      const worker = this.liveWorkers.find(({ pid }) => identity?.startsWith(`${pid}@`));
      if (worker) return worker;
    }
    throw new Error('timed out waiting until a worker watches');
  }

  /** Plays `body` in a namespace of its own, then judges the promises and cleans up. */
  async play<T>(body: (scene: Scene) => Promise<T>, closed = this.options.closed) {
    const namespace = this.options.clusterWide ? `${this.taskQueue}-${this.taken++}` : this.namespaces[this.taken++];
    if (!namespace) throw new Error(`all ${this.namespaces.length} namespaces of the site are taken`);
    return (await Scene.open(this, namespace, closed)).play(body);
  }

  /** Throws if a worker crashed, or the watcher's workflow failed a task. */
  async close() {
    try {
      await this.killWorkers();
      const { workflow } = this.temporal;
      if (process.env.JOBSET_TEST_HISTORIES) await this.saveHistories(process.env.JOBSET_TEST_HISTORIES);
      const problems = [
        ...this.workers.filter((w) => w.crashed && !w.diedOfThaw).map((w) => `a worker crashed: ${w.lastWords}`),
        ...failedTasks(await historiesOf(this.temporal, [`${this.taskQueue}/watcher`])),
      ];
      const query = `TaskQueue = "${this.taskQueue}" AND ExecutionStatus = "Running"`;
      for await (const { workflowId } of workflow.list({ query })) {
        await unlessUnknown(workflow.getHandle(workflowId).terminate('the test is over'));
      }
      if (problems.length > 0) throw new Error(problems.join('\n'));
    } finally {
      this.proxy?.close();
      this.cluster.close();
      await this.admin?.close();
      await this.temporal.connection.close();
      rmSync(this.folder, { recursive: true, force: true });
    }
  }

  /** For `npm run corpus`. */
  private async saveHistories(folder: string) {
    const { workflow } = this.temporal;
    for await (const { workflowId, runId } of workflow.list({ query: `TaskQueue = "${this.taskQueue}"` })) {
      const history = await workflow.getHandle(workflowId, runId).fetchHistory();
      writeFileSync(join(folder, runId), bytesOf({ workflowId, runId, history }));
    }
  }

  private kubeconfigFor(worker: string) {
    if (!this.proxy) return this.info.workerKubeconfig;
    const config = parse(readFileSync(this.info.workerKubeconfig, 'utf8'));
    // The client library speaks plain HTTP only when told not to verify.
    config.clusters[0].cluster = { server: this.proxy.urlFor(worker), 'insecure-skip-tls-verify': true };
    const file = join(this.folder, `${worker}.kubeconfig`);
    writeFileSync(file, JSON.stringify(config), { mode: 0o600 });
    return file;
  }
}
