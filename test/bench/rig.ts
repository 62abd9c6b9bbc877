/** What the benchmark runs on: the sandbox and our worker, or any cluster with a JobSet controller. */
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import pLimit from 'p-limit';
import { Kube } from '../../kube/client.js';
import { watcherWorkflowId, workflowId } from '../../model/api/names.js';
import type { SandboxInfo } from '../../sandbox/info.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { buildRelease } from '../support/release.js';
import { WorkerProcess } from '../support/worker-process.js';

/** The floor has no limit on its rate, so the worker gets one that the sandbox cannot reach. */
const UNLIMITED = 5000;

/** Our side of the sandbox: the worker, and what it has cost. */
export class Ours {
  readonly taskQueue = `bench-${randomUUID().slice(0, 8)}`;
  private worker?: WorkerProcess;
  private metrics = '';

  constructor(
    readonly info: SandboxInfo,
    readonly temporal: Client,
    private readonly namespace: string,
  ) {}

  /** `program` is the `jobset` command of another release. */
  async restartWorker(rate = UNLIMITED, program?: string) {
    await this.worker?.terminate();
    await this.addWorker(rate, program);
  }

  /** Gives the one that was there, which the caller must end. */
  async addWorker(rate = UNLIMITED, program?: string) {
    const first = this.worker;
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    this.metrics = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    await once(server.close(), 'close');
    const flags = ['--namespaces', this.namespace, '--metrics', this.metrics, '--kube-rate', String(rate)];
    const env = { KUBECONFIG: this.info.workerKubeconfig, TEMPORAL_ADDRESS: this.info.temporalAddress };
    this.worker = new WorkerProcess('worker', ['--task-queue', this.taskQueue, ...flags], env, program);
    await this.worker.ready;
    return first!;
  }

  /** The worker's requests so far, watches aside. */
  async calls(methods = /GET|POST|PUT|PATCH|DELETE/) {
    const lines = (await (await fetch(`http://${this.metrics}/metrics`)).text()).split('\n');
    const counted = lines.filter((line) => line.startsWith('jobset_kube_requests_total') && methods.test(line));
    return counted.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  /** Until the latest worker watches the cluster. */
  async untilWatching() {
    while (!this.worker!.log.some((line) => line.includes('this worker watches the cluster'))) await sleep(100);
  }

  async untilNoWorkflows() {
    const query = `TaskQueue = "${this.taskQueue}" AND WorkflowType = "jobSet" AND ExecutionStatus = "Running"`;
    while ((await this.temporal.workflow.count(query)).count > 0) await sleep(250);
  }

  /** A fresh worker of that release, or else of this checkout. A release could not replay later workflows, so they end first. */
  async switchTo(release?: string) {
    await this.untilNoWorkflows();
    await this.restartWorker(undefined, release && buildRelease(release));
    await this.untilWatching();
  }

  cpuMs() {
    const fields = readFileSync(`/proc/${this.worker!.pid}/stat`, 'utf8').split(' ');
    return 10 * (Number(fields[13]) + Number(fields[14]));
  }

  /** Stops the worker for as long as it has used more, as a container's CPU limit does. Gives what ends that. */
  holdToHalfACore() {
    const { pid } = this.worker!;
    let [at, used, credit] = [performance.now(), this.cpuMs(), 0];
    const timer = setInterval(() => {
      const [now, usedNow] = [performance.now(), this.cpuMs()];
      credit = Math.min(50, credit + (now - at) / 2 - (usedNow - used));
      [at, used] = [now, usedNow];
      process.kill(pid, credit < 0 ? 'SIGSTOP' : 'SIGCONT');
    }, 20);
    return () => (clearInterval(timer), process.kill(pid, 'SIGCONT'));
  }

  /** How many workflow tasks a worker has taken since then, and not finished in time. */
  async timeouts(names: string[], since: number) {
    const counts = await pLimit(8).map(names, async (name) => {
      const { events } = await this.temporal.workflow
        .getHandle(workflowId(this.taskQueue, this.namespace, name))
        .fetchHistory();
      const isRecent = ({ eventTime }: any) => Number(eventTime.seconds) * 1000 >= since;
      return events!.filter(
        (event) => Number(event.workflowTaskTimedOutEventAttributes?.startedEventId) > 0 && isRecent(event),
      ).length;
    });
    return counts.reduce((sum, count) => sum + count, 0);
  }

  residentMiB() {
    return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(this.worker!.pid)])) / 1024;
  }

  /** The length of each run's history, latest first. */
  async runs(name: string) {
    const id = workflowId(this.taskQueue, this.namespace, name);
    const runs: { events: number; largestPayload: number }[] = [];
    for (let runId: string | undefined; ;) {
      const { events } = await this.temporal.workflow.getHandle(id, runId).fetchHistory();
      runs.push({ events: events!.length, largestPayload: largestPayload(events) });
      runId = events![0]!.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || undefined;
      if (!runId) return runs;
    }
  }

  /** The history events of these JobSets' open runs. A closed one is that of an earlier JobSet of the name. */
  async events(names: string[]) {
    const lengths = await pLimit(8).map(names, (name) => {
      const handle = this.temporal.workflow.getHandle(workflowId(this.taskQueue, this.namespace, name));
      return handle.describe().then(
        ({ historyLength, closeTime }) => (closeTime ? 0 : historyLength),
        () => 0,
      );
    });
    return lengths.reduce((sum, length) => sum + length, 0);
  }

  async stop() {
    await this.worker?.terminate();
    await this.temporal.workflow.getHandle(watcherWorkflowId(this.taskQueue)).terminate();
    await this.temporal.connection.close();
  }
}

function largestPayload(value): number {
  if (value instanceof Uint8Array) return value.length;
  if (typeof value !== 'object' || value === null) return 0;
  return Object.values(value).reduce<number>((most, part) => Math.max(most, largestPayload(part)), 0);
}

export interface Rig {
  kube: Kube;
  namespace: string;
  /** Absent on someone else's cluster. */
  ours?: Ours;
  close(): Promise<void>;
}

export async function openRig(context?: string): Promise<Rig> {
  const namespace = `bench-${randomUUID().slice(0, 8)}`;
  const limits = { rate: UNLIMITED, concurrency: 50 };
  const attached = process.env.JOBSET_TEST_SANDBOX;
  const dir = attached ?? mkdtempSync(join(tmpdir(), 'jobset-bench-'));
  const sandbox = context || attached ? undefined : await startSandbox({ dir, worker: false });
  const info = context ? undefined : (JSON.parse(readFileSync(join(dir, 'sandbox.json'), 'utf8')) as SandboxInfo);

  const kube = new Kube({ ...limits, ...(info ? { kubeconfig: info.kubeconfig } : { context }) });
  const address = { apiVersion: 'v1', plural: 'namespaces' };
  const { metadata } = (await kube.create(address, {}, { metadata: { name: namespace } })) as any;
  // A page of the history of 20,000 Jobs is larger than gRPC's default.
  const channelArgs = { 'grpc.max_receive_message_length': -1 };
  const connection = info && (await Connection.connect({ address: info.temporalAddress, channelArgs }));
  const ours = info && new Ours(info, new Client({ connection }), namespace);
  await ours?.switchTo();

  const close = async () => {
    await ours?.stop();
    if (!sandbox) await kube.delete(address, metadata);
    kube.close();
    await sandbox?.stop();
    if (!attached) rmSync(dir, { recursive: true, force: true });
  };
  return { kube, namespace, ours, close };
}
