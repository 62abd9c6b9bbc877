/** The worker process: connect, check, poll, and hand over when told to stop. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import type { Worker } from '@temporalio/worker';
import type { Logger } from 'pino';
import { forOwnWorkflows } from '../activities/callers.js';
import { createActivities } from '../activities/index.js';
import { Keys } from '../activities/keys.js';
import { Openness } from '../activities/openness.js';
import { Ownership } from '../activities/ownership.js';
import { Kube, type KubeOptions } from '../kube/client.js';
import { namespaces } from '../model/api/resources.js';
import { SetupError } from '../model/setup-error.js';
import { connectTemporal, pingTemporal, promptly } from '../temporal/connect.js';
import { codecHint, reasonOf } from '../temporal/errors.js';
import { backlogOf } from '../temporal/inspect.js';
import { secretsOf } from '../temporal/secrets.js';
import type { TemporalSettings } from '../temporal/settings.js';
import { ensureWatcher, type Scope } from '../watcher/election.js';
import { watchCluster } from '../watcher/index.js';
import { encrypts, workerCodec } from './codec.js';
import { Health, serveHealth } from './health.js';
import { createLog } from './log.js';
import { createMetrics, type Metrics } from './metrics.js';
import { buildSinks } from './reset.js';
import { createWorker, installRuntime } from './runtime.js';
import { missingSearchAttributes } from './search-attributes.js';
import type { Settings } from './settings.js';

const PROBE_INTERVAL_MS = 5000;
const KEY_INTERVAL_MS = 60_000;

/** With Temporal down, finished tasks cannot be reported. They time out there, and run again elsewhere. */
const HANDOVER_MS = 10_000;

/** Runs until `stop` aborts. It installs the SDK's one runtime and leaves its connections to the end of the process. */
export async function runWorker(
  settings: Settings,
  temporalSettings: TemporalSettings,
  stop: AbortSignal,
): Promise<void> {
  const { taskQueue, sweepIntervalMs } = settings;
  const log = createLog(settings, [...secretsOf(temporalSettings.connection), ...settings.urls.values()]);
  const metrics = createMetrics(installRuntime(log, settings.metrics).metricMeter);
  metrics.watcher(undefined);
  const health = new Health(log);
  if (settings.http) await serveHealth(health, settings.http);

  const kube = new Kube({ ...settings.kube, onResponse: kubeObserver(metrics, health) });
  const [temporal, clusterUid] = await Promise.all([connectTemporal(temporalSettings), identify(kube)]);
  await requireSearchAttributes(temporal, log);
  const [usersCodec] = temporalSettings.dataConverter.payloadCodecs ?? [];
  const ownership = await Ownership.follow(kube, settings.activities, stop);
  const keys = await Keys.load(kube, settings.ownNamespace);
  const cluster = {
    kube,
    settings: { ...settings.activities, encrypted: await encrypts(usersCodec) },
    ownership,
    keys,
    openness: await Openness.follow(kube, taskQueue, settings.ownNamespace, stop),
    observer: metrics,
    urls: settings.urls,
  };
  const { connection, options } = temporal;
  const signing = { payloadCodecs: [workerCodec(cluster, usersCodec, { signs: true })] };
  const watchersClient = new Client({ connection, namespace: options.namespace, dataConverter: signing });
  const watcher = { cluster, temporal: watchersClient, taskQueue, sweepIntervalMs, log, onHealth: metrics.watcher };
  const activities = forOwnWorkflows({ ...createActivities(cluster), watchCluster: () => watchCluster(watcher) });
  const dataConverter = { payloadCodecs: [workerCodec(cluster, usersCodec)] };
  const worker = await createWorker({ ...temporalSettings, dataConverter }, taskQueue, {
    activities,
    sinks: buildSinks(temporal, log),
    identity: options.identity,
  });

  // Before the first poll, so that a worker of another cluster never takes a task.
  const scope = { cluster: clusterUid, namespaces: settings.activities.namespaces };
  await joinQueue(temporal, taskQueue, scope);
  if (stop.aborted) return;
  const polling = worker.run();
  health.phase = 'polling';
  metrics.temporalReachable(true);
  const { address } = temporalSettings.connection;
  log.info({ taskQueue, temporal: address, kubernetes: kube.server, namespaces: scope.namespaces }, 'worker ready');

  try {
    await Promise.race([
      polling,
      every(PROBE_INTERVAL_MS, stop, () => probeTemporal(temporal, metrics, health)),
      every(PROBE_INTERVAL_MS, stop, () => probeBacklog(temporal, taskQueue, metrics)),
      every(KEY_INTERVAL_MS, stop, () => keys.renewOwn()),
      every(sweepIntervalMs, stop, () => keepWatcher(temporal, taskQueue, scope, log)),
    ]);
  } finally {
    health.phase = 'stopping';
    await handOver(worker, polling, log);
  }
}

