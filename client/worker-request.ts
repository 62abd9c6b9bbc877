/** Asks the cluster through a worker. Each request is a short workflow, which also shows whether a worker is there. */
import {
  ApplicationFailure,
  type Client,
  TimeoutFailure,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
} from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { randomUUID } from 'node:crypto';
import type { Answer, Refusal, RequestKind, Requests, Selection } from '../model/api/requests.js';
import { Grpc, hasGrpcCode } from '../temporal/errors.js';
import { REFUSED, REQUEST_WORKFLOW } from '../workflows/messages.js';
import { scopeOf, untilAborted } from './abort.js';
import {
  JobSetError,
  JobSetInvalidError,
  JobSetNotAllowedError,
  JobSetNotFoundError,
  JobSetNoWorkerError,
} from './errors.js';
import { Outage, type Temporal } from './temporal.js';

/** Keeps a workflow out of every list that does not ask for this attribute, so that JobSets are found at once. */
const UNLISTED = { key: defineSearchAttributeKey('TemporalNamespaceDivision', 'KEYWORD'), value: 'JobSetRequest' };

const TIMEOUT_MS = 45_000;
const PICK_UP_MS = 4000;
/** A worker that is merely busy asks for its next task more often than this. */
const POLLER_SILENCE_MS = 10_000;
const LONG_POLL_MS = 70_000;
const TASK_QUEUE_TYPES = { workflow: 1, activity: 2 };

export function askWorker<K extends RequestKind>(
  temporal: Temporal,
  kind: K,
  input: Requests[K]['input'],
  signal?: AbortSignal,
): Promise<Requests[K]['output']> {
  const send = (): Promise<Requests[K]['output']> => ask(temporal, kind, input, signal);
  // A watch is open for long, and costs nothing meanwhile.
  if (kind === 'watch') return send();
  return new Promise((resolve, reject) => {
    const queued = scopeOf(signal);
    untilAborted(queued.signal).catch(() => signal?.aborted && reject(signal.reason as Error));
    void temporal.requests(async () => {
      queued.abort();
      if (!signal?.aborted) await send().then(resolve, reject);
    });
  });
}

async function ask<K extends RequestKind>(
  temporal: Temporal,
  kind: K,
  input: Requests[K]['input'],
  signal?: AbortSignal,
): Promise<Requests[K]['output']> {
  const id = `${temporal.taskQueue}/request-${randomUUID()}`;
  const scope = scopeOf(signal);
  try {
    await start(temporal, id, kind, input, scope.signal);
    const answered = answer<Requests[K]['output']>(temporal, id, scope.signal);
    return outputOf(await Promise.race([answered, untilNoWorker(temporal, id, scope.signal)]));
  } catch (error) {
    // A worker that comes later must not make a change that the caller was told had not been made.
    const abandoned = signal?.aborted && !['installation', 'get', 'list', 'watch'].includes(kind);
    if (abandoned || error instanceof JobSetNoWorkerError) await withdraw(temporal, id);
    throw error;
  } finally {
    scope.abort();
  }
}

export function outputOf<Output>(answer: Answer<Output>): Output {
  if (answer.refusal) throw errorOf(answer.refusal);
  return answer.output;
}

export function errorOf(refusal: Refusal): JobSetError {
  switch (refusal.kind) {
    case 'invalid':
      return new JobSetInvalidError(refusal.problems);
    case 'notFound':
      return new JobSetNotFoundError(refusal.message);
    case 'notAllowed':
      return new JobSetNotAllowedError(refusal.message);
    case 'cluster':
      return new Outage(refusal.message);
  }
}

/** The message at the root of a workflow's failure: those above it say only that something failed. */
export function rootMessage(error: Error): string {
  return error.cause instanceof Error ? rootMessage(error.cause) : error.message;
}

