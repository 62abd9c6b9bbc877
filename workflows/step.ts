/** How a step is tried: once, without waiting. What stands in its way is held for a later try. */
import { CancellationScope, condition, isCancellation } from '@temporalio/workflow';
import type { Reply } from '../activities/lease.js';
import type { Position } from '../model/job-view.js';
import { afterTry, holdsBack, type Step } from '../model/obstacles.js';
import { type Call, obstacleOf, queued, quick } from './calls.js';
import type { Run } from './run.js';

const BATCH = 500;
const QUICK_BATCH = 25;
/** Longer than a batch takes unless the API server is not answering. */
const PATIENCE_MS = 4000;

export function forget({ state }: Run, step: Step): void {
  state.holds = state.holds.filter((hold) => hold.step !== step);
}

/** For a step that is no longer needed. */
export function forgetFailure({ state }: Run, step: Step): void {
  state.holds = state.holds.filter((hold) => hold.step !== step || !hold.failure);
}

/** Gives undefined if the step is being held back, or has failed. */
export async function tryStep<R extends Reply>(
  run: Run,
  step: Step,
  act: () => Promise<R | undefined>,
): Promise<R | undefined> {
  const triedAt = Date.now();
  if (holdsBack(run.state.holds, step, triedAt)()) return undefined;
  let reply: R | undefined;
  try {
    reply = await act();
  } catch (error) {
    run.state.holds = afterTry(run.state.holds, step, [obstacleOf(error)], triedAt, Date.now());
    run.stirred = true;
  }
  if (!reply) return undefined;
  run.absorb(reply);
  run.state.holds = afterTry(run.state.holds, step, reply.obstacles ?? [], triedAt, Date.now());
  return reply;
}

interface Work<T> {
  step: Step;
  wanted: T[];
  /** There is work to do even if no Job is wanted. */
  regardless?: boolean;
  /** The reply cannot be had a second time, so it must be in the history before the workflow goes on. */
  durable?: boolean;
}

/** Acts on the next batch of what is wanted. */
export async function tryBatch<T extends Position, R extends Reply>(
  run: Run,
  { step, wanted, regardless = false, durable = false }: Work<T>,
  act: (call: Call, batch: T[]) => Promise<R>,
): Promise<R | undefined> {
  if (run.interrupted) return undefined;
  if (wanted.length === 0 && !regardless) return void forget(run, step);
  const { state } = run;
  const now = Date.now();
  const isHeld = holdsBack(state.holds, step, now);
  const batch = wanted.filter((job) => !isHeld(job)).slice(0, BATCH);
  if (batch.length === 0 && !regardless) return void (state.holds = afterTry(state.holds, step, [], now, now));

  const troubled = state.holds.some((hold) => hold.step === step && hold.cause);
  const call = batch.length <= QUICK_BATCH && !troubled && !durable ? quick : queued;
  return tryStep(run, step, () => unlessInterrupted(run, () => act(call, batch)));
}

/** Leaves a batch that hangs, as behind a webhook, once something more urgent has waited long enough. */
async function unlessInterrupted<R>(run: Run, act: () => Promise<R>): Promise<R | undefined> {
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
    await condition(() => settled || run.interrupted);
    if (settled || (await condition(() => settled, PATIENCE_MS, { summary: 'let the batch in flight end' }))) return;
    // It can no longer act on its lease, and the watcher reports whatever it did.
    scope.cancel();
    run.stirred = true;
  };
  await Promise.race([result, abandon()]);
  return settled ? result : undefined;
}
