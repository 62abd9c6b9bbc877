/** JSON logs on standard error: ours, the Temporal SDK's and its native core's. */
import { DefaultLogger, type LogEntry, type Logger as SdkLogger } from '@temporalio/worker';
import { type DestinationStream, type Level, type Logger, pino } from 'pino';
import { hideSecrets } from '../temporal/secrets.js';
import { OTHER_BUILD } from '../workflows/messages.js';
import type { Settings } from './settings.js';

/** `secrets` are blanked wherever they turn up, since a server may quote one in an error. */
export function createLog(
  { logLevel, taskQueue }: Pick<Settings, 'logLevel' | 'taskQueue'>,
  secrets: string[],
  destination: DestinationStream = process.stderr,
): Logger {
  const quoted = secrets.map((secret) => JSON.stringify(secret).slice(1, -1));
  return pino(
    {
      level: logLevel,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: {
        level: (level) => ({ level }),
        log: (fields) => ({ jobSet: jobSetOf(fields.workflowId ?? fields.workflow_id, taskQueue), ...fields }),
      },
      // An error's other properties may hold a whole request, headers and all.
      serializers: { err: explain, error: explain },
      hooks: { streamWrite: (line) => hideSecrets(line, quoted) },
    },
    destination,
  );
}

export function sdkLogger(log: Logger): SdkLogger {
  return new DefaultLogger(log.isLevelEnabled('debug') ? 'DEBUG' : 'INFO', (entry) => {
    // A task token lets its holder complete the task, and `options` holds the connection.
    const { taskToken, options, spanContexts, namespace, taskQueue, ...fields } = entry.meta ?? {};
    log[levelOf(entry)](fields, entry.message);
  });
}

function levelOf({ level, message, meta }: LogEntry): Level {
  // The SDK announces each change of its own state; `worker ready` and `worker stopped` say as much.
  if (level === 'INFO' && meta?.sdkComponent === 'worker') return 'debug';
  // In an outage each poller reports each of its tries. `Temporal is unreachable` says it once.
  if (meta?.target === 'temporalio_client::retry' && message.startsWith('gRPC call')) return 'debug';
  // The run has been reset by then, so its task is gone. `reset a run of another release` says so.
  const fault = String(meta?.failure ?? meta?.error);
  if (fault.includes(OTHER_BUILD) || fault.includes('workflow execution already completed')) return 'debug';
  return level.toLowerCase() as Level;
}

function jobSetOf(workflowId: unknown, taskQueue: string): string | undefined {
  if (typeof workflowId !== 'string' || !workflowId.startsWith(`${taskQueue}/`)) return undefined;
  const rest = workflowId.slice(taskQueue.length + 1);
  return rest.includes('/') ? rest : undefined;
}

function explain(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  // These two are faults in the code, which only a stack can locate.
  const stack = error.name === 'TypeError' || error.name === 'RangeError' ? error.stack : undefined;
  return { type: error.name, message: error.message, stack, cause: explain(error.cause) };
}
