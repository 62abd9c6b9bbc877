/** When a person is to be told of a run. A restart is no such time, so a crash loop is one message: its hold. */
import { namesIn } from '../api/options.js';
import type { Condition } from '../api/types.js';
import { ORDINARY_WAITS } from '../pods/pod-view.js';
import { note } from '../state/decided.js';
import { statusOf } from '../state/recorded.js';
import { isDismissed, type State } from '../state/state.js';
import { holds } from '../state/status.js';

export type MessageKind = 'held' | 'stalled' | 'slow' | 'stuck' | 'failed' | 'completed';

export type Occasion = Readonly<{ kind: MessageKind; condition: Condition; since: number; dueAt: number }>;

const STUCK_MS = 600_000;
/** A trouble that comes and goes is told of no more often than this. */
const QUIET_MS = 3_600_000;
/** A hold is recorded before its cause is known. */
const CAUSE_MS = 15_000;

/** Those that have not been told, due or not. */
export function occasionsOf(state: State): Occasion[] {
  const { notify, startupTimeout = Infinity } = state.desired.options;
  const status = statusOf(state);
  if (!notify || (isDismissed(state) && !status.terminalState)) return [];
  const { ledger, culprit } = state.decided;
  const occasion = (kind: MessageKind, condition: Condition | undefined, waitMs = 0, quietMs = 0): Occasion[] => {
    // A condition has whole seconds, and two holds may begin in one.
    const since = (kind === 'held' && ledger.stage.hold?.since) || Date.parse(condition?.lastTransitionTime ?? '');
    const last = ledger.told?.[kind] ?? -Infinity;
    return condition && since > last
      ? [{ kind, condition, since, dueAt: Math.max(since + waitMs, last + quietMs) }]
      : [];
  };
  if (status.terminalState) {
    // Whoever stopped it knows.
    const failed = holds(status, 'Failed');
    return [
      ...occasion('completed', holds(status, 'Completed')),
      ...occasion('failed', failed?.reason === 'Stopped' ? undefined : failed),
    ];
  }
  const unready = holds(status, 'PodsNotReady');
  const stuck = holds(status, 'Blocked') ?? (unready && !ORDINARY_WAITS.includes(unready.reason) ? unready : undefined);
  // The condition may have begun with an ordinary wait, such as for an image.
  const { troubledSince = 0 } = stuck === unready ? state.observed : {};
  const ordinaryMs = Math.max(0, troubledSince - Date.parse(stuck?.lastTransitionTime ?? ''));
  return [
    ...occasion('held', ledger.stage.hold && holds(status, 'Held'), culprit ? CAUSE_MS : 0),
    ...occasion('stalled', holds(status, 'Stalled'), 0, QUIET_MS),
    ...occasion('slow', holds(status, 'Slow'), 0, QUIET_MS),
    ...occasion('stuck', stuck, ordinaryMs + Math.min(STUCK_MS, startupTimeout / 2), QUIET_MS),
  ];
}

export function receiversOf({ desired }: State): string[] {
  return namesIn(desired.options.notify ?? '');
}

export function noteTold(state: State, { kind, since }: Occasion, now: number): State {
  return note(state, { told: { ...state.decided.ledger.told, [kind]: Math.max(since, now) } });
}
