/** Reads the workflow of a JobSet. */
import { QueryNotRegisteredError, type WorkflowHandle } from '@temporalio/client';
import { SearchAttribute, ttlWorkflowId, workflowId } from '../model/api/names.js';
import type { JobSetReport } from '../model/api/report.js';
import type { JobSetName } from '../model/api/types.js';
import { type KeptLogs, keptLogsOf } from '../model/state/evidence.js';
import { hasGrpcCode } from '../temporal/errors.js';
import { finalReport, lastCheckpoint } from '../temporal/history.js';
import { type RunOnQueue, unlessMissing, whyWedged } from '../temporal/inspect.js';
import { ASK_AGAIN, logsQuery, OTHER_BUILD, statusQuery, UNRECORDED_MEMO } from '../workflows/messages.js';
import { within } from './abort.js';
import type { JobSetError } from './errors.js';
import { Outage, type Temporal } from './temporal.js';

export interface Run {
  runId: string;
  /** The run that this one continues, however many times over. */
  firstRunId?: string;
  open: boolean;
  /** Changes whenever anything happens in the workflow, which Temporal can tell without a worker. */
  mark: string;
  /** Why no query of it would be answered, if its workflow task fails again and again. */
  wedged?: JobSetError;
  /** The cluster does not take its JobSet's status. */
  unrecorded: boolean;
  /** The attempt after which its JobSet is held, if it is. */
  heldAttempt?: number;
}

/**
 * How Temporal turns down a query that may be asked again. RESOURCE_EXHAUSTED: it holds only one while the workflow
 * is busy, and that is another client's. FAILED_PRECONDITION: it knows of no worker, or the workflow is not ready.
 */
const NOT_NOW = [8, 9];
const QUERY_MS = 30_000;
const FIRST_QUERY_MS = 5000;
const RUNS_SEARCHED = 50;
const STATE = { name: SearchAttribute.state, type: 'KEYWORD' } as const;
const RESTARTS = { name: SearchAttribute.restarts, type: 'INT' } as const;

export class Runs {
  readonly id: string;

  constructor(
    private readonly temporal: Temporal,
    { namespace, name }: JobSetName,
    private readonly signal?: AbortSignal,
  ) {
    this.id = workflowId(temporal.taskQueue, namespace, name);
  }

  async latest(): Promise<Run | undefined> {
    const { signal } = this;
    const run = await unlessMissing(this.temporal.call((c) => c.workflow.getHandle(this.id).describe(), { signal }));
    if (!run) return undefined;
    const why = await this.temporal.call((client) => whyWedged(client, run), { signal });
    const attributes = run.typedSearchAttributes;
    const remedy =
      "Check the workers' codec, and that they may reset workflows; " +
      `otherwise run: temporal workflow terminate --workflow-id ${this.id}`;
    return {
      runId: run.runId,
      firstRunId: run.raw.workflowExecutionInfo?.firstRunId || undefined,
      open: run.status.name === 'RUNNING' || run.status.name === 'CONTINUED_AS_NEW',
      mark: `${run.runId}/${run.historyLength}`,
      wedged: why === undefined ? undefined : new Outage(`the workflow ${this.id} is wedged: ${why}. ${remedy}`),
      unrecorded: run.memo?.[UNRECORDED_MEMO] !== undefined,
      heldAttempt: attributes.get(STATE) === 'Held' ? attributes.get(RESTARTS) : undefined,
    };
  }

  /** The last few runs under this name that have closed, latest first. */
  async closed(): Promise<string[]> {
    const query = `WorkflowId = ${JSON.stringify(this.id)} AND ExecutionStatus IN ('Completed', 'Failed', 'Canceled')`;
    const { executions } = await this.temporal.call(
      ({ workflowService, options: { namespace } }) =>
        workflowService.listWorkflowExecutions({ namespace, query, pageSize: RUNS_SEARCHED }),
      { signal: this.signal },
    );
    return executions.flatMap(({ execution }) => execution?.runId ?? []);
  }

  /** Whether the JobSet finished with a TTL, which is then a workflow of its own. */
  async hadTtl(uid: string): Promise<boolean> {
    const id = ttlWorkflowId(this.temporal.taskQueue, uid);
    const call = this.temporal.call((c) => c.workflow.getHandle(id).describe(), { signal: this.signal });
    return (await unlessMissing(call)) !== undefined;
  }

  /** Undefined if the latest run has not taken up a JobSet yet. Needs a worker. */
  async query(parent?: AbortSignal): Promise<JobSetReport | undefined> {
    const report = await this.ask((workflow) => workflow.query(statusQuery), parent);
    return report?.uid ? report : undefined;
  }

  /** Undefined if there is no such workflow, or it does not know the query yet. */
  private ask<T>(query: (workflow: WorkflowHandle) => Promise<T>, parent?: AbortSignal): Promise<T | undefined> {
    const late = (): Error => new Outage(`no worker answers for ${this.id}; run \`jobset doctor\``);
    return within(QUERY_MS, parent, late, async (signal) => {
      // The open poll of a worker that has frozen swallows a query, so a silent one is asked again, with more patience.
      for (let pause = 50, timeoutMs = FIRST_QUERY_MS; ; pause = Math.min(pause * 2, 2000)) {
        try {
          const options = { signal, timeoutMs, tries: 1 };
          return await unlessMissing(this.temporal.call((c) => query(c.workflow.getHandle(this.id)), options));
        } catch (error) {
          const says = (text: string): boolean => error instanceof Error && error.message.includes(text);
          const tooEarly = says(ASK_AGAIN) || says(OTHER_BUILD);
          if (error instanceof QueryNotRegisteredError && !tooEarly) return undefined;
          const latest = await this.latest();
          if (says(OTHER_BUILD) && !latest?.open) return undefined;
          if (latest?.wedged) throw latest.wedged;
          if (error instanceof Outage) timeoutMs *= 2;
          else if (!tooEarly && !hasGrpcCode(error, ...NOT_NOW)) throw error;
        }
        await this.temporal.sleep(pause * (0.5 + Math.random()), signal);
      }
    });
  }

  /** Waits until the run, and any that continue it, have closed. Undefined if the JobSet's story did not end there. */
  outcome(runId: string, signal = this.signal): Promise<JobSetReport | undefined> {
    return this.temporal.call((client) => finalReport(client, this.#run(runId)), { signal, timeoutMs: Infinity });
  }

  /** What was kept of the logs of the JobSet with that UID. A run that has closed is read from its history. */
  async keptLogs(uid: string, attempt: number, inPlace?: number): Promise<KeptLogs> {
    const { signal } = this;
    const latest = await this.latest();
    const answer = latest?.open
      ? await this.ask((workflow) => workflow.query(logsQuery, attempt, inPlace), signal)
      : undefined;
    if (answer?.uid === uid) return answer;
    const last = latest?.open ? await this.latest() : latest;
    const inRun = async (runId: string): Promise<KeptLogs | undefined> => {
      const checkpoint = await this.temporal.call((client) => lastCheckpoint(client, this.#run(runId)), { signal });
      return checkpoint?.uid === uid ? keptLogsOf(checkpoint, attempt, inPlace) : undefined;
    };
    let kept = last && !last.open ? await inRun(last.runId) : undefined;
    for (const runId of kept ? [] : await this.closed()) kept ??= await inRun(runId);
    return kept ?? { uid, attempts: [] };
  }

  #run(runId: string): RunOnQueue {
    return { taskQueue: this.temporal.taskQueue, workflowId: this.id, runId };
  }
}
