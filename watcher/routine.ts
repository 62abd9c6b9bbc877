/**
 * Paces the news that only confirms what a workflow knows. After a takeover each such signal costs a replay, and a
 * failure would wait behind them all. Temporal's priorities cannot help: they are a workflow's, and not a signal's.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { workflowId } from '../model/api/names.js';
import type { JobSetRef } from '../model/api/types.js';
import { callTemporal, type Watch } from './context.js';

const AT_ONCE = 4;
/** Between looks at whether the workflow has taken it in. One that is wedged never does. */
const PAUSES_MS = [50, 100, 200, 200, 400, 400, 800, 1600, 3200];

export class RoutineNews {
  private readonly due = new Set<string>();
  private readonly lanes = pLimit(AT_ONCE);

  constructor(
    private readonly watch: Watch,
    private readonly send: (ref: JobSetRef) => void,
  ) {}

  add(ref: JobSetRef): void {
    if (this.due.has(ref.uid)) return;
    this.due.add(ref.uid);
    // If Temporal does not answer, the signal meets that too, and is tried again.
    this.lanes(() => this.tell(ref)).catch(() => undefined);
  }

  /** Gives true if it was still due, and is now the caller's to send. */
  take({ uid }: JobSetRef): boolean {
    return this.due.delete(uid);
  }

  private async tell(ref: JobSetRef): Promise<void> {
    const { taskQueue, signal } = this.watch;
    if (!this.take(ref) || signal.aborted) return;
    this.send(ref);
    const id = workflowId(taskQueue, ref.namespace, ref.name);
    for (const ms of PAUSES_MS) {
      if (this.lanes.pendingCount === 0) return;
      await sleep(ms, undefined, { signal });
      const { raw } = await callTemporal(this.watch, ({ workflow }) => workflow.getHandle(id).describe());
      if (!raw.pendingWorkflowTask) return;
    }
  }
}
