/** Looks at the pods that must be gone before the next ones start. */
import { isInterrupted } from '../../model/plan/next.js';
import { heldUpByPods, obstacleWithoutPods, schedulePodCheck } from '../../model/plan/old-pods.js';
import { doubtedAttempt, hearMore } from '../../model/policy/inquiry.js';
import { isBlocking } from '../../model/policy/recovery.js';
import { childJobsOf } from '../../model/state/child-jobs.js';
import { withObserved } from '../../model/state/observed.js';
import { preconditionsOf } from '../../model/state/replies.js';
import { runLocally } from '../activities.js';
import { tryStep } from './perform.js';
import type { Store } from './store.js';

/** That no old Job is left is only what we have heard, and a Job can be gone before its pods are. So this reads both. */
export async function confirmOldPodsGone(store: Store): Promise<boolean> {
  const seemsClear = (): boolean => childJobsOf(store.state).leftovers.length === 0 && !isInterrupted(store.state);
  if (!seemsClear()) return false;
  const summary = `attempt ${store.state.decided.ledger.restarts}: confirm that the old pods are gone`;
  const reply = await tryStep(store, 'barrier', () =>
    runLocally('confirmBarrier', summary, preconditionsOf(store.state)),
  );
  return reply !== undefined && !reply.obstacles && seemsClear();
}

/** While pods linger, names them in the status now and then, and forces them out if the JobSet opts in. */
export async function checkOldPods(store: Store): Promise<void> {
  store.update(schedulePodCheck);
  const { state } = store;
  if (isInterrupted(state) || !state.retries.some(({ step }) => step === 'pods')) return;
  const { restarts } = state.decided.ledger;
  const input = {
    ...preconditionsOf(state),
    all: isBlocking(state),
    stopping: heldUpByPods(state),
    doubted: store.ask(doubtedAttempt),
  };
  await tryStep(store, 'pods', async () => {
    const reply = await runLocally('checkOldPods', `attempt ${restarts}: see which old pods are left`, input);
    const { lost } = reply;
    if (lost) store.update((later, now) => hearMore(later, lost, now));
    if (reply.obstacles) return reply;
    // The news that the pods are gone may have been lost.
    if (input.stopping.length > 0) store.update((later) => withObserved(later, { stale: true }));
    return { obstacles: [obstacleWithoutPods(state)] };
  });
}
