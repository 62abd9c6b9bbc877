/** Runs the user's recovery hook as a child workflow. */
import { CancellationScope, executeChild, rootCause, TimeoutFailure, uuid4, workflowInfo } from '@temporalio/workflow';
import { formatDuration } from '../../model/duration.js';
import type { Phase } from '../../model/plan/next.js';
import { dueHook, type HookCall, type HookOutcome, obeyHook } from '../../model/policy/recovery-hook.js';
import { catchUp, untilChanged } from './driver.js';
import { record } from './record.js';
import type { Store } from './store.js';

function run({ name, taskQueue, workflowType, timeoutMs, input }: HookCall): Promise<HookOutcome> {
  const { attempt } = input.attempt;
  const why = (error: Error): string =>
    error.cause instanceof TimeoutFailure && !error.cause.cause
      ? `no answer within ${formatDuration(timeoutMs)}`
      : (rootCause(error) ?? error.message);
  return executeChild(workflowType, {
    // A run that takes the JobSet up asks again, and the child of the last may still be there.
    workflowId: `${workflowInfo().workflowId}/hook-${attempt}-${uuid4().slice(0, 8)}`,
    taskQueue,
    args: [input],
    workflowExecutionTimeout: timeoutMs,
    cancellationType: 'TRY_CANCEL',
    parentClosePolicy: 'REQUEST_CANCEL',
    staticSummary: `recovery hook ${name}, after attempt ${attempt}`,
  }).then(
    (result: unknown) => ({ result }),
    (error: Error) => ({ error: why(error) }),
  );
}

/** The JobSet is followed meanwhile. A stop, a suspension or another restart makes the answer moot, and cancels it. */
export async function askHook(store: Store, call: HookCall): Promise<Phase> {
  const scope = new CancellationScope({ cancellable: true });
  let outcome: HookOutcome | undefined;
  void scope
    .run(() => run(call))
    .then((settled) => {
      outcome = settled;
      store.observe();
    });
  let next: Phase = 'restarting';
  while (next === 'restarting' && dueHook(store.state, Date.now())?.name === call.name) {
    const answered = outcome;
    if (answered) store.update((state, { now }) => obeyHook(state, call, answered, now));
    else await record(store);
    next = await (answered ? catchUp(store) : untilChanged(store));
  }
  if (!outcome) scope.cancel();
  return next;
}
