/** A run's figures. They are in its workflow's memo, so that a report can list them and need ask no run. */
import * as v from 'valibot';
import { acceleratorsOf } from '../api/accelerators.js';
import type { Costs, JobSetReport, RunSummary } from '../api/report.js';
import { AMOUNT, TEXT } from '../schemas.js';
import { withDecided } from '../state/decided.js';
import { reportOf } from '../state/progress.js';
import type { Decided, State } from '../state/state.js';
import { spentUntil } from '../state/time-spent.js';
import { costsOf, NO_COSTS, sumOfCosts } from './costs.js';

/** Temporal warns of a memo over 2 KiB. */
const COSTS_KEPT = 5;
/** Of the 20 attempts that are kept, so many of the latest may still be judged anew, or wait to learn what they cost. */
const UNSETTLED = 10;

const COSTS = v.array(v.object({ name: TEXT, incidents: AMOUNT, secondsLost: AMOUNT }));
const TIME = v.pipe(TEXT, v.isoTimestamp());
const SECONDS = v.record(TEXT, AMOUNT);

/** Whoever starts a workflow can give it a memo, so a report checks what it reads. Add only optional fields. */
export const SUMMARY = v.object({
  ...v.entriesFromList(['uid', 'state'], TEXT),
  ...v.entriesFromList(['accelerators', 'step'], v.optional(AMOUNT)),
  restarts: AMOUNT,
  startedAt: TIME,
  endedAt: v.optional(TIME),
  labels: v.optional(v.record(TEXT, TEXT)),
  time: v.object({
    ...v.entriesFromList(['accelerators', 'acceleratorSeconds', 'goodput'], v.optional(AMOUNT)),
    asOf: TIME,
    seconds: SECONDS,
    split: v.optional(SECONDS),
  }),
  costs: v.optional(v.object({ kinds: COSTS, nodes: COSTS, errors: COSTS })),
});

function costsIn(attempts: JobSetReport['attempts'], tally: Decided['tally']): Costs {
  const { until = '', costs = NO_COSTS } = tally ?? {};
  return sumOfCosts([costs, ...attempts.filter(({ startedAt }) => startedAt > until).map(costsOf)], 4 * COSTS_KEPT);
}

export function tallyOldAttempts(state: State, now: number): State {
  const { attempts, tally } = state.decided;
  const until = attempts.at(-UNSETTLED - 1)?.startedAt;
  if (!until || until === tally?.until) return state;
  return withDecided(state, {
    tally: { until, costs: costsIn(reportOf(state, now).attempts.slice(0, -UNSETTLED), tally) },
  });
}

/** Undefined until its time is being counted. */
export function summaryOf({ decided, observed, desired }: State, report: JobSetReport): RunSummary | undefined {
  const { namespace, name, uid, state, restarts, inPlaceRestarts = 0, time, progress, attempts } = report;
  if (!time) return undefined;
  const elapsed = Object.values(time.seconds).reduce((sum, each) => sum + each);
  return {
    ...{ namespace, name, uid, state, restarts: restarts + inPlaceRestarts, labels: observed.view.labels, time },
    startedAt: new Date(Date.parse(time.asOf) - 1000 * elapsed).toISOString(),
    endedAt: time.period ? undefined : time.asOf,
    accelerators: desired.spec.replicatedJobs.reduce((sum, role) => sum + role.replicas * acceleratorsOf(role), 0),
    step: progress?.step,
    costs: sumOfCosts([costsIn(attempts, decided.tally)], COSTS_KEPT),
  };
}

/** What a summary is written again for. Its times go on by themselves. */
export function essenceOf({ time, startedAt, endedAt, ...rest }: RunSummary): object {
  return { ...rest, period: time?.period, held: time?.accelerators };
}

/** For a summary as it was stored. */
export function upToDate(summary: RunSummary, now: number): RunSummary {
  const time = summary.time && spentUntil(summary.time, now);
  return { ...summary, time, goodput: time?.goodput, acceleratorHours: time && (time.acceleratorSeconds ?? 0) / 3600 };
}