async function start(
  temporal: Temporal,
  workflowId: string,
  kind: RequestKind,
  input: Requests[RequestKind]['input'],
  signal: AbortSignal,
): Promise<void> {
  const { namespace, name }: Selection = 'manifest' in input ? input.manifest.metadata : input;
  const verb = 'suspend' in input && !input.suspend ? 'resume' : kind;
  // The summary is Markdown, and a name that is only looked up may be any text.
  const subject = [namespace ?? 'all namespaces', name]
    .filter(Boolean)
    .join('/')
    .replace(/[^\w /.-]/g, '?');
  const options = {
    workflowId,
    taskQueue: temporal.taskQueue,
    args: [{ kind, input }],
    workflowExecutionTimeout: TIMEOUT_MS,
    workflowIdReusePolicy: 'REJECT_DUPLICATE' as const,
    staticSummary: `${verb} \`${subject.slice(0, 200)}\``,
  };
  const send = ({ workflow }: Client) =>
    workflow.start(REQUEST_WORKFLOW, { ...options, typedSearchAttributes: [UNLISTED] }).catch((error: unknown) => {
      // Temporal has said that it may one day keep that attribute to itself.
      if (!hasGrpcCode(error, Grpc.invalidArgument)) throw error;
      return workflow.start(REQUEST_WORKFLOW, options);
    });
  try {
    await temporal.call(send, { signal });
  } catch (error) {
    // The id is ours alone, so an earlier try got through.
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
}

async function answer<Output>(temporal: Temporal, id: string, signal: AbortSignal): Promise<Answer<Output>> {
  try {
    const options = { signal, timeoutMs: TIMEOUT_MS + 5000 };
    return (await temporal.call(({ workflow }) => workflow.result(id), options)) as Answer<Output>;
  } catch (cause) {
    if (!(cause instanceof WorkflowFailedError)) throw cause;
    if (cause.cause instanceof ApplicationFailure && cause.cause.type === REFUSED) {
      throw new JobSetNotAllowedError(cause.cause.message, { cause });
    }
    const what = cause.cause instanceof TimeoutFailure ? `in ${TIMEOUT_MS / 1000} s` : `(${rootMessage(cause)})`;
    throw new Outage(`the worker did not answer ${what}; see its log, or run \`jobset doctor\``, { cause });
  }
}

/** Throws if the request lies untouched while nobody asks for work. Otherwise it lasts until `signal` aborts. */
async function untilNoWorker(temporal: Temporal, id: string, signal: AbortSignal): Promise<never> {
  const startedAt = performance.now();
  await temporal.sleep(PICK_UP_MS, signal);
  for (; ; await temporal.sleep(1000, signal)) {
    const { polledAt, backlog } = await queueState(temporal, signal);
    const run = await temporal.call(({ workflow }) => workflow.getHandle(id).describe(), { signal });
    // The first two events are the start and the scheduling of the first task.
    if (run.historyLength > 2) return untilAborted(signal);
    // By the server's clock, as ours may be off.
    const now = run.startTime.getTime() + performance.now() - startedAt;
    // An idle worker is silent for a whole long poll. Only a task that lies in the queue shows that none is open.
    if (now - polledAt > (backlog ? POLLER_SILENCE_MS : LONG_POLL_MS))
      throw new JobSetNoWorkerError(temporal.taskQueue);
  }
}

/** Temporal lists a poller for minutes after it died, so only the time of its last poll tells. */
async function queueState(temporal: Temporal, signal: AbortSignal): Promise<{ polledAt: number; backlog: boolean }> {
  const describe = (client: Client, taskQueueType: number) => {
    const queue = { namespace: client.options.namespace, taskQueue: { name: temporal.taskQueue }, taskQueueType };
    return client.workflowService.describeTaskQueue({ ...queue, reportStats: true });
  };
  const types = Object.values(TASK_QUEUE_TYPES);
  const queues = await temporal.call((client) => Promise.all(types.map((type) => describe(client, type))), { signal });
  const pollers = queues.flatMap((queue) => queue.pollers);
  const stats = queues[0]?.stats;
  return {
    polledAt: Math.max(0, ...pollers.map(({ lastAccessTime }) => Number(lastAccessTime?.seconds ?? 0) * 1000)),
    // An older server does not tell.
    backlog: !stats || Number(stats.approximateBacklogCount ?? 0) > 0,
  };
}

async function withdraw(temporal: Temporal, id: string): Promise<void> {
  // If this fails, the request has ended already, or its own timeout will end it.
  await temporal
    .call(({ workflow }) => workflow.getHandle(id).terminate('the client gave up'), { timeoutMs: 2000, tries: 1 })
    .catch(() => undefined);
}
