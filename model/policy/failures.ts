/** Carries out the failure policy's rulings on the state. */
import { jobName } from '../api/names.js';
import { FIRST_FAILED_JOB } from '../api/words.js';
import { startOfAttempt, withCause, withStart } from '../state/attempts.js';
import { childJobsOf } from '../state/child-jobs.js';
import { announce, commit, note, withDecided } from '../state/decided.js';
import { bookLoss } from '../state/evidence.js';
import { refOf } from '../state/job-view.js';
import { afterJobRestart, afterRestart, hasBarrier, withOutcomes } from '../state/ledger.js';
import { stageOf, type State } from '../state/state.js';
import { verdictOf } from '../verdict/verdict.js';
import { applyVerdict, reasonsOfEviction, rulingOn } from './apply-verdict.js';
import { disruptedJobs } from './disruptions.js';
import { leaveAttempt } from './endings.js';
import { type FailedJob, type FailureReason, judgeByReason, judgeFailure, type Ruling } from './failure-policy.js';
import { failOrHold } from './hold.js';
import { restartHungPods } from './in-place-start.js';
import { awaitsEvidence, openInquiry, undecidedInquiry, withDecision, withoutPastDepartures } from './inquiry.js';
import { restartsUsed } from './restart-window.js';
import { withBackoff } from './timeouts.js';
import { failurePolicyOf } from '../api/unattended.js';

const WHY: Record<FailureReason, string> = {
  FailedJobs: 'a Job failed, and there is no failure policy',
  ReachedMaxRestarts: 'a Job failed, and maxRestarts is spent',
  FailJobSetFailurePolicyAction: 'a Job failed, and a rule says FailJobSet',
};

/** Jobs are restarted one by one, until none is left or a ruling ends the attempt. */
export function handleFailures(before: State, now: number, timedOut?: FailedJob): State {
  let state = before;
  let failed = childJobsOf(state)
    .slots.flatMap(({ job, outcome }): FailedJob | [] =>
      job?.failure && !outcome ? { ...refOf(job), ...job.failure } : [],
    )
    .concat(disruptedJobs(state, now), timedOut ?? []);
  for (let first = true; ; first = false) {
    const { options } = state.desired;
    const used = restartsUsed(state.decided.ledger, options, now) - Number(isCounted(state));
    const byJob = judgeFailure(failurePolicyOf(state.desired), failed, used);
    if (!byJob) return state;
    if (first) state = withoutPastDepartures(state);
    const inquiry = first ? undecidedInquiry(state) : undefined;
    if (first && !timedOut && !inquiry && turnsOnCause(state, byJob, used))
      return openInquiry(state, byJob.culprit, now);
    if (inquiry && !timedOut && awaitsEvidence(state, now)) return state;

    const byCause = inquiry && rulingOn(inquiry, verdictOf(inquiry), state.desired, used);
    const ruling = byCause ? { ...byCause, culprit: byJob.culprit } : byJob;
    const isBlamed = first || ruling.kind !== 'restartJob';
    if (isBlamed) state = blame(state, ruling, now);
    const isInPlace = isCounted(state);
    state = ruling.kind === 'fail' ? fail(state, ruling, failed, now) : commitRestart(state, ruling, now);
    if (isBlamed && ruling.kind !== 'fail' && !isInPlace) state = withBudget(state, ruling);
    if (inquiry?.heard) state = applyVerdict(withDecision(state, now), now);
    if (ruling.kind !== 'restartJob') return state;
    failed = failed.filter((job) => job !== ruling.culprit);
  }
}

/** Whether a lost node or a disruption behind the failure would lead to something that cannot be made good later. */
function turnsOnCause({ desired }: State, { kind, culprit }: Ruling, used: number): boolean {
  const { spec, format1 } = desired;
  const policy = failurePolicyOf(desired);
  if (format1 ?? (!policy?.rules.length || culprit.reason === 'Disrupted')) return false;
  const causes = spec.replicatedJobs.flatMap(({ name: role }): FailedJob[] => [
    { ...culprit, role, message: '', reason: 'NodeLost' },
    {
      ...culprit,
      role,
      message: '',
      reason: 'Disrupted',
      alsoReasons: reasonsOfEviction({ role, evicted: true }, spec),
    },
  ]);
  return causes.some((cause) => (judgeByReason(policy, cause, used)?.kind ?? kind) !== kind);
}

function withBudget(state: State, { kind }: Ruling): State {
  const { culprit } = state.decided;
  const budget = kind === 'restartJob' ? 'job' : stageOf(state).name === 'inPlace' ? 'inPlace' : 'jobSet';
  return withDecided(state, { culprit: culprit && { ...culprit, budget } });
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
  return `${FIRST_FAILED_JOB}${nameOf(state, job)} (${job.reason}${job.message && `: ${job.message}`})`;
}

/** Timestamps are rounded down to the second, so the present is the better time unless the news was long delayed. */
function timeOf(failure: FailedJob, now: number): number {
  return Math.min(now, failure.at + 1000);
}

function blame(state: State, { culprit, action, rule }: Ruling, now: number): State {
  const cause = { job: nameOf(state, culprit), reason: culprit.reason, message: culprit.message, rule, action };
  const at = Math.min(timeOf(culprit, now), culprit.began ?? now);
  const started = withStart(state.decided.attempts, state.decided.ledger.restarts, now);
  const attempts = withCause(started, { ...cause, at: new Date(at).toISOString() });
  const inquiry = undecidedInquiry(state);
  const blamed = withDecided(state, { attempts, culprit: { ...refOf(culprit), failedAt: culprit.at }, inquiry });
  return bookLoss(note(blamed, { lastFailure: cause }), at, now, now);
}

function fail(state: State, ruling: Ruling & { kind: 'fail' }, failed: readonly FailedJob[], now: number): State {
  const { reason, culprit } = ruling;
  const counted = state.desired.spec.replicatedJobs.reduce((ledger, role) => {
    const indexes = failed.filter((job) => job.role === role.name).map(({ index }) => index);
    return withOutcomes(ledger, role, 'failed', indexes);
  }, state.decided.ledger);
  const message = `${WHY[reason]}; ${describe(state, culprit)}`;
  return failOrHold(note(state, counted), { reason, message }, timeOf(culprit, now), now);
}

function commitRestart(before: State, ruling: Ruling & { counted: boolean }, now: number): State {
  const { kind, culprit, action, rule } = ruling;
  const counted = ruling.counted && !isCounted(before);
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
