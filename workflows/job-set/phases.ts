/** What happens to the Jobs, in order. A phase that is overtaken, as by a deletion, returns at once. */
import { isBackingOff, isInterrupted, type Phase } from '../../model/plan/next.js';
import { awaitsSuspendedPods } from '../../model/plan/old-pods.js';
import { decide } from '../../model/policy/decide.js';
import { dueHook } from '../../model/policy/recovery-hook.js';
import { childJobsOf } from '../../model/state/child-jobs.js';
import { note } from '../../model/state/decided.js';
import { dropStep } from '../../model/state/retries.js';
import type { Context, State } from '../../model/state/state.js';
import { catchUp, untilChanged } from './driver.js';
import { askHook } from './hook.js';
import { checkOldPods, confirmOldPodsGone } from './old-pods.js';
import { record } from './record.js';
import { createJobs, deleteOldJobs, deleteUnfinishedJobs, releaseJobs, updateJobs } from './steps.js';
import type { Store } from './store.js';

/** Starts the Jobs in order and follows them, until the JobSet is suspended, restarts or ends. */
export function run(store: Store): Promise<Phase> {
  return keepJobsAsSpecified(store, 'running');
}

export async function suspend(store: Store): Promise<Phase> {
  // The Jobs are suspended, and stay so until the JobSet is resumed.
  const next = await keepJobsAsSpecified(store, 'suspended');
  if (next !== 'running') return next;
  // Under BlockingRestart none is resumed until the pods of all have stopped.
  return keepJobsAsSpecified(store, 'running', awaitsSuspendedPods);
}

/** The driver has recorded the decision by now, so the old Jobs may go. `run` makes the new ones. */
export async function restart(store: Store): Promise<Phase> {
  let next = await catchUp(store);
  if (next === 'restarting') next = await deleteOldAttempt(store);
  if (next === 'restarting') next = await awaitBarrier(store);
  // Whatever the hook answers, the phase that follows begins at its beginning.
  const hook = next === 'restarting' && dueHook(store.state, Date.now());
  if (hook) return askHook(store, hook);
  store.update((state) => (next === 'restarting' ? note(state, { teardown: undefined }) : dropStep(state, 'barrier')));
  next = await catchUp(store);
  return next === 'running' ? keepJobsAsSpecified(store, 'running', isBackingOff) : next;
}

/** Its Jobs went as for a restart, and none is made until someone asks for one or the time is up. */
export function hold(store: Store): Promise<Phase> {
  return keepJobsAsSpecified(store, 'held');
}

/** The workflow is the only record of the end, so it stops the Jobs and stays until the cluster takes it. */
export async function stopUnrecorded(store: Store): Promise<Phase> {
  await deleteUnfinishedJobs(store);
  await record(store);
  return untilChanged(store);
}

/** Deletes in the foreground: under `Recreate` until each old Job is going, and if blocking until each is gone. */
async function deleteOldAttempt(store: Store): Promise<Phase> {
  for (;;) {
    const deleted = await deleteOldJobs(store);
    const { state } = store;
    const remain = state.decided.ledger.teardown === 'blocking' ? childJobsOf(state).leftovers.length > 0 : deleted;
    if (!remain && !isInterrupted(state)) return 'restarting';
    const next = await waitForOldPods(store);
    if (next !== 'restarting') return next;
  }
}

/** That no old Job is left is only what we have heard, and a Job can be gone before its pods are. */
async function awaitBarrier(store: Store): Promise<Phase> {
  let next: Phase = 'restarting';
  while (next === 'restarting' && store.state.decided.ledger.teardown === 'blocking') {
    if (await confirmOldPodsGone(store)) break;
    next = await waitForOldPods(store);
    // A create that landed late brings an old Job back.
    if (next === 'restarting') next = await deleteOldAttempt(store);
  }
  return next;
}

async function waitForOldPods(store: Store): Promise<Phase> {
  await checkOldPods(store);
  await record(store);
  return untilChanged(store);
}

/**
 * Follows each change for as long as the phase lasts and `holds`. The plans say which Jobs need each step. They also
 * hold Jobs back during a backoff or a resume's barrier, since a new run can begin in the middle of either.
 */
async function keepJobsAsSpecified(
  store: Store,
  phase: Phase,
  holds: (state: State, context: Context) => boolean = () => true,
): Promise<Phase> {
  let next = phase;
  while (next === phase && store.ask(holds)) {
    await updateJobs(store);
    await deleteOldJobs(store);
    const created = await createJobs(store);
    await checkOldPods(store);
    // Jobs may have ended meanwhile.
    store.update(decide);
    // A first status would be all zeros, and news of the Jobs just made is about to come.
    const tooEarly = created && store.state.recorded.revision === 0;
    // Only once the status is stored may a Job go: until then it is the only proof of its outcome.
    if (!tooEarly && (await record(store))) await releaseJobs(store);
    next = await untilChanged(store);
  }
  return next;
}
