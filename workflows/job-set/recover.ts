/** From one attempt to the next. */
import { isBackingOff, isInterrupted } from '../../model/plan/next.js';
import { dueHook } from '../../model/policy/recovery-hook.js';
import { enterStage, finishRecovery, isBlocking } from '../../model/policy/recovery.js';
import { childJobsOf } from '../../model/state/child-jobs.js';
import { awaitsDeletion } from '../../model/state/job-view.js';
import type { Recovery } from '../../model/state/stage.js';
import { recordDecision, wait } from './driver.js';
import { runHook } from './hook.js';
import { confirmOldPodsGone } from './old-pods.js';
import { deleteOldJobs } from './steps.js';
import type { Store } from './store.js';
import { drawTimeline } from './timeline.js';

/**
 * A restart of the whole JobSet. A hold, and a suspension that discards the Jobs, take the same steps.
 * Each step is skipped if the stored stage is past it, and each wait throws `Overtaken` if a new decision is made.
 */
export async function recover(store: Store): Promise<void> {
  await recordDecision(store);
  await stopOldAttempt(store);
  await awaitBarrier(store);
  await askHook(store);
  await waitOutBackoff(store);
  // The next stage is `starting`, in which `run` creates the Jobs, or else `held`.
  store.update(finishRecovery);
}

/** Gives false if the recovery is past that stage. */
function enter(store: Store, name: Recovery['name']): boolean {
  const entered = enterStage(store.state, name);
  if (entered) store.update(() => entered);
  drawTimeline(store);
  return entered !== undefined;
}

/**
 * Deletes the old Jobs in the foreground, and finds the cause of the failure. Those are one step, since the cause is
 * in the failed pods, which go with their Job, and the other Jobs should not wait for it.
 */
async function stopOldAttempt(store: Store): Promise<void> {
  if (!enter(store, 'stopping')) return;
  for (;;) {
    const deleted = await deleteOldJobs(store);
    // With no barrier, a Job that cannot be deleted holds up only its own successor.
    const remain = (deleted || isBlocking(store.state)) && childJobsOf(store.state).leftovers.some(awaitsDeletion);
    if (!remain && !isInterrupted(store.state)) return;
    await wait(store);
  }
}

/** Waits until no old Job or pod is left. Under `Recreate`, each new Job waits for its own predecessor instead. */
async function awaitBarrier(store: Store): Promise<void> {
  if (!isBlocking(store.state) || !enter(store, 'barrier')) return;
  while (!(await confirmOldPodsGone(store))) await wait(store);
}

/** Its answer is a decision, so `recover` begins again with recording it, and then skips to the backoff. */
async function askHook(store: Store): Promise<void> {
  for (let call = store.ask(dueHook); call && enter(store, 'hook'); call = store.ask(dueHook))
    await runHook(store, call, () => waitAfterStop(store));
}

async function waitOutBackoff(store: Store): Promise<void> {
  while (store.ask(isBackingOff) && enter(store, 'backoff')) await waitAfterStop(store);
}

/** Under `Recreate`, a delete that failed is tried again during the later steps. */
async function waitAfterStop(store: Store): Promise<void> {
  if (!isBlocking(store.state)) await deleteOldJobs(store);
  await wait(store);
}
