/** Consults the policies and notes what they decide. Nothing here waits or acts. */
import { openAttempt, withCause, withEnd, withReady, withStart } from '../model/attempts.js';
import { withBackoff, withBackoffOver, withSuspension } from '../model/clocks.js';
import { type FailedJob, judgeFailure, type Verdict } from '../model/failure-policy.js';
import { refOf } from '../model/job-view.js';
import {
  afterDiscard,
  afterJobRestart,
  afterRestart,
  type Cause,
  type Ledger,
  restartsUsed,
  withOutcomes,
} from '../model/ledger.js';
import { jobName } from '../model/names.js';
import type { Attempt, FailureCause } from '../model/report.js';
import { allReady } from '../model/startup-order.js';
import { hasSucceeded } from '../model/success-policy.js';
import { hasBegun } from '../model/survey.js';
import { isUnread } from './read.js';
import { announce } from './record.js';
import type { Run } from './run.js';

/** `timedOut` is a Job that counts as failed although Kubernetes does not say so. */
export function judge(run: Run, timedOut?: FailedJob): void {
  run.failureSeen = false;
  // A picture that is known to be incomplete might show a success and lack the failure that came before it.
  if (run.ledger.end || run.state.stale || run.behind) return;
  countSuccesses(run);
  noteProgress(run);
  judgeFailures(run, timedOut);
  if (run.ledger.end) return;
  if (!isUnread(run) && hasSucceeded(run.state.spec, statusesOf(run))) {
    return end(run, 'Completed', { reason: 'AllJobsCompleted', message: 'the success policy is met' });
  }
  if (run.state.wishes.stop) return end(run, 'Stopped', { reason: 'Stopped', message: 'the JobSet was stopped' });
  restartByHand(run);
  discardIfSuspended(run);
  run.note(withSuspension(run.ledger, run.state.spec.suspend, Date.now()));
}

export function end(run: Run, outcome: 'Completed' | 'Failed' | 'Stopped', cause: Cause, at = Date.now()): void {
  run.decide({ ...run.ledger, end: { state: outcome === 'Completed' ? outcome : 'Failed', ...cause } });
  closeAttempt(run, outcome, at);
}

function statusesOf(run: Run): Parameters<typeof allReady>[1] {
  return run.survey.roles.map((role) => role.status);
}

function closeAttempt({ state }: Run, outcome: Attempt['outcome'], at: number): void {
  state.attempts = withEnd(state.attempts, outcome, at);
  // These requests fail whatever the attempt.
  state.holds = state.holds.filter(({ step, failure }) => failure && ['signal', 'read', 'record'].includes(step));
}

function countSuccesses(run: Run): void {
  for (const { role, slots } of run.survey.roles) {
    const indexes = slots.filter(({ job, outcome }) => job?.succeeded && !outcome).map(({ index }) => index);
    run.note(withOutcomes(run.ledger, role, 'succeeded', indexes));
  }
}

function noteProgress(run: Run): void {
  const { state } = run;
  if (!hasBegun(run.survey)) return;
  // A workflow that takes the JobSet up may find that the next attempt is under way.
  if (run.ledger.teardown) run.note({ ...run.ledger, teardown: undefined });
  if (state.spec.suspend) return;
  const now = Date.now();
  run.note(withBackoffOver(run.ledger, state.options, now));
  state.attempts = withStart(state.attempts, run.ledger.restarts, now);
  if (run.ledger.started || !allReady(state.spec, statusesOf(run))) return;

  state.attempts = withReady(state.attempts, now);
  const recoveredIn = run.ledger.restarting && state.attempts.at(-2)?.secondsLost;
  if (recoveredIn !== undefined) {
    announce(run, {
      type: 'Normal',
      reason: 'Recovered',
      message: `all Jobs are ready again after ${recoveredIn.toFixed(1)} s`,
      recoveredIn,
    });
  }
  run.note({ ...run.ledger, started: true, restarting: undefined });
}

