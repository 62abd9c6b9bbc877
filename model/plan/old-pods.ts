/** When to look at the pods that are in the way: to name them in the status, and to force them out if asked. */
import { jobName } from '../api/names.js';
import { childJobsOf, liveJobsOf } from '../state/child-jobs.js';
import { withObserved } from '../state/observed.js';
import { dropRetries, dropStep, putOff } from '../state/retries.js';
import { stageOf, type State } from '../state/state.js';
import { holds } from '../state/status.js';
import type { Obstacle } from '../state/steps.js';
import { count, listSome } from '../text.js';

/** Pods that stop within this time are not worth a word in the status. */
const QUIET_MS = 2000;

/** The UIDs of present Jobs that cannot go on until their own terminating pods are gone. */
export function heldUpByPods(state: State): string[] {
  const isResuming = stageOf(state).name === 'resuming';
  const jobs = liveJobsOf(state).filter(({ stopping, suspended }) => stopping && (isResuming || !suspended));
  return jobs.slice(0, 500).map(({ uid }) => uid);
}

/** Leaves a retry of the step `pods` if, and only if, there may be pods to look at. */
export function schedulePodCheck(before: State, now: number): State {
  const oldJobs = childJobsOf(before).leftovers.length;
  // A Job whose old pods outlive it meets an obstacle without a cause.
  const awaitsPods = before.retries.some(({ step, cause }) => step === 'create' && !cause);
  if (oldJobs === 0 && !awaitsPods && heldUpByPods(before).length === 0) return dropStep(before, 'pods');
  // Listing pods is costly. While Jobs are going nothing is stuck, so the first look is put off.
  const going = oldJobs < (before.observed.oldJobs ?? 0) && before.desired.options.forceDeleteAfter === undefined;
  const state = dropRetries(before, ({ step, cause }) => going && step === 'pods' && !cause);
  // A run that takes the JobSet up must not drop what the last one has said.
  const isNamed = holds(state.recorded.status, 'Blocked')?.reason === 'WaitingForPods';
  return putOff(withObserved(state, { oldJobs }), 'pods', now + (isNamed ? 0 : QUIET_MS));
}

/** With no pod left, another party's finalizer must be holding the old Jobs, or the garbage collector is slow. */
export function obstacleWithoutPods(state: State): Obstacle {
  const names = childJobsOf(state).leftovers.map(({ role, index }) => jobName(state.ref.name, role, index));
  const message = `${count(names.length, 'old Job')} to be deleted: ${listSome(names.sort(), 5)}`;
  return names.length > 0 ? { cause: { reason: 'WaitingForPods', message } } : {};
}
