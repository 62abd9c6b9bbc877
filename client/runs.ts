/** Reads the workflow of a JobSet. */
import {
  ApplicationFailure,
  CancelledFailure,
  QueryNotRegisteredError,
  WorkflowFailedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { ttlWorkflowId, workflowId } from '../model/names.js';
import type { JobSetReport } from '../model/report.js';
import type { JobSetName } from '../model/types.js';
import { FAILED, statusQuery } from '../workflows/messages.js';
import { JobSetError } from './errors.js';
import { Outage, type Temporal } from './temporal.js';

export interface Run {
  runId: string;
  /** The run that this one continues, however many times over. */
  firstRunId?: string;
  open: boolean;
  /** Changes whenever anything happens in the workflow, which Temporal can tell without a worker. */
  mark: string;
}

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
    return (
      run && {
        runId: run.runId,
        firstRunId: run.raw.workflowExecutionInfo?.firstRunId || undefined,
        open: run.status.name === 'RUNNING' || run.status.name === 'CONTINUED_AS_NEW',
        mark: `${run.runId}/${run.historyLength}`,
      }
    );
  }

  /** Whether the JobSet finished with a TTL, which is then a workflow of its own. */
  async hadTtl(uid: string): Promise<boolean> {
    const id = ttlWorkflowId(this.temporal.taskQueue, uid);
    const call = this.temporal.call((c) => c.workflow.getHandle(id).describe(), { signal: this.signal });
    return (await unlessMissing(call)) !== undefined;
  }

  /** Undefined if the latest run has not taken up a JobSet yet. Needs a worker. */
  async query(timeoutMs: number): Promise<JobSetReport | undefined> {
    const options = { signal: this.signal, timeoutMs, tries: 1 };
    try {
      const query = this.temporal.call((c) => c.workflow.getHandle(this.id).query(statusQuery), options);
      const report = await unlessMissing(query);
      return report?.uid ? report : undefined;
    } catch (cause) {
      if (cause instanceof QueryNotRegisteredError) return undefined;
      // Temporal turns a query down while it knows of no worker, and while the workflow's task is failing.
      if (cause instanceof JobSetError && /no poller|Workflow Task in failed state|not ready/i.test(cause.message)) {
        throw new Outage(`no worker answers for ${this.id}; run \`jobset doctor\``, { cause });
      }
      throw cause;
    }
  }

  /**
   * Waits until the run, and any that continue it, have closed. Gives the final report; `cancelled` if only a query
   * can tell it; or undefined if the JobSet's story did not end there, as after a Terminate.
   */
  async outcome(runId: string): Promise<JobSetReport | 'cancelled' | undefined> {
    try {
      const options = { signal: this.signal, timeoutMs: Infinity };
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

export async function unlessMissing<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}