function judgeFailures(run: Run, timedOut?: FailedJob): void {
  let failed = run.survey.slots.flatMap(({ job, outcome }) =>
    job?.failure && !outcome ? { ...refOf(job), ...job.failure } : [],
  );
  if (timedOut) failed.push(timedOut);
  for (let first = true; ; first = false) {
    const verdict = judgeFailure(run.state.spec.failurePolicy, failed, restartsUsed(run.ledger));
    if (!verdict) return;
    if (first || verdict.kind !== 'restartJob') blame(run, verdict);
    if (verdict.kind === 'fail') return fail(run, verdict, failed);
    restart(run, verdict);
    if (verdict.kind === 'restartAll') return;
    failed = failed.filter((job) => job !== verdict.culprit);
  }
}

function nameOf(run: Run, { role, index }: FailedJob): string {
  return jobName(run.state.ref.name, role, index);
}

function describe(run: Run, job: FailedJob): string {
  return `first failed Job: ${nameOf(run, job)} (${job.reason}${job.message && `: ${job.message}`})`;
}

/** Timestamps are rounded down to the second, so the present is the better time unless the news was long delayed. */
function timeOf(failure: FailedJob): number {
  return Math.min(Date.now(), failure.at + 1000);
}

function blame(run: Run, { culprit, action, rule }: Verdict): void {
  const { state } = run;
  const cause: FailureCause = {
    job: nameOf(run, culprit),
    reason: culprit.reason,
    message: culprit.message,
    rule,
    action,
  };
  state.attempts = withCause(withStart(state.attempts, run.ledger.restarts, Date.now()), cause);
  state.culprit = refOf(culprit);
  run.note({ ...run.ledger, lastFailure: cause });
}

function fail(run: Run, { reason, culprit }: Verdict & { kind: 'fail' }, failed: FailedJob[]): void {
  for (const role of run.state.spec.replicatedJobs) {
    const indexes = failed.filter((job) => job.role === role.name).map(({ index }) => index);
    run.note(withOutcomes(run.ledger, role, 'failed', indexes));
  }
  const why = {
    FailedJobs: 'a Job failed, and there is no failure policy',
    ReachedMaxRestarts: 'a Job failed, and maxRestarts is spent',
    FailJobSetFailurePolicyAction: 'a Job failed, and a rule says FailJobSet',
  }[reason];
  end(run, 'Failed', { reason, message: `${why}; ${describe(run, culprit)}` }, timeOf(culprit));
}

function restart(run: Run, { kind, counted, culprit, action, rule }: Verdict & { counted: boolean }): void {
  const { spec, options, attempts } = run.state;
  const message = describe(run, culprit);
  const startedAt = Date.parse(openAttempt(attempts)?.startedAt ?? '') || 0;
  const ledger = withBackoff(run.ledger, options, startedAt, Date.now());
  announce(run, { type: 'Warning', reason: `${action}FailurePolicyAction`, message, restarted: true });
  if (kind === 'restartJob') return run.decide(afterJobRestart(ledger, spec, culprit, counted));
  const reason = rule === undefined ? 'DefaultFailurePolicy' : `FailurePolicy_${rule}`;
  leaveAttempt(run, afterRestart(ledger, spec, counted, { reason, message }), 'Restarted', timeOf(culprit));
}

function leaveAttempt(run: Run, ledger: Ledger, outcome: Attempt['outcome'], at = Date.now()): void {
  run.decide(ledger);
  closeAttempt(run, outcome, at);
  if (run.state.spec.volumeClaimPolicies.length > 0) run.state.prepared = false;
}

function restartByHand(run: Run): void {
  if (run.state.wishes.restart !== run.ledger.restarts || run.state.kubernetesOnly) return;
  const cause = { reason: 'RestartRequested', message: 'a restart was asked for' };
  announce(run, { type: 'Normal', ...cause, reason: 'Restarted', restarted: true });
  leaveAttempt(run, afterRestart({ ...run.ledger, backoff: undefined }, run.state.spec, false, cause), 'Restarted');
}

function discardIfSuspended(run: Run): void {
  const { spec, options } = run.state;
  if (!spec.suspend || options.suspendStrategy !== 'Recreate' || !hasBegun(run.survey)) return;
  leaveAttempt(run, afterDiscard(run.ledger), 'Suspended');
}
