/** Performs the plans of model/plan/jobs.ts. Each does one batch, or nothing if no Job needs it. */
import {
  type Batch,
  type DeleteJobs,
  planCreate,
  planDeleteOld,
  planDeleteUnfinished,
  planRelease,
  planUpdate,
  type Skipped,
} from '../../model/plan/jobs.js';
import { blameNode } from '../../model/policy/bad-nodes.js';
import { note } from '../../model/state/decided.js';
import { explainFailure, noteResults, noteStopping } from '../../model/state/evidence.js';
import { withObserved } from '../../model/state/observed.js';
import { type ActivityName, type Input, type Output, runActivity, runLocally } from '../activities.js';
import { skip, tryBatch } from './perform.js';
import type { Store } from './store.js';

function call<Name extends ActivityName>(plan: Exclude<Batch<Name, Input<Name>>, Skipped>): Promise<Output<Name>> {
  return (plan.local ? runLocally : runActivity)(plan.activity, plan.summary, plan.input);
}

/** Gives true if it made Jobs and met no obstacle. */
export async function createJobs(store: Store): Promise<boolean> {
  const plan = store.ask(planCreate);
  if (plan.skip) return skip(store, plan) ?? false;
  if (plan.input.avoid?.length && plan.input.jobs.length > 0) store.update((state) => note(state, { avoiding: true }));
  const setPrepared = (prepared: boolean): void => store.update((state) => withObserved(state, { prepared }));
  const result = await tryBatch(store, plan.step, async () => {
    // Set first, so that news of a missing Service that comes meanwhile is not overwritten.
    setPrepared(true);
    let reply: Output<'createJobs'> = {};
    try {
      return (reply = await call(plan));
    } finally {
      if (plan.input.prepare && !('prepared' in reply)) setPrepared(false);
    }
  });
  const { reusedClaims } = result ?? {};
  if (reusedClaims && !store.state.decided.ledger.reusedClaims) store.update((state) => note(state, { reusedClaims }));
  return Boolean(result?.jobs?.length) && !result?.obstacles?.length;
}

export async function updateJobs(store: Store): Promise<void> {
  const plan = store.ask(planUpdate);
  await (plan.skip ? skip(store, plan) : tryBatch(store, plan.step, () => call(plan)));
}

/** Gives true if there was a batch to do, as do the next two. */
export async function releaseJobs(store: Store): Promise<boolean> {
  const plan = store.ask(planRelease);
  const reply = plan.skip ? skip(store, plan) : await tryBatch(store, plan.step, () => call(plan));
  const { results } = reply ?? {};
  if (results) store.update((state) => noteResults(state, results));
  return reply !== undefined;
}

export function deleteOldJobs(store: Store): Promise<boolean> {
  return deleteJobs(store, store.ask(planDeleteOld));
}

export function deleteUnfinishedJobs(store: Store): Promise<boolean> {
  return deleteJobs(store, store.ask(planDeleteUnfinished));
}

/** Also learns the cause of the failure from the culprit's pods, while they last. */
async function deleteJobs(store: Store, plan: Batch<'deleteJobs', DeleteJobs>): Promise<boolean> {
  const reply = plan.skip ? skip(store, plan) : await tryBatch(store, plan.step, () => call(plan));
  if (reply?.cause) store.update((state, { now }) => blameNode(explainFailure(state, reply, now), now));
  store.update((state) => noteStopping(state, reply?.stopping ?? 0));
  return reply !== undefined;
}
