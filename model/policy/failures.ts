/** Carries out the failure policy's verdicts on the state. */
import { jobName } from '../api/names.js';
import { startOfAttempt, withCause, withStart } from '../state/attempts.js';
import { childJobsOf } from '../state/child-jobs.js';
import { announce, commit, note, withDecided } from '../state/decided.js';
import { bookLoss } from '../state/evidence.js';
import { refOf } from '../state/job-view.js';
import { afterJobRestart, afterRestart, hasBarrier, withOutcomes } from '../state/ledger.js';
import { stageOf, type State } from '../state/state.js';
import { cutShortJobs } from './cut-short.js';
import { leaveAttempt } from './endings.js';
import { type FailedJob, type FailureReason, judgeFailure, type Verdict } from './failure-policy.js';
import { failOrHold } from './hold.js';
import { restartHungPods } from './in-place-start.js';
import { restartsUsed } from './restart-window.js';
import { withBackoff } from './timeouts.js';

const WHY: Record<FailureReason, string> = {
  FailedJobs: 'a Job failed, and there is no failure policy',
  ReachedMaxRestarts: 'a Job failed, and maxRestarts is spent',
  FailJobSetFailurePolicyAction: 'a Job failed, and a rule says FailJobSet',
};

/** Jobs are restarted one by one, until none is left or a verdict ends the attempt. */
export function handleFailures(before: State, now: number, timedOut?: FailedJob): State {
  let state = before;
  let failed = childJobsOf(state)
    .slots.flatMap(({ job, outcome }) => (job?.failure && !outcome ? { ...refOf(job), ...job.failure } : []))
    .concat(cutShortJobs(state, now), timedOut ?? []);
  for (let first = true; ; first = false) {
    const { spec, options } = state.desired;
    const used = restartsUsed(state.decided.ledger, options, now) - Number(isCounted(state));
    const verdict = judgeFailure(spec.failurePolicy, failed, used);
    if (!verdict) return state;
    if (first || verdict.kind !== 'restartJob') state = blame(state, verdict, now);
    if (verdict.kind === 'fail') return fail(state, verdict, failed, now);
    state = commitRestart(state, verdict, now);
    if (verdict.kind === 'restartAll') return state;
    failed = failed.filter((job) => job !== verdict.culprit);
  }
}

/** A failure during a restart in place is most likely what that restart is for, and does not count again. */
function isCounted(state: State): boolean {
  const stage = stageOf(state);
  return stage.name === 'inPlace' && stage.counted;
}

function nameOf({ ref }: State, { role, index }: FailedJob): string {
  return jobName(ref.name, role, index);
}

function describe(state: State, job: FailedJob): string {
  return `first failed Job: ${nameOf(state, job)} (${job.reason}${job.message && `: ${job.message}`})`;
}

/** Timestamps are rounded down to the second, so the present is the better time unless the news was long delayed. */
function timeOf(failure: FailedJob, now: number): number {
  return Math.min(now, failure.at + 1000);
}

function blame(state: State, { culprit, action, rule }: Verdict, now: number): State {
  const cause = {
    job: nameOf(state, culprit),
    reason: culprit.reason,
    message: culprit.message,
    rule,
    action,
    ...culprit.known,
  };
  const at = timeOf(culprit, now);
  const started = withStart(state.decided.attempts, state.decided.ledger.restarts, now);
  const attempts = withCause(started, { ...cause, at: new Date(at).toISOString() });
  const blamed = note(withDecided(state, { attempts, culprit: { ...refOf(culprit), pod: culprit.known?.pod } }), {
    lastFailure: cause,
  });
  return bookLoss(blamed, at, now, now);
}

function fail(state: State, verdict: Verdict & { kind: 'fail' }, failed: readonly FailedJob[], now: number): State {
  const { reason, culprit } = verdict;
  const counted = state.desired.spec.replicatedJobs.reduce((ledger, role) => {
    const indexes = failed.filter((job) => job.role === role.name).map(({ index }) => index);
    return withOutcomes(ledger, role, 'failed', indexes);
  }, state.decided.ledger);
  const message = `${WHY[reason]}; ${describe(state, culprit)}`;
  return failOrHold(note(state, counted), { reason, message }, timeOf(culprit, now), now);
}

function commitRestart(before: State, verdict: Verdict & { counted: boolean }, now: number): State {
  const { kind, culprit, action, rule } = verdict;
  const counted = verdict.counted && !isCounted(before);
  const { spec, options } = before.desired;
  const message = describe(before, culprit);
  const ledger = withBackoff(before.decided.ledger, options, startOfAttempt(before.decided.attempts), now);
  const event = { type: 'Warning', reason: `${action}FailurePolicyAction`, message, restarted: true } as const;
  const state = announce(before, event, now);
  if (kind === 'restartJob') return commit(state, afterJobRestart(ledger, spec, culprit, counted));
  const reason = rule === undefined ? 'DefaultFailurePolicy' : `FailurePolicy_${rule}`;
  const why = { reason, message };
  const inPlace = culprit.reason === 'NoProgress' ? restartHungPods(note(state, ledger), why, counted, now) : undefined;
  return (
    inPlace ??
    leaveAttempt(
      state,
      afterRestart(ledger, { blocking: hasBarrier(spec), restarting: why, asksHook: true }, counted),
      'Restarted',
      timeOf(culprit, now),
    )
  );
}
