/** What a run needs of the run that it replaces. */
import { ApplicationFailure, Context } from '@temporalio/activity';
import { WorkflowFailedError } from '@temporalio/client';
import { rootCause } from '@temporalio/common';
import type { Handover } from '../model/handover/carry-on.js';
import type { Entry } from '../model/handover/entries.js';
import { followRuns } from '../model/handover/read.js';
import type { HookOutcome } from '../model/policy/recovery-hook.js';
import { signalsOf } from '../model/state/desired.js';
import { entriesOf } from '../temporal/history.js';
import { unlessMissing } from '../temporal/inspect.js';
import type { Task } from './context.js';

/**
 * The tries come 3 s apart. After the first number, payloads that a codec fails on are left out: its key is lost.
 * After the second, the run starts from the object alone, since the JobSet matters more than its past.
 */
const TRIES = { strict: 20, all: 30 };

/** `copied` is how many requests a reset has copied into the history of the calling run. */
export async function readHandover({ settings }: Task): Promise<Handover & { copied?: number }> {
  const { client, info } = Context.current();
  const { workflowId = '', runId = '' } = info.workflowExecution ?? {};
  const read = async (id: string): Promise<Entry[]> => {
    const entries = await entriesOf(
      client,
      { taskQueue: info.taskQueue, workflowId, runId: id },
      info.attempt > TRIES.strict,
    );
    // A signal with no input shows no codec's key.
    return entries.map((each) =>
      each.kind === 'signal' && settings.encrypted && each.input.length === 0 ? { ...each, plain: true } : each,
    );
  };
  // The run takes its later events in by itself.
  const all = await read(runId);
  const own = all.slice(
    0,
    Math.max(
      0,
      all.findLastIndex(({ kind }) => kind === 'reset'),
    ) + 1,
  );
  const copied = own.filter((each) => each.kind === 'signal' && signalsOf(each.name, each.input, 0)).length;
  const handover = await followRuns(own, read).catch((error: Error): Handover => {
    if (info.attempt <= TRIES.all) throw error;
    Context.current().log.warn('cannot read the last run; its attempts and logs are lost', { error });
    return { admitted: true };
  });
  return { ...handover, copied };
}

function isOwnHook(workflowId: string): boolean {
  return workflowId.startsWith(`${Context.current().info.workflowExecution?.workflowId}/hook-`);
}

/** Asks Temporal to cancel the calling run, or a hook that an earlier run started. A workflow can do neither itself. */
export async function requestCancel(_: Task, { hook }: { hook?: string }): Promise<void> {
  const { client, info } = Context.current();
  const { workflowId = '', runId } = info.workflowExecution ?? {};
  if (!hook) await client.workflow.getHandle(workflowId, runId).cancel();
  else if (isOwnHook(hook)) await unlessMissing(client.workflow.getHandle(hook).cancel());
}

/** Throws until the hook has ended. Gives null if it has to be asked anew. */
export async function awaitHook(_: Task, { workflowId }: { workflowId: string }): Promise<HookOutcome | null> {
  const { client } = Context.current();
  const hook = client.workflow.getHandle(workflowId);
  const { name } = (isOwnHook(workflowId) ? await unlessMissing(hook.describe()) : undefined)?.status ?? {};
  if (name === 'RUNNING')
    throw ApplicationFailure.create({ message: 'the hook has not answered', type: 'NotYet', category: 'BENIGN' });
  if (name === 'TIMED_OUT') return { timedOut: true };
  if (name !== 'COMPLETED' && name !== 'FAILED') return null;
  return hook.result().then(
    (result: unknown) => ({ result }),
    (error: Error) => {
      if (!(error instanceof WorkflowFailedError)) throw error;
      return { error: rootCause(error.cause) ?? error.message };
    },
  );
}