/** Judges the API server by the requests that are made anyway, so that an idle worker adds none. */
function kubeObserver(metrics: Metrics, health: Health): KubeOptions['onResponse'] {
  return (method, error) => {
    metrics.kubeResponse(method, error);
    health.report('Kubernetes', error && { 0: error.message, 401: 'our credentials are refused' }[error.code]);
  };
}

async function identify(kube: Kube): Promise<string> {
  const system = await kube.get(namespaces, { name: 'kube-system' }, { timeoutMs: 5000, tries: 2 });
  if (!system) throw new SetupError(`${kube.server} has no namespace kube-system: is it a Kubernetes API server?`);
  return system.metadata.uid;
}

async function requireSearchAttributes(temporal: Client, log: Logger): Promise<void> {
  // Workflows run without the visibility store, so its outage must not keep the workers down.
  const missing = await missingSearchAttributes(temporal).catch((error: Error) => {
    log.warn({ fault: error.message }, 'cannot check the search attributes; starting without that check');
    return [];
  });
  if (missing.length === 0) return;
  throw new SetupError(
    `the Temporal namespace "${temporal.options.namespace}" lacks the search attributes ${missing.join(', ')}: run \`jobset install\``,
  );
}

async function probeTemporal(temporal: Client, metrics: Metrics, health: Health): Promise<void> {
  const fault = await pingTemporal(temporal).then(() => undefined, reasonOf);
  metrics.temporalReachable(fault === undefined);
  health.report('Temporal', fault);
}

async function probeBacklog(temporal: Client, taskQueue: string, metrics: Metrics): Promise<void> {
  // An outage has a metric of its own.
  const { seconds = 0 } = (await backlogOf(temporal, taskQueue).catch(() => undefined)) ?? {};
  metrics.backlog(seconds);
}

async function joinQueue(temporal: Client, taskQueue: string, scope: Scope): Promise<void> {
  try {
    await ensureWatcher(temporal, taskQueue, scope);
  } catch (cause) {
    if (cause instanceof SetupError) throw cause;
    throw new SetupError(`cannot join the task queue "${taskQueue}": ${reasonOf(cause)}${codecHint(cause)}`, { cause });
  }
}

async function keepWatcher(temporal: Client, taskQueue: string, scope: Scope, log: Logger): Promise<void> {
  try {
    await promptly(temporal, () => ensureWatcher(temporal, taskQueue, scope));
  } catch (error) {
    if (error instanceof SetupError) throw error;
    log.warn({ fault: reasonOf(error) }, 'cannot make sure that the watcher runs');
  }
}

async function every(intervalMs: number, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
  while (await sleep(intervalMs, true, { signal }).catch(() => false)) await work();
}

async function handOver(worker: Worker, polling: Promise<void>, log: Logger): Promise<void> {
  if (worker.getState() === 'RUNNING') worker.shutdown();
  if (await Promise.race([polling.then(() => true), sleep(HANDOVER_MS, false)])) log.info('worker stopped');
  else log.warn('worker stopped with tasks unreported; Temporal will run them again');
}
