/** Keeps the books on how the JobSet is getting on. No step depends on these. */
import type { Period } from '../api/report.js';
import { toRanges } from '../ranges.js';
import { withSuspended } from '../state/attempts.js';
import { childJobsOf, podsNewsOf, roleStatusesOf } from '../state/child-jobs.js';
import { note, withDecided } from '../state/decided.js';
import { roleLedger, withRole } from '../state/ledger.js';
import { hasStarted } from '../state/stage.js';
import { lastReadFailed, type State } from '../state/state.js';
import { withAccelerators, withPeriod } from '../state/time-spent.js';
import { acceleratorsOf } from '../api/accelerators.js';

/** A Job is active as soon as it has pods, and those may never start. */
export function notePendingPods(state: State): State {
  const { stage, pending } = state.decided.ledger;
  if (state.desired.spec.suspend || stage.restarting || stage.hold || stage.end) return state;
  const started = hasStarted(stage);
  const roles = roleStatusesOf(state);
  // A Job that is ready says as much by itself, so the ledger need not be written for it.
  if (!started && roles.some(({ ready }) => ready > 0)) return state;
  const runs = podsNewsOf(state)?.running ?? (started || roles.some(({ succeeded }) => succeeded > 0));
  return runs === !pending ? state : note(state, { pending: runs ? undefined : true });
}

/** The timeouts treat a Job that has been ready otherwise, and a Job does not show that it has been. */
export function noteReadiness(state: State): State {
  const { startupTimeout, progressTimeout } = state.desired.options;
  if (lastReadFailed(state)) return state;
  const ledger = childJobsOf(state).roles.reduce((ledger, { role, slots }) => {
    const known = roleLedger(ledger, role.name);
    const wanted = (startupTimeout ?? progressTimeout) ? slots : [];
    const ready = toRanges(wanted.flatMap(({ wasReady, index }) => (wasReady ? index : []))) || undefined;
    return ready === known.ready ? ledger : withRole(ledger, { ...known, ready });
  }, state.decided.ledger);
  return note(state, ledger);
}

/** The watcher reads this back, so that it outlasts the attempt and the watcher. */
export function noteProgress(state: State): State {
  const { progressed } = state.observed.health ?? {};
  return progressed && progressed !== state.decided.ledger.progressed ? note(state, { progressed }) : state;
}

function periodOf(state: State): Period | undefined {
  const { ledger, attempts } = state.decided;
  if (ledger.stage.end) return undefined;
  if (ledger.stage.hold) return 'held';
  if (state.desired.spec.suspend)
    return state.observed.view.underKueue || attempts.length === 0 ? 'queued' : 'suspended';
  const replacing = childJobsOf(state).slots.some((slot) => slot.jobAttempt > 0 && !slot.outcome && !slot.wasReady);
  if (ledger.stage.restarting ?? (hasStarted(ledger.stage) && replacing)) return 'recovering';
  return hasStarted(ledger.stage) && !ledger.pending ? 'running' : 'starting';
}

/** Those of Jobs that have been ready. A recovery keeps the count, since nobody else gets to use them meanwhile. */
function acceleratorsHeld(state: State, period: Period | undefined): number {
  if (period !== 'starting' && period !== 'running' && period !== 'recovering') return 0;
  const held = childJobsOf(state).roles.reduce((sum, { role, slots }) => {
    const each = acceleratorsOf(role);
    return sum + (each && each * slots.filter(({ live, wasReady }) => live && (live.ready ?? wasReady)).length);
  }, 0);
  return period === 'recovering' ? Math.max(held, state.decided.time?.accelerators ?? 0) : held;
}

export function bookTime(state: State, now: number): State {
  const { time, attempts, ledger } = state.decided;
  const period = periodOf(state);
  const booked = withAccelerators(withPeriod(time, period, now), acceleratorsHeld(state, period), now);
  if (booked === time) return state;
  const suspended = state.desired.spec.suspend && !ledger.stage.end;
  return withDecided(state, { time: booked, attempts: withSuspended(attempts, suspended, now) });
}
