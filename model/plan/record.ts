/** What to write on the JobSet object. */
import { same } from '../digest.js';
import { storeLedger } from '../state/annotation.js';
import { podsNewsOf, roleStatusesOf } from '../state/child-jobs.js';
import { announce, eventOf, withDecided } from '../state/decided.js';
import { statusOf, withRecorded, type Write } from '../state/recorded.js';
import { preconditionsOf, type RecordInput } from '../state/replies.js';
import { isLasting, lastingRefusal, mainCause } from '../state/retries.js';
import { isBehind, isDismissed, type State } from '../state/state.js';
import { nextStatus } from '../state/status.js';
import { clip } from '../text.js';
import { describeProblems } from '../validation/problems.js';

/** A status must never show an outcome without its consequence. */
export function mayRecord(state: State): boolean {
  const { observed, decided } = state;
  const undecided =
    decided.unstored !== 'decision' && !decided.ledger.stage.end && (observed.stale || observed.newFailure);
  return !isDismissed(state) && !isBehind(state) && !undecided;
}

function statusDue(state: State, now: number): ReturnType<typeof nextStatus> {
  const { view, watchFailure } = state.observed;
  const problems = [...state.desired.refusedEdit, ...(view.optionProblems ?? [])];
  const roles = roleStatusesOf(state);
  // A request that fails for a moment is not worth a write.
  const stuck = mainCause(state.retries.filter((retry) => !retry.failure || isLasting(retry)));
  const { paused, slow, stalled } = state.observed.health ?? {};
  const situation = {
    spec: state.desired.spec,
    ledger: state.decided.ledger,
    roles,
    blocked: stuck ?? (watchFailure ? { reason: 'WatchFailed', message: watchFailure } : undefined),
    refusedEdit: problems.length > 0 ? clip(describeProblems(problems), 2000) : undefined,
    waits: podsNewsOf(state)?.waits,
    paused,
    slow,
    stalled,
    underKueue: view.underKueue && roles.some(({ succeeded }) => succeeded > 0),
  };
  return nextStatus(statusOf(state), situation, now);
}

function inputOf(state: State, content: Pick<RecordInput, 'ledger' | 'status' | 'milestones'>): RecordInput {
  const { spec, ledger, ...preconditions } = preconditionsOf(state);
  return { ...preconditions, version: state.observed.view.version, ...content };
}

/** Gives undefined if the object says all that the workflow knows. */
export function planWrite(state: State, now: number): (Write & { summary: string; local: boolean }) | undefined {
  const { recorded, desired } = state;
  const { ledger, unstored, events } = state.decided;
  const { view } = state.observed;
  const { status, notices } = statusDue(state, now);
  // Either may also have been overwritten by someone else. A terminal status is written once.
  const ledgerIsNew = unstored !== undefined || view.revision < Math.max(1, recorded.revision);
  // A write that failed may have been stored all the same.
  const isInDoubt = state.retries.some(({ step, failure }) => step === 'record' && failure);
  const statusIsNew =
    !recorded.status.terminalState &&
    (isInDoubt || view.statusDigest !== recorded.statusDigest || !same(status, recorded.status));
  if (!ledgerIsNew && !statusIsNew && events.length === 0) return undefined;

  const milestones = [...events, ...(statusIsNew ? notices : []).map((notice) => eventOf(notice, now))];
  const input = inputOf(state, {
    ...(ledgerIsNew && { ledger: storeLedger(ledger) }),
    ...(statusIsNew && { status }),
    milestones,
  });
  const hasTtl = desired.spec.ttlSecondsAfterFinished !== undefined;
  const mayExpire = ledger.stage.end !== undefined && !view.deleting && (view.finished ?? hasTtl);
  return { input, status, mayExpire, summary: summaryOf(state), local: unstored !== 'decision' };
}

function summaryOf({ decided: { ledger, unstored }, recorded }: State): string {
  if (unstored !== 'decision') return 'record the status';
  if (ledger.stage.end) return `record the end: ${ledger.stage.end.state}, ${ledger.stage.end.reason}`;
  if (ledger.stage.hold) return `record the hold: ${ledger.stage.hold.reason}`;
  if (ledger.stage.name === 'inPlace') return 'record the restart in place';
  if (ledger.stage.name === 'hook' && ledger.restarts === recorded.status.restarts) return "record the hook's answer";
  if (ledger.restarts > recorded.status.restarts) return `record the restart into attempt ${ledger.restarts}`;
  const resumed = (ledger.execution?.attempt ?? 0) > (recorded.status.executionAttempts ?? Infinity);
  return resumed ? 'record the resume' : 'record which Jobs are to be replaced';
}

/** The cluster refuses our writes for good, so from now on decisions are acted on once Temporal has them. */
export function goOnUnrecorded(before: State, why: string, now: number): State {
  const { status, notices } = statusDue(before, now);
  const state = withDecided(before, { unstored: before.decided.unstored && 'counts' });
  const announced = notices.reduce((state, notice) => announce(state, notice, now), state);
  return withRecorded(announced, { unrecorded: { status, why } });
}

/** The status may get through without the ledger, and Events without either. */
export function planStatusAlone(state: State): Write {
  const status = statusOf(state);
  const input = inputOf(state, { status, milestones: state.decided.events });
  return { input: { ...input, regardless: true }, status, mayExpire: false };
}

/** Why the object lacks what the workflow knows. Nothing else can then show the other requests that are refused. */
export function whyUnrecorded(state: State): string | undefined {
  const { why } = state.recorded.unrecorded ?? {};
  if (!why) return isBehind(state) ? lastingRefusal(state, 'read')?.message : undefined;
  const others = mainCause(state.retries.filter((retry) => isLasting(retry) && retry.cause?.message !== why));
  return others ? `${why}; ${others.message}` : why;
}
