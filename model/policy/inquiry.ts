/** Collects the evidence of a failure as it comes, and says when there is reason to look for more. */
import { childJobsOf } from '../state/child-jobs.js';
import { withDecided } from '../state/decided.js';
import { withLogs } from '../state/evidence.js';
import { refOf } from '../state/job-view.js';
import { withObserved } from '../state/observed.js';
import type { State } from '../state/state.js';
import type { Inquiry, Question, Testimony } from '../verdict/inquiry.js';
import { ECHO_MS, verdictOf } from '../verdict/verdict.js';
import { type Witness, withWitnesses } from '../verdict/witness.js';
import { applyVerdict } from './apply-verdict.js';
import type { FailedJob } from './failure-policy.js';

/** Twice the time that Kubernetes takes to call a node NotReady. */
const OPEN_MS = 120_000;
/** How long before a failure a crash can have led to it: the kubelet waits up to five minutes to restart a container. */
const CRASH_MS = 300_000 + ECHO_MS;
/** And the loss of a pod: Gloo waits half an hour for a peer. */
const LOSS_MS = 1_800_000 + ECHO_MS;

export function openInquiry(state: State, failure: FailedJob, now: number): State {
  const { reason, message, at, began } = failure;
  return withDecided(state, {
    inquiry: { job: refOf(failure), reason, message, at, began, until: now + OPEN_MS, witnesses: [] },
  });
}

/** What befell a Job that has since restarted alone explains no later failure. */
export function withoutPastDepartures(state: State): State {
  const present = new Set(childJobsOf(state).slots.map(({ job }) => job?.uid));
  return withObserved(state, { departures: state.observed.departures?.filter(({ job }) => present.has(job)) });
}

/** That of a Job which has failed, and on which the failure policy has yet to decide. */
export function undecidedInquiry(state: State): Inquiry | undefined {
  const { inquiry } = state.decided;
  if (!inquiry || inquiry.decision) return undefined;
  return childJobsOf(state).slots.some(({ job, outcome }) => job?.uid === inquiry.job.uid && !outcome)
    ? inquiry
    : undefined;
}

/** Whether a lost node would change the verdict. */
function isInDoubt({ decided: { inquiry } }: State, now: number): boolean {
  return inquiry?.heard === true && now < inquiry.until && verdictOf(inquiry).likely === true;
}

/** The attempt whose verdict a lost node would change. */
export function doubtedAttempt(state: State, now: number): number | undefined {
  const { decision } = (isInDoubt(state, now) && state.decided.inquiry) || {};
  return state.decided.attempts.findLast(({ startedAt }) => startedAt === decision?.startedAt)?.attempt;
}

/** The pods whose node did not answer, and may yet be called NotReady. */
export function unreachedPods(state: State, now: number): Witness[] {
  const { witnesses = [] } = (isInDoubt(state, now) && state.decided.inquiry) || {};
  return witnesses.filter(({ log }) => log === 'unanswered');
}

export function awaitsEvidence(state: State, now: number): boolean {
  const inquiry = undecidedInquiry(state);
  return inquiry !== undefined && now < inquiry.until && (!inquiry.heard || unreachedPods(state, now).length > 0);
}

/** What to ask the pods, if a decision has been made and they have not been asked. */
export function questionOf({ decided: { culprit, ledger, attempts } }: State, now: number): Question | undefined {
  if (!culprit) return undefined;
  const { reason = '', action = '' } = ledger.lastFailure ?? {};
  const { attempt, cause } = attempts.at(-1) ?? {};
  const began = reason === 'NoProgress' ? Date.parse(cause?.at ?? '') || undefined : undefined;
  return {
    culprit,
    reason,
    at: culprit.failedAt ?? now,
    began,
    attempt: /^RestartJob(?!Set)/.test(action) ? undefined : attempt,
  };
}

