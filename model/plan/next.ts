/** When a workflow must break off what it is doing, and when it must wake. */
import { detectors } from '../detectors/index.js';
import { givesWayAt } from '../policy/bad-nodes.js';
import { activeDeadlineAt } from '../policy/executions.js';
import { holdEndsAt } from '../policy/hold.js';
import { inPlaceEndsAt } from '../policy/in-place.js';
import { undecidedInquiry } from '../policy/inquiry.js';
import { backoffEndsAt, deadlineAt } from '../policy/timeouts.js';
import { lastingRefusal } from '../state/retries.js';
import { askedRestart, isAskedToStop, isBehind, isDismissed, isEdited, type State } from '../state/state.js';
import { occasionsOf } from '../messages/due.js';

/** Something must be read or decided before the next step. */
export function isInterrupted(state: State): boolean {
  const { observed, desired, decided } = state;
  if (isDismissed(state) || isBehind(state) || isEdited(state)) return true;
  if (decided.ledger.stage.end) return false;
  const { suspend, stop, restart } = desired.signals;
  if (isAskedToStop(state) || askedRestart(state) !== undefined) return true;
  const toSuspend = suspend !== undefined && !lastingRefusal(state, 'signal');
  return Boolean(observed.newFailure || observed.stale || toSuspend || stop || restart === decided.ledger.restarts);
}

export function isBackingOff({ decided, desired }: State, now: number): boolean {
  return backoffEndsAt(decided.ledger, desired.options) > now;
}

/** `what` names the timer in the Temporal UI. */
export type Alarm = Readonly<{ at: number; what: string }>;

/** Undefined if only news can bring anything to do. */
export function nextAlarm(state: State, now: number): Alarm | undefined {
  const { ledger } = state.decided;
  const { options, spec } = state.desired;
  const times = {
    'the deadline': [deadlineAt(ledger, options), activeDeadlineAt(state)],
    'the end of the backoff': [backoffEndsAt(ledger, options)],
    'the end of the hold': [holdEndsAt(ledger, options)],
    'a message is due': occasionsOf(state).map(({ dueAt }) => dueAt),
    'a timeout': [
      givesWayAt(state),
      inPlaceEndsAt(state),
      undecidedInquiry(state)?.until ?? 0,
      ...(spec.suspend ? [] : detectors.flatMap(([, each]) => each.dueAt?.(state) ?? [])),
    ],
    // An edit makes every retry due, and by then the driver has passed the read.
    'the next try': [
      state.observed.contested?.until ?? 0,
      ...state.retries.map(({ step, retryAt }) => (step === 'read' ? Math.max(retryAt, now + 1) : retryAt)),
    ],
  };
  return Object.entries(times)
    .flatMap(([what, all]) => all.map((at) => ({ at, what })))
    .reduce<Alarm | undefined>(
      (first, each) => (each.at > now && each.at < (first?.at ?? Infinity) ? each : first),
      undefined,
    );
}
