/** Acts on the detectors' symptoms. One may be old news, so a Job fails only once a live read has confirmed it. */
import { detectors, failForSymptom, symptomOf } from '../../model/detectors/index.js';
import { isInterrupted } from '../../model/plan/next.js';
import { preconditionsOf } from '../../model/state/replies.js';
import { dropStep, lastingRefusal } from '../../model/state/retries.js';
import { stageOf } from '../../model/state/state.js';
import { runActivity } from '../activities.js';
import { clock } from '../clock.js';
import { tryStep } from './perform.js';
import type { Store } from './store.js';

export async function detect(store: Store): Promise<void> {
  const isFree = (): boolean =>
    !stageOf(store.state).end && store.state.decided.unstored !== 'decision' && !isInterrupted(store.state);
  for (const [reason, detector] of detectors) {
    if (!isFree()) return;
    const symptom = symptomOf(store.state, detector, clock());
    if (!symptom) {
      store.update((state) => dropStep(state, reason));
      continue;
    }
    const input = { ...preconditionsOf(store.state), symptom };
    // Through the task queue: a node that does not answer would hold back the signals of a local activity.
    const reply = await tryStep(store, reason, () => runActivity('checkSymptom', detector.summary, input));
    const refusal = detector.standsUnconfirmed && lastingRefusal(store.state, reason);
    const finding = reply?.confirmed ?? (refusal && { why: refusal.message });
    if (finding && isFree()) store.update((state, now) => failForSymptom(state, detector, symptom, finding, now));
  }
}