/** Takes in what the pods have told. */
export function hear(before: State, { logs, witnesses, ...rest }: Testimony, now: number): State {
  const state = before.decided.culprit ? withDecision(before, now) : before;
  const { inquiry, attempts, logs: kept = [] } = state.decided;
  if (!inquiry) return state;
  const { attempt = 0, inPlace } = attempts.at(-1) ?? {};
  const heard = { ...inquiry, ...rest, heard: true, witnesses: withWitnesses(witnesses, inquiry.witnesses) } as const;
  const told = withDecided(state, {
    inquiry: heard,
    ...(logs && { logs: withLogs(kept, { attempt, inPlace, logs }) }),
  });
  return applyVerdict(withDepartures(told), now);
}

/** Joins the decision that was just made to the inquiry, or to a new one. The pods are not asked again. */
export function withDecision(state: State, now: number): State {
  const { culprit, attempts, inquiry: earlier } = state.decided;
  const { cause, startedAt = '' } = attempts.at(-1) ?? {};
  if (!culprit || !cause) return withDecided(state, { culprit: undefined, inquiry: undefined });
  const isSame = earlier && !earlier.decision;
  const failure = {
    ...culprit,
    reason: cause.reason,
    message: cause.message,
    at: culprit.failedAt ?? now,
    began: questionOf(state, now)?.began,
  };
  const inquiry = isSame ? earlier : openInquiry(state, failure, now).decided.inquiry!;
  return withDecided(state, {
    culprit: undefined,
    inquiry: { ...inquiry, decision: { cause, startedAt, budget: culprit.budget } },
  });
}

/** For a node that has been found lost since. */
export function hearMore(state: State, more: readonly Witness[], now: number): State {
  const { inquiry } = state.decided;
  if (!inquiry?.heard) return state;
  return applyVerdict(
    withDecided(state, { inquiry: { ...inquiry, witnesses: withWitnesses(inquiry.witnesses, more) } }),
    now,
  );
}

/** Takes in what the watcher has seen since. */
export function followInquiry(before: State, now: number): State {
  if (!before.decided.inquiry?.heard || before.decided.culprit) return before;
  const state = withKilledPods(withDepartures(before));
  return state === before ? before : applyVerdict(state, now);
}

function withFound(state: State, inquiry: Inquiry, found: readonly Witness[]): State {
  const witnesses = withWitnesses(inquiry.witnesses, found);
  return witnesses === inquiry.witnesses ? state : withDecided(state, { inquiry: { ...inquiry, witnesses } });
}

/** The pods that were told to stop or crashed in that attempt, and may be gone by now. */
function withDepartures(state: State): State {
  const { inquiry, attempts } = state.decided;
  const { departures = [] } = state.observed;
  if (!inquiry || departures.length === 0) return state;
  const { at: failedAt, decision, job } = inquiry;
  const startedAt = Date.parse(decision?.startedAt ?? attempts.at(-1)?.startedAt ?? '') || 0;
  const bears = (each: Witness): boolean => {
    const at = each.toldAt ?? each.at ?? 0;
    const isNear =
      at <= failedAt + 1000 && at >= Math.max(startedAt - 1000, failedAt - (each.toldAt ? LOSS_MS : CRASH_MS));
    // A Job that restarts alone has its own cause, and so has one whose container kept crashing.
    return isNear && (each.job === job.uid || (each.toldAt !== undefined && decision?.budget !== 'job'));
  };
  return withFound(state, inquiry, departures.filter(bears).slice(0, 20));
}

/** That one pod alone had to be killed is known only when all are gone. */
function withKilledPods(state: State): State {
  const { inquiry, attempts } = state.decided;
  const { killed = [] } = attempts.find(({ startedAt }) => startedAt === inquiry?.decision?.startedAt) ?? {};
  if (!inquiry || killed.length === 0 || childJobsOf(state).leftovers.length > 0) return state;
  const found = inquiry.witnesses.filter(({ pod }) => killed.some((each) => each.pod === pod));
  return withFound(
    state,
    inquiry,
    found.map((each) => ({ ...each, killed: true })),
  );
}
