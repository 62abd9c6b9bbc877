/** What comes between the steps of every phase: wait, catch up, decide, and record the decision. */
import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import { isInterrupted, type Phase, phaseOf, wakeTime } from '../../model/plan/next.js';
import { failIfPastDeadline, failIfStillLate, isPastDeadline, lateJob } from '../../model/policy/deadlines.js';
import { decide } from '../../model/policy/decide.js';
import { dueHook } from '../../model/policy/recovery-hook.js';
import { failForSymptom, symptomOf } from '../../model/policy/symptoms.js';
import { toCarried } from '../../model/state/carried.js';
import { refOf } from '../../model/state/job-view.js';
import { preconditionsOf } from '../../model/state/replies.js';
import { dropRetries, dropStep, lastingRefusal } from '../../model/state/retries.js';
import { isBehind, isOver, isUnread, type State } from '../../model/state/state.js';
import { runActivity, runLocally } from '../activities.js';
import type { Input } from './admit.js';
import { show } from './dashboard.js';
import { tryStep } from './perform.js';
import { readCluster, readEdits } from './read.js';
import { record } from './record.js';
import { obeySignals } from './signals.js';
import type { Store } from './store.js';
import { asSummary, drawTimeline } from './timeline.js';

const MAX_HISTORY_BYTES = 2 * 2 ** 20;

/** Waits for news or a timer, which costs nothing for as long as it lasts, and catches up. */
export async function untilChanged(store: Store): Promise<Phase> {
  if (store.hasNews) return catchUp(store);
  const { waitingFor = 'the end' } = show(store.state);
  const ms = Math.ceil(store.ask(wakeTime) - Date.now());
  const summary = asSummary(
    `attempt ${store.state.decided.ledger.restarts}: wait for ${store.state.observed.view.closed ? 'a timer' : waitingFor}`,
  );
  drawTimeline(store);
  await store.untilNews(ms === Infinity ? undefined : { ms, summary });
  return catchUp(store, { rested: true });
}

/** `rested`: no local activity has run in the present workflow task. */
export async function catchUp(store: Store, { rested = false } = {}): Promise<Phase> {
  const goesOn = (): boolean => !isOver(store.state);
  if (goesOn() && shouldContinueAsNew(store.state, rested)) {
    await continueAsNew<(input: Input) => Promise<never>>({ carried: toCarried(store.state) });
  }
  store.acknowledge();
  const { state } = store;
  if (goesOn() && (state.observed.stale || isBehind(state) || isUnread(state))) await readCluster(store);
  if (goesOn()) await readEdits(store);
  if (goesOn()) await obeySignals(store);
  if (!goesOn()) return 'over';

  store.update(decide);
  await enforceDeadline(store);
  await enforceStartupTimeout(store);
  await confirmSymptom(store);
  // No Job is touched on the strength of a decision until it is stored.
  if (store.state.decided.unstored === 'decision') await record(store);
  return phaseOf(store.state);
}

function shouldContinueAsNew(state: State, rested: boolean): boolean {
  const { observed, desired, recorded } = state;
  const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
  // A request to cancel does not cross over to the next run, and failures are small only once they are judged.
  if ((desired.signals.stop && !recorded.unrecorded?.status.terminalState) || observed.newFailure) return false;
  if (desired.signals.cancelSpent && !dueHook(state, Date.now())) return true;
  const isLong = historyLength > observed.settings.maxHistoryEvents || historySize > MAX_HISTORY_BYTES;
  // A signal that arrives just then has the whole task run again, local activities too. So wait for a rest if we can.
  // Nor does a child cross over, and a hook would be asked twice.
  return continueAsNewSuggested || (rested && isLong && !dueHook(state, Date.now()));
}

async function enforceDeadline(store: Store): Promise<void> {
  if (!isPastDeadline(store.state, Date.now())) return;
  await readCluster(store);
  await readEdits(store);
  store.update(failIfPastDeadline);
}

async function enforceStartupTimeout(store: Store): Promise<void> {
  if (store.state.decided.ledger.end || isInterrupted(store.state)) return;
  const late = lateJob(store.state, Date.now());
  if (!late) return store.update((state) => dropRetries(state, ({ step, failure }) => step === 'startup' && failure));
  const input = { ...preconditionsOf(store.state), job: refOf(late) };
  const reply = await tryStep(store, 'startup', () =>
    runLocally('checkStartup', 'find out why a Job is not ready', input),
  );
  const why = reply?.why ?? lastingRefusal(store.state, 'startup')?.message;
  if (why && !isInterrupted(store.state)) store.update((state, context) => failIfStillLate(state, late, why, context));
}

async function confirmSymptom(store: Store): Promise<void> {
  if (store.state.decided.ledger.end || isInterrupted(store.state)) return;
  const symptom = symptomOf(store.state);
  if (!symptom) return store.update((state) => dropStep(state, 'symptom'));
  const input = { ...preconditionsOf(store.state), symptom };
  const summary = symptom.reason === 'NodeLost' ? 'confirm that a node is lost' : 'confirm that there is no progress';
  // Through the task queue: a node that does not answer would hold back the signals of a local activity.
  const { confirmed } = (await tryStep(store, 'symptom', () => runActivity('checkSymptom', summary, input))) ?? {};
  if (confirmed && !isInterrupted(store.state)) {
    store.update((state, context) => failForSymptom(state, symptom, confirmed, context));
  }
}
