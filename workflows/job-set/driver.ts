/** What comes between the steps of every stage: record, wait, catch up, and decide. */
import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import { nextAlarm } from '../../model/plan/next.js';
import { failIfPastDeadline, isPastDeadline } from '../../model/policy/deadlines.js';
import { decide } from '../../model/policy/decide.js';
import { toCarried } from '../../model/state/carried.js';
import { isBehind, isOver, lastReadFailed, stageOf, type State } from '../../model/state/state.js';
import { BUILD } from '../build.js';
import { show } from './dashboard.js';
import { detect } from './detect.js';
import { inquire } from './inquire.js';
import { checkOldPods } from './old-pods.js';
import { readCluster, readEdits } from './read.js';
import { record, saveCheckpoint } from './record.js';
import { obeySignals } from './signals.js';
import { releaseJobs } from './steps.js';
import type { Store } from './store.js';
import { tell } from './tell.js';
import { drawTimeline } from './timeline.js';

const MAX_HISTORY_BYTES = 2 * 2 ** 20;
const EVENTS_OF_A_START = 3;

/** Ends the steps under way, since a decision has been made or the stage has changed. The main loop catches it. */
class Overtaken extends Error {}

export function unlessOvertaken(error: unknown): void {
  if (!(error instanceof Overtaken)) throw error;
}

function breakOffIfOvertaken(before: State, { state }: Store): void {
  const place = ({ decided: { ledger } }: State): string => [ledger.stage.name, ledger.restarts, ledger.round].join();
  const hasDecided = state.decided.unstored === 'decision' && before.decided.unstored !== 'decision';
  if (isOver(state) || hasDecided || place(state) !== place(before)) throw new Overtaken();
}

/** Waits until the object holds the last decision, or refuses writes for good. No Job is touched before that. */
export async function recordDecision(store: Store): Promise<void> {
  while (store.state.decided.unstored === 'decision') {
    drawTimeline(store);
    await record(store);
    if (store.state.decided.unstored === 'decision') await untilChanged(store);
  }
  breakOffIfOvertaken(store.state, store);
}

/** Records the status, sleeps, and decides on what has changed. Throws `Overtaken` on a new decision or stage. */
export async function wait(store: Store): Promise<void> {
  await checkOldPods(store);
  // Only once the status is stored may a Job go: until then it is the only proof of its outcome.
  if (await record(store)) await releaseJobs(store);
  await untilChanged(store);
}

/** Sleeps until there is news or a timer fires, which costs nothing for as long as it lasts, and catches up. */
export async function untilChanged(store: Store): Promise<void> {
  if (!store.hasNews) await tell(store);
  if (!store.hasNews) await saveCheckpoint(store);
  if (store.hasNews) return catchUp(store);
  show(store.state);
  drawTimeline(store);
  await store.untilNews(store.ask(nextAlarm));
  return catchUp(store, { rested: true });
}

/** Nothing is on the object yet, and the history holds only the start and the present task. So no signal has come. */
export function isJustStarted({ state }: Store): boolean {
  return state.recorded.revision === 0 && workflowInfo().historyLength === EVENTS_OF_A_START;
}

/**
 * Ends the first task as soon as the Jobs exist, so that the worker gets to the next JobSet. The watcher's news
 * of those Jobs is on its way, and the first status comes with that.
 */
export async function untilFirstNews(store: Store): Promise<void> {
  store.acknowledge();
  await store.untilNews(store.ask(nextAlarm));
  return catchUp(store, { rested: true });
}

/** Reads what may have been missed, and decides. `rested`: no local activity has run in the present workflow task. */
export async function catchUp(store: Store, { rested = false } = {}): Promise<void> {
  const before = store.state;
  const goesOn = (): boolean => !isOver(store.state);
  if (goesOn() && shouldContinueAsNew(before, rested)) {
    await continueAsNew({
      takeUp: before.ref,
      build: BUILD,
      ...store.ask(toCarried),
    });
  }
  store.acknowledge();
  if (goesOn() && (before.observed.stale || isBehind(before) || lastReadFailed(before))) await readCluster(store);
  if (goesOn()) await readEdits(store);
  if (goesOn()) await obeySignals(store);
  if (goesOn()) {
    store.update(decide);
    await enforceDeadline(store);
    await inquire(store);
    await detect(store);
  }
  breakOffIfOvertaken(before, store);
}

/** Decides on what the steps since the last wait have found. */
export function reconsider(store: Store, decision: (state: State, now: number) => State = decide): void {
  const before = store.state;
  store.update(decision);
  breakOffIfOvertaken(before, store);
}

function shouldContinueAsNew(state: State, rested: boolean): boolean {
  const { observed, desired, recorded } = state;
  const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
  // A request to cancel does not cross over to the next run, and failures are small only once they are judged.
  if ((desired.signals.stop && !recorded.unrecorded?.status.terminalState) || observed.newFailure) return false;
  if (continueAsNewSuggested) return true;
  // Continuing would cancel the hook.
  if (stageOf(state).name === 'hook') return false;
  const isLong = historyLength > (observed.view.maxHistoryEvents ?? Infinity) || historySize > MAX_HISTORY_BYTES;
  // A signal that arrives just then has the whole task run again, so prefer a task with no local activity in it.
  return desired.signals.cancelSpent ?? (rested && isLong);
}

async function enforceDeadline(store: Store): Promise<void> {
  if (!store.ask(isPastDeadline)) return;
  await readCluster(store);
  await readEdits(store);
  store.update(failIfPastDeadline);
}
