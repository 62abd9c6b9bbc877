/** The Temporal SDK's runtime and worker, tuned for many small workflows that must react at once. */
import { existsSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { setFlagsFromString } from 'node:v8';
import { NativeConnection, Runtime, Worker, type WorkerOptions } from '@temporalio/worker';
import type { Logger } from 'pino';
import { SetupError } from '../model/setup-error.js';
import type { TemporalSettings } from '../temporal/settings.js';
import { sdkLogger } from './log.js';
import { exporter } from './metrics.js';
import { packageFile } from './package-file.js';
import type { Endpoint } from './settings.js';

export function installRuntime(log: Logger, metrics: Endpoint | undefined): Runtime {
  // Where there is memory to spare, V8 lets each of the two heaps grow to four times what is live.
  setFlagsFromString('--heap-growing-percent=50');
  const bindAddress = metrics && `${isIPv6(metrics.host) ? `[${metrics.host}]` : metrics.host}:${metrics.port}`;
  try {
    return Runtime.install({
      logger: sdkLogger(log),
      // The command handles signals, since there is more to stop than the SDK knows of.
      shutdownSignals: [],
      telemetryOptions: {
        logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} },
        metrics: bindAddress ? exporter(bindAddress) : undefined,
      },
    });
  } catch (cause) {
    if (!bindAddress) throw cause;
    throw new SetupError(`--metrics: cannot listen on ${bindAddress}: ${(cause as Error).message}`, { cause });
  }
}

export async function createWorker(
  settings: TemporalSettings,
  taskQueue: string,
  work: Pick<WorkerOptions, 'activities' | 'sinks' | 'identity'>,
): Promise<Worker> {
  const codePath = packageFile('dist/workflow-bundle.js');
  if (!existsSync(codePath)) throw new SetupError(`${codePath} is missing: run \`npm run build\``);
  return Worker.create({
    connection: await NativeConnection.connect(settings.connection),
    namespace: settings.namespace,
    dataConverter: settings.dataConverter,
    taskQueue,
    ...work,
    workflowBundle: { codePath },
    // How long a dead worker holds up each workflow that it had cached.
    stickyQueueScheduleToStartTimeout: '1s',
    // An activity hears of its cancellation only in the reply to a heartbeat.
    maxHeartbeatThrottleInterval: '2s',
    defaultHeartbeatThrottleInterval: '2s',
    maxConcurrentActivityTaskExecutions: 200,
    maxConcurrentLocalActivityExecutions: 200,
    // They share one thread. With more, a burst of them times out together, and is replayed again.
    maxConcurrentWorkflowTaskExecutions: 20,
    maxCachedWorkflows: 1500,
    // Each open poll of a worker that freezes swallows one task, which then has to time out.
    maxConcurrentWorkflowTaskPolls: 4,
    nonStickyToStickyPollRatio: 0.4,
    maxConcurrentActivityTaskPolls: 2,
    // Every activity is safe to repeat, so handing it to another worker beats waiting for it.
    shutdownGraceTime: 0,
  });
}
