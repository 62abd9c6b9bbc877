/** `InPlaceRestart`: the controller's side of upstream's protocol, and when new pods are needed after all. */
import { jobName } from '../api/names.js';
import { formatDuration } from '../duration.js';
import { type Gathering, jobsDigest } from '../pods/in-place.js';
import { startOfAttempt, withCause, withNewPodsFor, withStart } from '../state/attempts.js';
import { childJobsOf, liveJobsOf, roleStatusesOf } from '../state/child-jobs.js';
import { announce, note, withDecided, withStage } from '../state/decided.js';
import { type JobView, refOf } from '../state/job-view.js';
import { afterRestart, type InPlaceLedger, restartsCounted, withNewPods } from '../state/ledger.js';
import { hasJobs } from '../state/stage.js';
import { stageOf, type State } from '../state/state.js';
import { count } from '../text.js';
import { avoidedNodes } from './bad-nodes.js';
import { leaveAttempt } from './endings.js';
import { failOrHold } from './hold.js';
import { afterInPlaceRestart, NO_RESTARTS, restartInPlace } from './in-place-start.js';
import { restartsUsed } from './restart-window.js';
import { unmetDependencies } from './startup-order.js';
import { backoffEndsAt, withBackoff } from './timeouts.js';
import { maxRestartsOf } from '../api/unattended.js';

const DEFAULT_TIMEOUT_MS = 600_000;

const inPlaceOf = ({ decided }: State): InPlaceLedger => decided.ledger.inPlace ?? NO_RESTARTS;
const isSpent = (state: State, now: number): boolean =>
  restartsUsed(state.decided.ledger, state.desired.options, now) >= maxRestartsOf(state.desired);

export function followInPlace(before: State, now: number): State {
  const { spec } = before.desired;
  if (spec.failurePolicy?.restartStrategy !== 'InPlaceRestart') return before;
  const state = forgetSuspendedPods(before);
  if (spec.suspend) return state;
  const steps = [beginRestart, failIfCrashLooping, fallBack, liftBarrier];
  return steps.reduce((state, step) => (hasJobs(stageOf(state)) ? step(state, now) : state), state);
}

/** The JobSet is starting again once its pods have gathered, or have been stopped. */
function leaveInPlace(state: State): State {
  const { name, restarting } = stageOf(state);
  return name === 'inPlace' ? withStage(state, { name: 'starting', restarting }) : state;
}

function forgetSuspendedPods(state: State): State {
  const isUnderWay = stageOf(state).name === 'inPlace';
  const stop = (state.desired.spec.suspend && isUnderWay) || liveJobsOf(state).some(({ suspended }) => suspended);
  if (!stop || !(inPlaceOf(state).running ?? isUnderWay)) return state;
  return note(leaveInPlace(state), { inPlace: withNewPods(inPlaceOf(state)) });
}

/** What the watcher has concluded, unless it is old news. */
export function gatheringOf(state: State): (Gathering & { first: JobView }) | undefined {
  const { gathering } = state.observed.inPlace ?? {};
  if (!gathering || gathering.attempt <= (inPlaceOf(state).current ?? -1)) return undefined;
  const first = liveJobsOf(state).find(({ uid, suspended }) => uid === gathering.job && !suspended);
  return first && { ...gathering, first };
}

/** A pod that takes a new attempt has failed, unless it is new for a reason of ours. Either way all must follow it. */
function beginRestart(before: State, now: number): State {
  const gathering = gatheringOf(before);
  const inPlace = inPlaceOf(before);
  const { running = [], previous = -1, jobRestarted } = inPlace;
  if (!gathering || gathering.attempt - 1 <= previous) return before;
  const { attempt, first, pod } = gathering;
  if (stageOf(before).name === 'inPlace' || !liveJobsOf(before).some(({ role }) => running.includes(role))) {
    return note(before, { inPlace: { ...inPlace, previous: attempt - 1 } });
  }

  const job = jobName(before.ref.name, first.role, first.index);
  const forFailure = running.includes(first.role) && !jobRestarted;
  const why = forFailure
    ? { reason: 'PodFailed', message: `a pod of ${job} failed` }
    : { reason: 'PodsJoined', message: `the new pods of ${job} need the others to start again` };
  let state = withReason(before, job, why, forFailure, now);
  if (forFailure) {
    const { at, ...lastFailure } = state.decided.attempts.at(-1)!.cause!;
    state = note(withDecided(state, { culprit: { ...refOf(first), pod, failedAt: now }, inquiry: undefined }), {
      lastFailure,
    });
    if (isSpent(state, now)) return failSpent(state, why.message, now);
    state = note(
      state,
      withBackoff(state.decided.ledger, state.desired.options, startOfAttempt(state.decided.attempts), now),
    );
  }
  const event = { type: 'Warning', reason: 'RestartedInPlace', message: why.message, restarted: true } as const;
  const restart = { since: now, forFailure, counted: forFailure };
  const ledger = afterInPlaceRestart(state.decided.ledger, { ...why, reason: 'InPlaceRestart' }, restart, attempt - 1);
  return restartInPlace(announce(state, event, now), ledger, now);
}

