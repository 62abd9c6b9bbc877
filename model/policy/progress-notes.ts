/** Keeps the books on how the JobSet is getting on. No step depends on these. */
import type { Period } from '../api/report.js';
import { withSuspended } from '../state/attempts.js';
import { childJobsOf, podsNewsOf, roleStatusesOf } from '../state/child-jobs.js';
import { note, withDecided } from '../state/decided.js';
import type { Context, State } from '../state/state.js';
import { withPeriod } from '../state/time-spent.js';

/** A Job is active as soon as it has pods, and those may never start. */
export function notePendingPods(state: State, context: Context): State {
  const { started, restarting, pending, held, end } = state.decided.ledger;
  if (state.desired.spec.suspend || restarting || held || end) return state;
  const roles = roleStatusesOf(state);
  // A Job that is ready says as much by itself, so the ledger need not be written for it.
  if (!started && roles.some(({ ready }) => ready > 0)) return state;
  const runs = podsNewsOf(state)?.running ?? started ?? roles.some(({ succeeded }) => succeeded > 0);
  return runs === !pending || !context.patched() ? state : note(state, { pending: runs ? undefined : true });
}

function periodOf(state: State): Period | undefined {
  const { ledger, attempts } = state.decided;
  if (ledger.end) return undefined;
  if (ledger.held) return 'held';
  if (state.desired.spec.suspend)
    return state.observed.view.underKueue || attempts.length === 0 ? 'queued' : 'suspended';
  const replacing = childJobsOf(state).slots.some(
    (slot) => slot.jobAttempt > 0 && !slot.outcome && !slot.live?.wasReady,
  );
  if (ledger.restarting ?? (ledger.started && replacing)) return 'recovering';
  return ledger.started && !ledger.pending ? 'running' : 'starting';
}

export function bookTime(state: State, now: number): State {
  const { time, attempts, ledger } = state.decided;
  const period = periodOf(state);
  if (time && time.period === period) return state;
  const suspended = state.desired.spec.suspend && !ledger.end;
  return withDecided(state, { time: withPeriod(time, period, now), attempts: withSuspended(attempts, suspended, now) });
}
