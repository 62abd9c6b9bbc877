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
import { hear } from '../../model/policy/inquiry.js';
import { note } from '../../model/state/decided.js';
import { noteResults } from '../../model/state/evidence.js';
import { withObserved } from '../../model/state/observed.js';
import { type Input, type Output, runActivity, runLocally } from '../activities.js';
import { clock } from '../clock.js';
import { skip, tryBatch } from './perform.js';
import { saveCheckpoint } from './record.js';
import type { Store } from './store.js';

type Name = 'createJobs' | 'updateJobs' | 'releaseJobs' | 'deleteJobs';

async function call<N extends Name>(store: Store, plan: Exclude<Batch<N, Input<N>>, Skipped>): Promise<Output<N>> {
  if (!plan.local) await saveCheckpoint(store);
  return (plan.local ? runLocally : runActivity)(plan.activity, plan.summary, plan.input);
}

async function perform<N extends Name>(store: Store, plan: Batch<N, Input<N>>): Promise<Output<N> | undefined> {
  return plan.skip ? skip(store, plan) : tryBatch(store, plan.step, () => call(store, plan));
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
      return (reply = await call(store, plan));
    } finally {
      if (plan.input.prepare && !('prepared' in reply)) setPrepared(false);
    }
  });
  const { reusedClaims, sharedNodes } = result ?? {};
  if (sharedNodes) store.update((state) => note(state, { sharedNodes, avoiding: true }));
  if (reusedClaims && !store.state.decided.ledger.reusedClaims) store.update((state) => note(state, { reusedClaims }));
  return Boolean(result?.jobs?.length) && !result?.obstacles?.length;
}

/** Gives true if a batch ran and replied, as do the next three. */
export async function updateJobs(store: Store, how?: { resumes: boolean }): Promise<boolean> {
  return (await perform(store, planUpdate(store.state, clock(), how))) !== undefined;
}

export async function releaseJobs(store: Store): Promise<boolean> {
  const reply = await perform(store, store.ask(planRelease));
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
  const reply = await perform(store, plan);
  const { testimony } = reply ?? {};
  if (testimony) store.observe((state, now) => hear(state, testimony, now));
  return reply !== undefined;
}
