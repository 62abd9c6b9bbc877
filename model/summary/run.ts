/** A run's figures. They are in its workflow's memo, so that a report can list them and need ask no run. */
import * as v from 'valibot';
import { acceleratorsOf } from '../api/accelerators.js';
import type { Costs, JobSetReport, RunSummary } from '../api/report.js';
import { same } from '../digest.js';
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

function costsIn(attempts: JobSetReport['attempts'], tally: Decided['tally'], upTo?: string): Costs {
  const { until = '', costs = NO_COSTS } = tally ?? {};
  const more = attempts.flatMap((each, i) =>
    each.startedAt > until && each.startedAt <= (upTo ?? each.startedAt) ? costsOf(each, attempts[i + 1]) : [],
  );
  return sumOfCosts([costs, ...more], 4 * COSTS_KEPT);
}

export function tallyOldAttempts(state: State, now: number): State {
  const { attempts, tally } = state.decided;
  const until = attempts.at(-UNSETTLED - 1)?.startedAt;
  if (!until || until === tally?.until) return state;
  return withDecided(state, {
    tally: { until, costs: costsIn(reportOf(state, now).attempts, tally, until) },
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

/** Whether the stored one has to be written again. Its times go on by themselves, and Jobs may come and go by the thousand. */
export function isOutdated(stored: unknown, summary: RunSummary): boolean {
  if (!v.is(SUMMARY, stored)) return true;
  const essence = ({ time, startedAt, endedAt, ...rest }: RunSummary): object => ({ ...rest, period: time?.period });
  const [was = 0, is = 0] = [stored.time.accelerators, summary.time?.accelerators];
  const isOld = Date.parse(summary.time?.asOf ?? '') - Date.parse(stored.time.asOf) > 60_000;
  return !same(essence(stored as RunSummary), essence(summary)) || Math.abs(is - was) > (isOld ? 0 : was / 10);
}

/** For a summary as it was stored. While a run is running, the shares of its time are taken to stay as they were. */
export function upToDate(summary: RunSummary, now: number): RunSummary {
  if (!summary.time) return summary;
  const time = spentUntil(summary.time, now);
  return { ...summary, time, goodput: time.goodput, acceleratorHours: (time.acceleratorSeconds ?? 0) / 3600 };
}