function withReason(
  state: State,
  job: string,
  why: { reason: string; message: string },
  counts: boolean,
  now: number,
): State {
  const { attempts, ledger } = state.decided;
  const action = counts ? 'RestartJobSet' : 'RestartJobSetAndIgnoreMaxRestarts';
  const cause = { job, ...why, action, at: new Date(now).toISOString() } as const;
  return withDecided(state, { attempts: withCause(withStart(attempts, ledger.restarts, now), cause) });
}

function failSpent(state: State, what: string, now: number): State {
  return failOrHold(state, { reason: 'ReachedMaxRestarts', message: `${what}, and maxRestarts is spent` }, now, now);
}

/** Such a container may never get as far as the barrier. Under upstream's agent each restart in place restarts one. */
function failIfCrashLooping(state: State, now: number): State {
  const { ledger } = state.decided;
  const { restarts, counted } = inPlaceOf(state);
  const forgiven = restarts - counted + restartsCounted(ledger) - restartsUsed(ledger, state.desired.options, now);
  const { most = 0, job: uid } = state.observed.inPlace?.containerRestarts ?? {};
  const job =
    most > maxRestartsOf(state.desired) + forgiven ? liveJobsOf(state).find((each) => each.uid === uid) : undefined;
  if (!job) return state;
  const name = jobName(state.ref.name, job.role, job.index);
  const why = { reason: 'PodFailed', message: `a container of ${name} has restarted ${count(most, 'time')}` };
  const lastFailure = { job: name, ...why, action: 'RestartJobSet' } as const;
  const blamed = withDecided(withReason(state, name, why, true, now), { culprit: refOf(job), inquiry: undefined });
  return failSpent(note(blamed, { lastFailure }), why.message, now);
}

/** The agents wait at their barrier during the backoff, so the backoff does not count towards the timeout. */
export function inPlaceEndsAt({ decided: { ledger }, desired: { options } }: State): number {
  const since = ledger.stage.name === 'inPlace' ? ledger.stage.since : Infinity;
  return (
    Math.max(since, ledger.backoff?.endedAt ?? backoffEndsAt(ledger, options)) +
    (options.inPlaceTimeout ?? DEFAULT_TIMEOUT_MS)
  );
}

function whyNewPods(state: State, forFailure: boolean, now: number): string | undefined {
  const { ledger } = state.decided;
  const { options } = state.desired;
  if (inPlaceEndsAt(state) <= now) {
    return `the pods did not all restart within ${formatDuration(options.inPlaceTimeout ?? DEFAULT_TIMEOUT_MS)}`;
  }
  if (!forFailure) return undefined;
  const { node = '' } = ledger.lastFailure ?? {};
  if (avoidedNodes(ledger, options, now).includes(node)) return `the node ${node} is to be avoided`;
  const { role, index = 0 } =
    childJobsOf(state)
      .roles.flatMap(({ slots }) => (slots.every(({ outcome }) => outcome) ? [] : slots))
      .find(({ outcome }) => outcome) ?? {};
  const finished = role ? jobName(state.ref.name, role, index) : gatheringOf(state)?.finished;
  return finished && `${finished} has finished, and the rest of its role has not`;
}

/** It is still the same restart, so it counts only if it has not yet. */
function fallBack(before: State, now: number): State {
  const inPlace = inPlaceOf(before);
  const stage = stageOf(before);
  // The cause comes first: it may name a bad node, and goes with the pods.
  const isExplaining = before.decided.culprit && inPlaceEndsAt(before) > now;
  const message = stage.name === 'inPlace' && !isExplaining && whyNewPods(before, stage.forFailure, now);
  if (!message) return before;
  const counts = !stage.forFailure;
  if (counts && isSpent(before, now)) return failSpent(before, message, now);
  const why = { reason: 'NewPodsNeeded', message };
  const counted = { ...before.decided.ledger, inPlace: { ...inPlace, counted: inPlace.counted + Number(counts) } };
  const state = announce(
    withDecided(before, { attempts: withNewPodsFor(before.decided.attempts, message) }),
    { type: 'Warning', ...why },
    now,
  );
  return leaveAttempt(state, afterRestart(counted, { blocking: true, restarting: why }), 'Restarted', now);
}

/** Jobs that have finished, or that wait for others, are not waited for. */
function liftBarrier(state: State, now: number): State {
  const { attempt, complete } = gatheringOf(state) ?? {};
  const { culprit, ledger } = state.decided;
  if (!complete || culprit || backoffEndsAt(ledger, state.desired.options) > now) return state;
  const unmet = unmetDependencies(state.desired.spec, roleStatusesOf(state));
  const isMissing = childJobsOf(state).roles.some(
    ({ slots }, i) => !unmet[i] && slots.some(({ live, outcome }) => !outcome && (!live || live.suspended)),
  );
  const jobs = liveJobsOf(state).filter(({ suspended }) => !suspended);
  if (isMissing || childJobsOf(state).leftovers.length > 0 || complete !== jobsDigest(jobs)) return state;
  const { hung } = inPlaceOf(state);
  const running = [...new Set(jobs.map(({ role }) => role))];
  return note(leaveInPlace(state), { inPlace: { ...withNewPods(inPlaceOf(state)), current: attempt, running, hung } });
}
