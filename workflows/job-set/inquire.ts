/** Looks for the evidence that a decision waits for, or that may yet correct one. */
import { isInterrupted } from '../../model/plan/next.js';
import { decide } from '../../model/policy/decide.js';
import { hear, hearMore, undecidedInquiry, unreachedPods } from '../../model/policy/inquiry.js';
import { preconditionsOf } from '../../model/state/replies.js';
import { dropStep, putOff } from '../../model/state/retries.js';
import { stageOf } from '../../model/state/state.js';
import { runActivity, runLocally } from '../activities.js';
import { clock } from '../clock.js';
import { tryStep } from './perform.js';
import type { Store } from './store.js';

const NODE_LOOK_MS = 5000;

export async function inquire(store: Store): Promise<void> {
  const { state } = store;
  if (stageOf(state).end || state.decided.unstored === 'decision' || isInterrupted(state)) return;
  const inquiry = undecidedInquiry(state);
  if (inquiry && !inquiry.heard) {
    const { job: culprit, reason, at } = inquiry;
    const input = {
      ...preconditionsOf(state),
      question: { culprit, reason, at, attempt: state.decided.ledger.restarts },
    };
    const { testimony } =
      (await tryStep(store, 'inquiry', () => runActivity('findCause', 'find the cause of the failure', input))) ?? {};
    if (testimony) store.update((later, now) => decide(hear(later, testimony, now), now));
    return;
  }

  const witnesses = store.ask(unreachedPods);
  if (witnesses.length === 0) return store.update((later) => dropStep(later, 'inquiry'));
  store.update((later, now) => putOff(later, 'inquiry', now + NODE_LOOK_MS));
  await tryStep(store, 'inquiry', async () => {
    const { lost } = await runLocally('checkNodes', 'see whether a node was lost', {
      ...preconditionsOf(state),
      witnesses,
    });
    if (lost.length > 0) store.update((later, now) => decide(hearMore(later, lost, now), now));
    return { obstacles: lost.length > 0 ? [] : [{ retryBy: clock() + NODE_LOOK_MS }] };
  });
}
