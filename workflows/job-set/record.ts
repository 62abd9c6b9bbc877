/** Puts the ledger and the status on the object, and the checkpoint in the history. */
import { upsertMemo, workflowInfo } from '@temporalio/workflow';
import { same } from '../../model/digest.js';
import { goOnUnrecorded, mayRecord, planStatusAlone, planWrite, whyUnrecorded } from '../../model/plan/record.js';
import { withDecided } from '../../model/state/decided.js';
import { afterWrite, allRecorded, isStored } from '../../model/state/recorded.js';
import { lastingRefusal } from '../../model/state/retries.js';
import { obstacleOf, runActivity, runLocally } from '../activities.js';
import { UNRECORDED_MEMO } from '../messages.js';
import { tryStep } from './perform.js';
import type { Store } from './store.js';

/** A conflict usually means no more than that someone has touched the object, so the first is not held against it. */
const TRIES = 2;

/** Gives true once the object says all that the workflow knows. */
export async function record(store: Store): Promise<boolean> {
  let stored = false;
  await tryStep(store, 'record', async () => {
    for (let tries = 0; tries < TRIES && !stored; tries++) {
      if (!mayRecord(store.state)) return undefined;
      const write = store.ask(planWrite);
      if (!write) return void (stored = true);
      const input = { ...write.input, checkpoint: store.takeCheckpoint(write.status) };
      const reply = await (write.local ? runLocally : runActivity)('record', write.summary, input);
      store.observe((state, now) => afterWrite(state, write, reply, now));
      if (reply.obstacle && !reply.statusStored) return { obstacles: [reply.obstacle] };
      stored = isStored(reply);
    }
    return { obstacles: stored ? [] : [{}] };
  });
  if (stored) store.update(allRecorded);
  const refusal = lastingRefusal(store.state, 'record');
  if (refusal && mayRecord(store.state)) await recordWhatGetsThrough(store, refusal.message);
  // The memo shows it to whoever lists the workflows, with no worker asked.
  const whole = whyUnrecorded(store.state);
  // A text in a memo is not sealed, and the API server may quote the object.
  const why = store.state.observed.view.closed ? whole?.split(':', 1)[0] : whole;
  if (why !== workflowInfo().memo?.[UNRECORDED_MEMO]) upsertMemo({ [UNRECORDED_MEMO]: why ?? null });
  return stored;
}

/** Most changes of the checkpoint go along with `record`. This is for the rest, before a workflow task ends. */
export async function saveCheckpoint(store: Store): Promise<void> {
  const checkpoint = store.takeCheckpoint();
  if (!checkpoint) return;
  await runLocally('checkpoint', 'save a checkpoint', { checkpoint });
  // A signal may have moved the clock on, so that something has fallen due.
  store.observe();
}

async function recordWhatGetsThrough(store: Store, why: string): Promise<void> {
  const { status, unrecorded } = store.state.recorded;
  store.update((state, now) => goOnUnrecorded(state, why, now));
  if (status.terminalState || same(unrecorded?.status, store.state.recorded.unrecorded?.status)) return;
  for (let tries = 0; tries < TRIES; tries++) {
    const write = store.ask(planStatusAlone);
    store.update((state) => withDecided(state, { events: [] }));
    const reply = await runLocally('record', 'record the status alone', write.input).catch((e) => void obstacleOf(e));
    store.observe(reply && ((state, now) => afterWrite(state, write, reply, now)));
    if (!reply?.jobSet || reply.obstacle || reply.statusStored) return;
  }
}
