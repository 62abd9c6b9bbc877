/** How a step is tried: once, without waiting. What stands in its way is kept for a retry. */
import { CancellationScope, condition, isCancellation } from '@temporalio/workflow';
import type { Skipped } from '../../model/plan/jobs.js';
import { isInterrupted } from '../../model/plan/next.js';
import { observe } from '../../model/state/observed.js';
import type { Reply } from '../../model/state/replies.js';
import { afterTry, dropStep, mustWait } from '../../model/state/retries.js';
import type { Step } from '../../model/state/steps.js';
import { obstacleOf } from '../activities.js';
import { clock } from '../clock.js';
import type { Store } from './store.js';

/** Longer than a batch takes unless the API server is not answering. */
const PATIENCE_MS = 4000;

/** Gives undefined if the step's retry is not due, or it has failed. */
export async function tryStep<R extends Reply>(
  store: Store,
  step: Step,
  act: () => Promise<R | undefined>,
): Promise<R | undefined> {
  const triedAt = clock();
  if (mustWait(store.state, step, triedAt)()) return undefined;
  const conclude = (reply: Reply): void =>
    store.observe((state, now) => afterTry(observe(state, reply, now), step, reply.obstacles ?? [], triedAt, now));
  try {
    const reply = await act();
    if (reply) conclude(reply);
    return reply;
  } catch (error) {
    const obstacle = obstacleOf(error);
    conclude({ obstacles: [obstacle], outage: obstacle.failure === 'Outage' || undefined });
    return undefined;
  }
}

export function skip(store: Store, { step, skip }: Skipped): undefined {
  if (skip === 'unneeded') store.update((state) => dropStep(state, step));
  if (skip === 'waiting') store.update((state, now) => afterTry(state, step, [], now, now));
}

/** Leaves a batch that hangs, as behind a webhook, once something more urgent has waited long enough. */
export function tryBatch<R extends Reply>(store: Store, step: Step, act: () => Promise<R>): Promise<R | undefined> {
  return tryStep(store, step, async () => {
    const scope = new CancellationScope({ cancellable: true });
    let settled = false;
    const result = scope
      .run(act)
      .catch((error: unknown) => {
        if (!isCancellation(error)) throw error;
        return undefined;
      })
      .finally(() => (settled = true));
    const abandon = async (): Promise<undefined> => {
      await condition(() => settled || isInterrupted(store.state));
      if (settled || (await condition(() => settled, PATIENCE_MS, { summary: 'let the batch in flight end' }))) return;
      // Its preconditions no longer hold, and the watcher reports whatever it did.
      scope.cancel();
      store.observe();
    };
    await Promise.race([result, abandon()]);
    return settled ? result : undefined;
  });
}
