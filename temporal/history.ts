/** Reads what a run of a JobSet's workflow knew from its history. That needs no worker, and no replay. */
import { ApplicationFailure, CancelledFailure, type Client, WorkflowFailedError } from '@temporalio/client';
import { defaultPayloadConverter, type Payload, type SerializationContext } from '@temporalio/common';
import { Mark } from '../model/api/access.js';
import { FAILED, JOB_SET_WORKFLOW, SearchAttribute } from '../model/api/names.js';
import type { JobSetReport } from '../model/api/report.js';
import { type Checkpoint, finalReportOf } from '../model/handover/checkpoint.js';
import { BUILD_MARKER, type Entry } from '../model/handover/entries.js';
import { followRuns } from '../model/handover/read.js';
import { parseJson } from '../model/json.js';
import { Grpc, hasGrpcCode } from './errors.js';
import { type Event, ranOn, type RunOnQueue, unlessMissing } from './inspect.js';

type Payloads = { payloads?: Payload[] | null } | null | undefined;

const BY_THE_WORKFLOW = 1;

/** Empty unless it is a JobSet's run on that task queue. `lenient`: a payload that a codec fails on is left out. */
export async function entriesOf(
  client: Client,
  { taskQueue, workflowId, runId }: RunOnQueue,
  lenient = false,
): Promise<Entry[]> {
  const history = await unlessMissing(client.workflow.getHandle(workflowId, runId).fetchHistory()).catch(
    (error: unknown) => {
      if (!hasGrpcCode(error, Grpc.invalidArgument)) throw error;
    },
  );
  const events = history?.events ?? [];
  const started = events[0]?.workflowExecutionStartedEventAttributes;
  if (started?.taskQueue?.name !== taskQueue || started.workflowType?.name !== JOB_SET_WORKFLOW) return [];
  const { namespace, loadedDataConverter } = client.options;

  async function decode(
    from: Payloads,
    activity?: { activityId?: string; isLocal: boolean },
    mayFail = lenient,
  ): Promise<Payload[]> {
    const context: SerializationContext = {
      namespace,
      workflowId,
      ...(activity ? { type: 'activity', ...activity } : { type: 'workflow' }),
    };
    let payloads = from?.payloads ?? [];
    try {
      for (const codec of loadedDataConverter.payloadCodecs.toReversed())
        payloads = await codec.decode(payloads, context);
      return payloads;
    } catch (error) {
      if (mayFail) return [{}];
      throw error;
    }
  }
  const first = async (...from: Parameters<typeof decode>): Promise<unknown> => valueOf((await decode(...from))[0]);

  /** Whoever starts a run chooses its input, so state counts only if a run on this task queue has passed it on. */
  async function continuesOurs({
    continuedExecutionRunId: runId,
    initiator,
  }: NonNullable<Event['workflowExecutionStartedEventAttributes']>): Promise<boolean> {
    if (!runId || Number(initiator) !== BY_THE_WORKFLOW) return false;
    // The earlier run may be past retention. A timer or a state in this history shows that this run passed `wasOurs`.
    const gotFurther = events.some(
      (event) =>
        event.timerStartedEventAttributes ??
        event.upsertWorkflowSearchAttributesEventAttributes?.searchAttributes?.indexedFields?.[SearchAttribute.state],
    );
    return gotFurther || ranOn(client, { taskQueue, workflowId, runId });
  }

  async function entryOf(event: Event): Promise<object | undefined> {
    const { workflowExecutionStartedEventAttributes: start, workflowExecutionSignaledEventAttributes: signal } = event;
    const { activityTaskScheduledEventAttributes: call, markerRecordedEventAttributes: marker } = event;
    const { workflowTaskFailedEventAttributes: failed, startChildWorkflowExecutionInitiatedEventAttributes: child } =
      event;
    const ended = event.activityTaskCompletedEventAttributes ?? event.activityTaskFailedEventAttributes;
    const answered = event.childWorkflowExecutionCompletedEventAttributes;
    if (start) return { kind: 'start', input: await first(start.input), continues: await continuesOurs(start) };
    if (failed?.newRunId) return { kind: 'reset', from: failed.baseRunId };
    if (event.workflowTaskCompletedEventAttributes) return { kind: 'task' };
    if (event.workflowExecutionCancelRequestedEventAttributes) return { kind: 'cancel' };
    if (child) return { kind: 'call', name: 'child', input: child.workflowId };
    if (answered) return { kind: 'result', name: 'child', output: await first(answered.result) };
    if (signal) {
      // Anyone can send a signal, with anything in it.
      const payloads = await decode(signal.input, undefined, true);
      const input = payloads.map(valueOf);
      const has = (mark: string): boolean => payloads.some(({ metadata }) => metadata?.[mark]);
      const isUnreadable = payloads.some((payload) => !isReadable(payload));
      return isUnreadable
        ? undefined
        : { kind: 'signal', name: signal.signalName, input, signed: has(Mark.signed), plain: has(Mark.plain) };
    }
    const scheduled =
      call ?? (ended && events[Number(ended.scheduledEventId) - 1]?.activityTaskScheduledEventAttributes);
    if (scheduled) {
      const [name, activity] = [
        scheduled.activityType?.name,
        { activityId: scheduled.activityId ?? '', isLocal: false },
      ];
      if (call) return { kind: 'call', name, input: await first(call.input, activity) };
      return {
        kind: 'result',
        name,
        output: await first(event.activityTaskCompletedEventAttributes?.result, activity),
      };
    }
    // The SDK's own part of a marker passes through no codec.
    const { data, result, 'patch-data': patch } = marker?.details ?? {};
    const own = parseJson(Buffer.from((data ?? patch)?.payloads?.[0]?.data ?? []).toString()) as MarkerData | undefined;
    if (own?.id?.startsWith(BUILD_MARKER)) return { kind: 'build' };
    if (!own?.activity_type) return undefined;
    const output = await first(result, { activityId: own.activity_id, isLocal: true });
    return { kind: 'result', name: own.activity_type, output, local: true, at: msOf(own.complete_time) };
  }

  const entries: Entry[] = [];
  let taskAt = 0;
  for (const event of events) {
    if (event.workflowTaskStartedEventAttributes) taskAt = msOf(event.eventTime);
    const entry = await entryOf(event);
    if (entry)
      entries.push({
        id: Number(event.eventId),
        at: event.workflowTaskCompletedEventAttributes ? taskAt : msOf(event.eventTime),
        ...entry,
      } as Entry);
  }
  return entries;
}

