/**
 * What a run knows that the cluster does not hold. It is kept in the run's history, for a run that carries on without
 * replaying that history. Every later release reads this format, so add only optional fields: see docs/upgrades.md.
 */
import type { JobSetReport } from '../api/report.js';
import type { JobSetStatus, Spec } from '../api/types.js';
import { same } from '../digest.js';
import { filterFields, without } from '../json.js';
import { type StoredLedger, storeLedger } from '../state/annotation.js';
import { withEntry } from '../state/attempts.js';
import { withLogs } from '../state/evidence.js';
import { reportFromLedger } from '../state/progress.js';
import type { Decided, Desired, State } from '../state/state.js';
import { withSteps } from '../training/goodput.js';

const RECORDS = ['attempts', 'logs', 'time', 'series', 'tally', 'results', 'refusedSignal', 'hook'] as const;

type Records = Pick<Decided, (typeof RECORDS)[number]>;

/** What a run takes over as it is, whichever attempt the JobSet has come to. */
export function recordsOf(from: Records): Records {
  return Object.fromEntries(RECORDS.map((key) => [key, from[key]])) as Records;
}

export type Checkpoint = Records &
  Pick<Decided, 'culprit' | 'inquiry'> &
  Pick<Desired, 'signals' | 'heardUntil'> &
  Readonly<{
    format: 2;
    uid: string;
    knownSince: number;
    restarts: number;
    /** The ledger, if it may hold a decision that the object lacks, with the revision that the object then had. */
    unstored?: Readonly<{ ledger: StoredLedger; revision: number; events: Decided['events'] }>;
    /** The spec in force, while the object holds an edit that was refused. */
    spec?: Spec;
    refused?: Pick<Desired, 'generation' | 'refusedEdit' | 'judgedWith'>;
    /** Only across a continue-as-new. Were they counted anew by each build, no refusal would ever be a lasting one. */
    refusals?: State['retries'];
    /** Once it has ended, without the attempts. A TTL may delete the object before the run has closed. */
    report?: JobSetReport;
  }>;

/** The fields that have changed, with null for one that is gone. Of attempts and logs, only the entries that have. */
export type CheckpointChange = { [Key in keyof Checkpoint]?: Checkpoint[Key] | null };

/** `status` is the one that is being recorded. */
export function checkpointOf(state: State, status: JobSetStatus, now: number): Checkpoint {
  const { ref, observed, recorded } = state;
  const { culprit, inquiry, ledger, unstored, events } = state.decided;
  const { spec, options, generation, refusedEdit, judgedWith, signals, heardUntil } = state.desired;
  const isAhead = unstored === 'decision' || recorded.unrecorded;
  return {
    ...{ format: 2, uid: ref.uid, knownSince: observed.knownSince, restarts: ledger.restarts },
    ...recordsOf(state.decided),
    ...{ culprit, inquiry, heardUntil },
    signals: without(signals, ['cancelSpent']),
    ...(isAhead && { unstored: { ledger: storeLedger(ledger), revision: recorded.revision, events } }),
    ...(refusedEdit.length > 0 && { spec, refused: { generation, refusedEdit, judgedWith } }),
    ...(status.terminalState && { report: reportFromLedger({ ref, spec, options, ledger, status }, now) }),
  };
}

/** Undefined if nothing is worth saving. A decision that has been stored since is not: its revision shows that. */
export function changeFrom(saved: Checkpoint | undefined, next: Checkpoint): CheckpointChange | undefined {
  if (!saved) return next;
  const keys = (Object.keys({ ...saved, ...next }) as (keyof Checkpoint)[]).filter(
    (key) => !same(saved[key], next[key]),
  );
  if (keys.every((key) => key === 'unstored' && !next.unstored)) return undefined;
  const added = <T>(was: readonly T[] = [], is: readonly T[] = []): T[] =>
    is.filter((a) => !was.some((b) => same(a, b)));
  const lists = { attempts: added(saved.attempts, next.attempts), logs: added(saved.logs, next.logs) };
  return Object.fromEntries(keys.map((key) => [key, { ...next, ...lists }[key] ?? null]));
}

export function applyChange(saved: Checkpoint | undefined, change: CheckpointChange): Checkpoint {
  // Only the first of a run has the format, and that one is whole.
  const before = change.format ? undefined : saved;
  const attempts = (change.attempts ?? []).reduce(withEntry, before?.attempts ?? []);
  const logs = (change.logs ?? []).reduce(withLogs, before?.logs ?? []);
  return filterFields({ ...before, ...change, attempts, logs }, (value) => value !== null) as Checkpoint;
}

/** Undefined if the JobSet has not ended. */
export function finalReportOf({ report, attempts, time, series }: Checkpoint): JobSetReport | undefined {
  return report && withSteps({ ...report, attempts: [...attempts], time }, series);
}
