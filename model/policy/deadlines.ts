/** The deadlines and the start-up timeout. None fails anything until a live read bears it out: news may be late. */
import { formatDuration } from '../duration.js';
import { childJobsOf } from '../state/child-jobs.js';
import { type JobView, keyOf, refOf } from '../state/job-view.js';
import { type Context, isDismissed, type State } from '../state/state.js';
import { decide } from './decide.js';
import { activeDeadlineAt } from './executions.js';
import { failOrHold } from './hold.js';
import { bookTime } from './progress-notes.js';
import { deadlineAt, startupEndsAt } from './timeouts.js';

export function isPastDeadline(state: State, now: number): boolean {
  const { ledger } = state.decided;
  const at = Math.min(deadlineAt(ledger, state.desired.options), activeDeadlineAt(state));
  return !ledger.end && !isDismissed(state) && at <= now;
}

/** What the Jobs have done meanwhile comes first. */
export function failIfPastDeadline(before: State, context: Context): State {
  const state = decide(before, context);
  if (!isPastDeadline(state, context.now) || state.observed.stale) return state;
  const { now } = context;
  const { spec, options } = state.desired;
  const limit =
    activeDeadlineAt(state) <= now
      ? `activeDeadlineSeconds of ${spec.activeDeadlineSeconds}`
      : `deadline of ${formatDuration(options.deadline ?? 0)}`;
  const cause = { reason: 'DeadlineExceeded', message: `the JobSet ran past its ${limit}` };
  return bookTime(failOrHold(state, cause, now, now), now);
}

export function mustBeReadyAt({ desired, observed }: State, job: JobView | undefined): number {
  return job && !desired.spec.suspend ? startupEndsAt(job, desired.options, observed.knownSince) : Infinity;
}

export function lateJob(state: State, now: number): JobView | undefined {
  if (state.desired.options.startupTimeout === undefined) return undefined;
  return childJobsOf(state).slots.find(({ live }) => mustBeReadyAt(state, live) <= now)?.live;
}

export function failIfStillLate(state: State, late: JobView, why: string, context: Context): State {
  const job = childJobsOf(state).slots.find((slot) => keyOf(slot) === keyOf(late))?.live;
  if (job?.uid !== late.uid || mustBeReadyAt(state, job) > context.now) return state;
  const message = `not ready within ${formatDuration(state.desired.options.startupTimeout ?? 0)}: ${why}`;
  return decide(state, context, { ...refOf(job), reason: 'StartupTimeout', message, at: context.now });
}
