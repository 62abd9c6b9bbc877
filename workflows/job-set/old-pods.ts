/** Looks at the pods that must be gone before the next ones start. */
import { isInterrupted } from '../../model/plan/next.js';
import { heldUpByPods, obstacleWithoutPods, schedulePodCheck } from '../../model/plan/old-pods.js';
import { childJobsOf } from '../../model/state/child-jobs.js';
import { withObserved } from '../../model/state/observed.js';
import { preconditionsOf, type Reply } from '../../model/state/replies.js';
import { runLocally } from '../activities.js';
import { tryStep } from './perform.js';
import { readJobs } from './read.js';
import type { Store } from './store.js';

/** The barrier: live reads must find no old Job, and then no pod. */
export async function confirmOldPodsGone(store: Store): Promise<boolean> {
  const jobsRemain = (): boolean => childJobsOf(store.state).leftovers.length > 0;
  const reply = await tryStep<Reply>(store, 'barrier', async () => {
    await readJobs(store);
    const summary = `attempt ${store.state.decided.ledger.restarts}: confirm that the old pods are gone`;
    return jobsRemain() ? {} : runLocally('checkOldPods', summary, { ...preconditionsOf(store.state), all: true });
  });
  return reply !== undefined && !reply.obstacles && !jobsRemain() && !isInterrupted(store.state);
}

/** While pods linger, names them in the status now and then, and forces them out if the JobSet opts in. */
export async function checkOldPods(store: Store): Promise<void> {
  store.update(schedulePodCheck);
  const { state } = store;
  if (isInterrupted(state) || !state.retries.some(({ step }) => step === 'pods')) return;
  const { restarts, teardown } = state.decided.ledger;
  const input = { ...preconditionsOf(state), all: teardown === 'blocking', stopping: store.ask(heldUpByPods) };
  await tryStep(store, 'pods', async () => {
    const reply = await runLocally('checkOldPods', `attempt ${restarts}: see which old pods are left`, input);
    if (reply.obstacles) return reply;
    // The news that the pods are gone may have been lost.
    if (input.stopping.length > 0) store.update((later) => withObserved(later, { stale: true }));
    return { obstacles: [obstacleWithoutPods(state)] };
  });
}
