/** What Temporal recorded of a test's workflows. */
import proto from '@temporalio/proto';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { type Client, type WorkflowHandle, WorkflowNotFoundError } from '@temporalio/client';
import { keyIn, sealedFor, unseal } from '../../temporal/sealing.js';
import { OTHER_BUILD } from '../../workflows/messages.js';
import { runProgram, WORKFLOW_BUNDLE } from './programs.js';
import { PATIENCE_MS } from './stream.js';

const { WorkflowTaskFailedCause: Cause } = proto.temporal.api.enums.v1;

/** The other causes are Temporal's own doing, such as a signal that arrived while the workflow was closing. */
const HARMLESS = [
  Cause.WORKFLOW_TASK_FAILED_CAUSE_UNHANDLED_COMMAND,
  Cause.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW,
  Cause.WORKFLOW_TASK_FAILED_CAUSE_RESET_STICKY_TASK_QUEUE,
  Cause.WORKFLOW_TASK_FAILED_CAUSE_FORCE_CLOSE_COMMAND,
  Cause.WORKFLOW_TASK_FAILED_CAUSE_FAILOVER_CLOSE_COMMAND,
];

export interface RecordedRun {
  workflowId: string;
  runId: string;
  history: proto.temporal.api.history.v1.IHistory;
}

/** Every run of the workflows, oldest first. */
export async function historiesOf(temporal: Client, workflowIds: string[]) {
  const runs: RecordedRun[] = [];
  for (const workflowId of workflowIds) {
    // The list lags, so the latest run is asked for by name, and each run names the one that it continues.
    const latest = await unlessUnknown(temporal.workflow.getHandle(workflowId).describe());
    const runIds = new Set(latest && [latest.runId]);
    for await (const { runId } of temporal.workflow.list({ query: `WorkflowId = "${workflowId}"` })) runIds.add(runId);
    for (const runId of runIds) {
      const history = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
      runs.push({ workflowId, runId, history });
      const earlier = history.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
      if (earlier) runIds.add(earlier);
    }
  }
  const startOf = ({ history }: RecordedRun) => {
    const { seconds, nanos } = history.events![0]!.eventTime!;
    return Number(seconds) + (nanos ?? 0) / 1e9;
  };
  return runs.sort((a, b) => startOf(a) - startOf(b));
}

export const unlessUnknown = <T>(call: Promise<T>) =>
  call.catch((error) => {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  });

/** The workflow tasks that failed through non-determinism or a bug. */
export const failedTasks = (runs: RecordedRun[]) =>
  runs.flatMap(({ workflowId, runId, history }) =>
    history
      .events!.flatMap((event) => event.workflowTaskFailedEventAttributes ?? [])
      .filter(({ cause }) => !HARMLESS.includes(cause!))
      .map(({ cause, failure }) => {
        const what = `${Cause[cause!]}: ${failure?.stackTrace || failure?.message}`;
        return `a workflow task of ${workflowId} (run ${runId}) failed with ${what}`;
      }),
  );

/** A Reset copies a history, so signals are told apart by their time. */
export function timesSignalled(runs: RecordedRun[], workflowId: string, signal: string) {
  const events = runs.filter((run) => run.workflowId === workflowId).flatMap((run) => run.history.events!);
  const signals = events.filter((event) => event.workflowExecutionSignaledEventAttributes?.signalName === signal);
  return new Set(signals.map((event) => JSON.stringify(event.eventTime))).size;
}

/** Takes the latest run back to one of its workflow tasks: `point` is 0 for the first and 1 for the last. */
export async function reset(workflow: WorkflowHandle, point = 0) {
  const { client, workflowId } = workflow;
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(200)) {
    const { runId } = await workflow.describe();
    const { events } = await client.getHandle(workflowId, runId).fetchHistory();
    const tasks = events!.filter((event) => event.workflowTaskCompletedEventAttributes);
    const task = tasks[Math.round(point * (tasks.length - 1))];
    if (!task) continue;
    await client.workflowService.resetWorkflowExecution({
      namespace: client.options.namespace,
      workflowExecution: { workflowId, runId },
      workflowTaskFinishEventId: task.eventId,
      requestId: randomUUID(),
      reason: 'test',
    });
    return;
  }
  throw new Error(`timed out waiting until ${workflowId} has completed a task`);
}

/**
 * Opens what is sealed, in place, with the workers' own key. They seal even in an open namespace while the API server
 * refuses to say so, as it may just after its start, and no ConfigMap then has the namespace's key.
 */
export function unsealIn(value, own: Buffer) {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return;
  const namespace = value.metadata && sealedFor(value);
  if (namespace) Object.assign(value, unseal(value, keyIn(value, own, namespace), namespace));
  else for (const part of Object.values(value)) unsealIn(part, own);
}

/** Replays the runs against the built workflow code, and gives a line for each that it cannot follow. */
export async function replayFailures(runs: RecordedRun[]) {
  const { History } = proto.temporal.api.history.v1;
  const encode = ({ history }: RecordedRun) => Buffer.from(History.encode(history).finish()).toString('base64');
  const input = runs.map((run) => ({ ...run, history: encode(run) }));
  const program = fileURLToPath(new URL('replay.js', import.meta.url));
  const { code, stdout, stderr } = await runProgram(process.execPath, [program, WORKFLOW_BUNDLE], { input });
  if (code !== 0) throw new Error(`the replay exited with ${code}: ${stderr}`);
  return JSON.parse(stdout) as string[];
}

/** The same for runs among which some are of other builds, which are never replayed. */
export const ownReplayFailures = async (runs: RecordedRun[]) =>
  (await replayFailures(runs)).filter((failure) => !failure.includes(OTHER_BUILD));

/** The histories and descriptions of every run on the task queue, the hidden ones too, as one text. */
export async function allThatTemporalHas({ workflow }: Client, taskQueue: string) {
  const all: unknown[] = [];
  for (const division of ['IS NULL', 'IS NOT NULL']) {
    const query = `TaskQueue = "${taskQueue}" AND TemporalNamespaceDivision ${division}`;
    for await (const { workflowId, runId } of workflow.list({ query })) {
      const run = workflow.getHandle(workflowId, runId);
      all.push(await run.fetchHistory(), (await run.describe()).raw);
    }
  }
  return asText(all);
}

/** All that histories hold, with their payloads as text. */
export function asText(value): string {
  if (ArrayBuffer.isView(value)) return Buffer.from(value as Uint8Array).toString('latin1');
  return typeof value === 'object'
    ? Object.values(value ?? {})
        .map(asText)
        .join(' ')
    : String(value);
}