interface MarkerData {
  id?: string;
  activity_type?: string;
  activity_id?: string;
  complete_time?: Event['eventTime'];
}

function msOf(time: Event['eventTime']): number {
  return Number(time?.seconds ?? 0) * 1000 + Math.floor((time?.nanos ?? 0) / 1e6);
}

function isReadable(payload: Payload): boolean {
  return valueOf(payload) !== undefined || Buffer.from(payload.metadata?.encoding ?? []).toString() === 'binary/null';
}

/** Undefined for one that is sealed, or is no JSON. */
function valueOf(payload: Payload | undefined): unknown {
  try {
    return payload && defaultPayloadConverter.fromPayload(payload);
  } catch {
    return undefined;
  }
}

/** The checkpoint of a run that has closed. */
export async function lastCheckpoint(client: Client, run: RunOnQueue): Promise<Checkpoint | undefined> {
  const read = (runId: string): Promise<Entry[]> => entriesOf(client, { ...run, runId });
  return (await followRuns(await read(run.runId), read)).checkpoint;
}

/** The last report of a run that has closed, unless its JobSet went on without it. */
export async function finalReport(client: Client, run: RunOnQueue): Promise<JobSetReport | undefined> {
  try {
    return (await unlessMissing(client.workflow.result(run.workflowId, run.runId))) as JobSetReport | undefined;
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const { cause } = error;
    if (cause instanceof ApplicationFailure && cause.type === FAILED) return cause.details?.[0] as JobSetReport;
    // A cancelled run has no result.
    const checkpoint = cause instanceof CancelledFailure ? await lastCheckpoint(client, run) : undefined;
    return checkpoint && finalReportOf(checkpoint);
  }
}
