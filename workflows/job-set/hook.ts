/** Runs the user's recovery hook as a child workflow. */
import {
  CancellationScope,
  executeChild,
  proxyActivities,
  rootCause,
  TimeoutFailure,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../../activities/index.js';
import { decide } from '../../model/policy/decide.js';
import { dueHook, type HookCall, type HookOutcome, obeyHook } from '../../model/policy/recovery-hook.js';
import { withDecided } from '../../model/state/decided.js';
import { isOver } from '../../model/state/state.js';
import { runLocally, runUntilDone } from '../activities.js';
import { reconsider } from './driver.js';
import { saveCheckpoint } from './record.js';
import type { Store } from './store.js';

function start(
  { name, taskQueue, workflowType, timeoutMs, input }: HookCall,
  workflowId: string,
): Promise<HookOutcome> {
  return executeChild(workflowType, {
    workflowId,
    taskQueue,
    args: [input],
    workflowExecutionTimeout: timeoutMs,
    cancellationType: 'TRY_CANCEL',
    parentClosePolicy: 'REQUEST_CANCEL',
    staticSummary: `recovery hook ${name}, after attempt ${input.attempt.attempt}`,
  }).then(
    (result: unknown) => ({ result }),
    (error: Error) =>
      error.cause instanceof TimeoutFailure && !error.cause.cause
        ? { timedOut: true }
        : { error: rootCause(error) ?? error.message },
  );
}

/** Its retries are the polling. */
const { awaitHook } = proxyActivities<Activities>({
  summary: 'wait for the hook that an earlier run started',
  startToCloseTimeout: '1m',
  retry: { initialInterval: '200ms', backoffCoefficient: 1.2, maximumInterval: '5s' },
});

/** Obeys the hook's answer. A stop, a suspension, another restart or another hook makes that moot, and cancels it. */
export async function runHook(store: Store, call: HookCall, waitInRecovery: () => Promise<void>): Promise<void> {
  const {
    ledger: { restarts },
    hook: earlier,
  } = store.state.decided;
  const begun = earlier?.restarts === restarts ? earlier.workflowId : undefined;
  const workflowId = begun ?? `${workflowInfo().workflowId}/hook-${call.input.attempt.attempt}-${uuid4().slice(0, 8)}`;
  store.update((state) => withDecided(state, { hook: { workflowId, restarts } }));
  await saveCheckpoint(store);

  const scope = new CancellationScope({ cancellable: true });
  // Null if the hook has not run, or was cancelled with the run that started it. Then the caller asks anew.
  let outcome: HookOutcome | null | undefined;
  void scope
    .run(() => (begun ? awaitHook({ workflowId }).catch(() => null) : start(call, workflowId)))
    .then((settled) => {
      outcome = settled;
      store.observe();
    });
  const isWanted = (): boolean => store.ask(dueHook)?.name === call.name;
  try {
    while (outcome === undefined && isWanted()) await waitInRecovery();
  } finally {
    if (outcome === undefined) scope.cancel();
    // That cancels a child of this run. One of an earlier run is left to `cancelMootHook`.
    if (!begun || outcome !== undefined) store.update((state) => withDecided(state, { hook: undefined }));
  }
  const answer = isWanted() && outcome;
  if (answer) reconsider(store, (state, now) => decide(obeyHook(state, call, answer, now), now));
}

/** For a hook that an earlier run started, and whose answer is no longer wanted. */
export async function cancelMootHook(store: Store): Promise<void> {
  const { hook, ledger } = store.state.decided;
  if (!hook || (hook.restarts === ledger.restarts && store.ask(dueHook) && !isOver(store.state))) return;
  await runLocally('requestCancel', 'cancel the hook of an earlier run', { hook: hook.workflowId }, runUntilDone);
  store.observe((state) => withDecided(state, { hook: undefined }));
}
