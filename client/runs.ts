/** Reads the workflow of a JobSet. */
import {
  ApplicationFailure,
  CancelledFailure,
  QueryNotRegisteredError,
  WorkflowFailedError,
  type WorkflowHandle,
} from '@temporalio/client';
import { ttlWorkflowId, workflowId } from '../model/api/names.js';
import type { JobSetReport } from '../model/api/report.js';
import type { JobSetName } from '../model/api/types.js';
import { hasGrpcCode } from '../temporal/errors.js';
import { unlessMissing, whyWedged } from '../temporal/inspect.js';
import { ASK_AGAIN, FAILED, statusQuery, UNRECORDED_MEMO } from '../workflows/messages.js';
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
}

/**
 * How Temporal turns down a query that may be asked again. RESOURCE_EXHAUSTED: it holds only one while the workflow
 * is busy, and that is another client's. FAILED_PRECONDITION: it knows of no worker, or the workflow is not ready.
 */
const NOT_NOW = [8, 9];
const QUERY_MS = 30_000;
const FIRST_QUERY_MS = 5000;
const RUNS_SEARCHED = 50;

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
    const remedy =
      'If this began with a release or a codec, put that right; ' +
      `if not, run: temporal workflow terminate --workflow-id ${this.id}`;
    return {
      runId: run.runId,
      firstRunId: run.raw.workflowExecutionInfo?.firstRunId || undefined,
      open: run.status.name === 'RUNNING' || run.status.name === 'CONTINUED_AS_NEW',
      mark: `${run.runId}/${run.historyLength}`,
      wedged: why === undefined ? undefined : new Outage(`the workflow ${this.id} is wedged: ${why}. ${remedy}`),
      unrecorded: run.memo?.[UNRECORDED_MEMO] !== undefined,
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
  async query(parent?: AbortSignal, runId?: string): Promise<JobSetReport | undefined> {
    const report = await this.ask((workflow) => workflow.query(statusQuery), parent, runId);
    return report?.uid ? report : undefined;
  }

  /** Undefined if there is no such workflow, or it does not know the query yet. */
  ask<T>(
    query: (workflow: WorkflowHandle) => Promise<T>,
    parent?: AbortSignal,
    runId?: string,
  ): Promise<T | undefined> {
    const late = (): Error => new Outage(`no worker answers for ${this.id}; run \`jobset doctor\``);
    return within(QUERY_MS, parent, late, async (signal) => {
      // The open poll of a worker that has frozen swallows a query, so a silent one is asked again, with more patience.
      for (let pause = 50, timeoutMs = FIRST_QUERY_MS; ; pause = Math.min(pause * 2, 2000)) {
        try {
          const options = { signal, timeoutMs, tries: 1 };
          return await unlessMissing(this.temporal.call((c) => query(c.workflow.getHandle(this.id, runId)), options));
        } catch (error) {
          const tooEarly = error instanceof Error && error.message.includes(ASK_AGAIN);
          if (error instanceof QueryNotRegisteredError && !tooEarly) return undefined;
          const latest = runId ? undefined : await this.latest();
          if (latest?.wedged) throw latest.wedged;
          if (error instanceof Outage) timeoutMs *= 2;
          else if (!tooEarly && !hasGrpcCode(error, ...NOT_NOW)) throw error;
        }
        await this.temporal.sleep(pause * (0.5 + Math.random()), signal);
      }
    });
  }

  /**
   * Waits until the run, and any that continue it, have closed. Gives the final report; `cancelled` if only a query
   * can tell it; or undefined if the JobSet's story did not end there, as after a Terminate.
   */
  async outcome(runId: string, signal = this.signal): Promise<JobSetReport | 'cancelled' | undefined> {
    try {
      const options = { signal, timeoutMs: Infinity };
      const result = this.temporal.call((c) => c.workflow.result(this.id, runId), options);
      return (await unlessMissing(result)) as JobSetReport | undefined;
    } catch (error) {
      if (!(error instanceof WorkflowFailedError)) throw error;
      const { cause } = error;
      if (cause instanceof CancelledFailure) return 'cancelled';
      const failed = cause instanceof ApplicationFailure && cause.type === FAILED;
      return failed ? (cause.details?.[0] as JobSetReport) : undefined;
    }
  }
}
