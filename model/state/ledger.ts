/**
 * What has been counted and decided for a JobSet. A copy is kept on the object, in the state annotation, so that a
 * new workflow can take the JobSet up from the cluster alone. Times are in milliseconds since the epoch.
 */
import { STATE_ANNOTATION } from '../api/names.js';
import type { FailureCause } from '../api/report.js';
import type { JobSet, Role, Spec } from '../api/types.js';
import type { Immutable } from '../json.js';
import { fromRanges, toRanges } from '../ranges.js';
import type { Position } from './job-view.js';

export type RoleLedger = Immutable<{
  name: string;
  /** The indexes that ended so in this attempt, as ranges. */
  succeeded?: string;
  failed?: string;
  jobRestarts?: number[];
  jobRestartsCountTowardsMax?: number[];
}>;

export type Cause = Immutable<{
  reason: string;
  message: string;
}>;

export type InPlaceLedger = Immutable<{
  /** As in the status. */
  current?: number;
  previous?: number;
  /** How many restarts in place there have been, and how many of them count towards `maxRestarts`. */
  restarts: number;
  counted: number;
  /** The roles whose pods were let through to run `current`. A new attempt from any other is no failure. */
  running?: string[];
  /** Nor is one from a Job that was restarted alone. */
  jobRestarted?: true;
  /** These pods have been restarted for a hang before. */
  hung?: true;
  /** The restart that is under way. */
  restart?: { since: number; forFailure: boolean; counted: boolean };
}>;

/** An execution lasts from a start, a restart of the whole or a resume until the next. */
export type Execution = Immutable<{
  /** As `status.executionAttempts`. */
  attempt: number;
  /** The ledger's, as far as they are counted in `attempt`. */
  restarts: number;
  startedAt?: number;
}>;

export type Ledger = Immutable<{
  restarts: number;
  restartsCountTowardsMax: number;
  /** How often the Jobs were discarded for a suspension, which leaves `restarts` as it is. */
  round: number;
  roles: RoleLedger[];
  /** The Jobs of the last attempt are yet to be deleted or, if blocking, to be gone. */
  teardown?: 'blocking' | 'rolling';
  /** Why the JobSet restarted, until it is ready again. */
  restarting?: Cause;
  /** All Jobs have been ready since the last restart or resume. */
  started?: true;
  /** No pod is known to run, although Jobs may be active. */
  pending?: true;
  /** The time spent unsuspended, up to `runningSince`. */
  ranMs: number;
  runningSince?: number;
  /** `endedAt` is set once the Jobs were made again, so that a longer backoff set later does not hold them up. */
  backoff?: { failedAt: number; streak: number; endedAt?: number };
  lastFailure?: Omit<FailureCause, 'lastLines' | 'error' | 'terminationMessage' | 'at'>;
  /** The `fixedDigest` of the spec that was accepted, which shows a later workflow an edit that must not run. */
  accepted?: string;
  /** The value of the `restarted-at` annotation that has been acted on. */
  restartedAt?: string;
  /** The end that is put off. A hook's hold needs no `hold-on-failure`. */
  held?: Cause & { since: number; byHook?: true };
  /** For `restart-window`, oldest first: by `at`, so many restarts had been counted in all. */
  counted?: { at: number; restarts: number }[];
  /** The nodes that were the culprit's or that a hook named, the latest last. */
  badNodes?: { node: string; failures: number; at: number; byHook?: true }[];
  /** Some Job of this attempt keeps off a node. */
  avoiding?: true;
  /** The attempt before which the recovery hook was last asked. */
  hookAsked?: number;
  reusedClaims?: string[];
  inPlace?: InPlaceLedger;
  execution?: Execution;
  end?: Cause & { state: 'Completed' | 'Failed' };
}>;

/** The annotation's content. `revision` rises with each write, and `uid` shows up a copy from another JobSet. */
export interface StoredLedger extends Ledger {
  format: 1;
  uid: string;
  revision: number;
}

export function encodeLedger(ledger: Ledger, uid: string, revision: number): string {
  return JSON.stringify({ format: 1, uid, revision, ...ledger } satisfies StoredLedger);
}

/**
 * The annotation, if it is there, whole, and this JobSet's own. A later format only adds to this one, so after a
 * rollback it is read as far as it is understood, which beats running finished Jobs again.
 */
export function storedLedger({ metadata }: JobSet): StoredLedger | undefined {
  try {
    const stored = JSON.parse(metadata.annotations?.[STATE_ANNOTATION] ?? '') as StoredLedger;
    const { revision, restarts, restartsCountTowardsMax, round, ranMs, roles } = stored;
    const whole = [revision, restarts, restartsCountTowardsMax, round, ranMs].every(Number.isFinite);
    return stored.uid === metadata.uid && whole && roles.every(({ name }) => name) ? stored : undefined;
  } catch {
    return undefined;
  }
}

/** The ledger as the object tells it. Where another controller has run the JobSet since, its status counts. */
export function ledgerOf(jobSet: JobSet, spec: Spec): Ledger {
  const { status = {} } = jobSet;
  const stored = storedLedger(jobSet);
  const { terminalState: state } = status;
  const { reason = '', message = '' } = status.conditions?.find(({ type }) => type === state) ?? {};
  const end = state ? { end: { state, reason, message } } : {};
  if (stored && stored.restarts >= (status.restarts ?? 0)) {
    const { format, uid, revision, ...ledger } = stored;
    return { ...ledger, ...end };
  }
  const { restarts = 0, restartsCountTowardsMax = 0, replicatedJobsStatus = [], conditions = [] } = status;
  const { currentInPlaceRestartAttempt: current, previousInPlaceRestartAttempt: previous } = status;
  const { executionAttempts: attempt, startTime } = status;
  const startedAt = startTime ? Date.parse(startTime) : undefined;
  const resumedAt = conditions.find(({ type }) => type === 'Suspended')?.lastTransitionTime;
  const hasRun = replicatedJobsStatus.length > 0 && !spec.suspend;
  return {
    restarts,
    restartsCountTowardsMax,
    round: 0,
    roles: replicatedJobsStatus.map(({ name, jobRestarts, jobRestartsCountTowardsMax }) => ({
      name,
      jobRestarts,
      jobRestartsCountTowardsMax,
    })),
    teardown: restarts > 0 ? teardownFor(hasBarrier(spec)) : undefined,
    ranMs: 0,
    runningSince: hasRun ? Date.parse(resumedAt ?? jobSet.metadata.creationTimestamp ?? '') : undefined,
    ...(current !== undefined && { inPlace: { current, previous, restarts: 0, counted: 0 } }),
    ...(attempt !== undefined && { execution: { attempt, restarts, startedAt } }),
    ...end,
  };
}

export function roleLedger(ledger: Ledger, name: string): RoleLedger {
  return ledger.roles.find((role) => role.name === name) ?? { name };
}

function withRole(ledger: Ledger, changed: RoleLedger): Ledger {
  return { ...ledger, roles: [...ledger.roles.filter(({ name }) => name !== changed.name), changed] };
}

export function withOutcomes(
  ledger: Ledger,
  role: Role,
  outcome: 'succeeded' | 'failed',
  indexes: readonly number[],
): Ledger {
  if (indexes.length === 0) return ledger;
  const before = roleLedger(ledger, role.name);
  return withRole(ledger, {
    ...before,
    [outcome]: toRanges([...fromRanges(before[outcome], role.replicas), ...indexes]),
  });
}

/** All that have ever counted towards `maxRestarts`. */
export function restartsCounted(ledger: Ledger): number {
  const perJob = ledger.roles.flatMap((role) => role.jobRestartsCountTowardsMax ?? []);
  return perJob.reduce(
    (sum, restarts) => sum + restarts,
    ledger.restartsCountTowardsMax + (ledger.inPlace?.counted ?? 0),
  );
}

/** No new pod starts before the old ones are gone. */
export function hasBarrier({ failurePolicy }: Spec): boolean {
  return failurePolicy?.restartStrategy !== 'Recreate';
}

function teardownFor(blocking: boolean): Ledger['teardown'] {
  return blocking ? 'blocking' : 'rolling';
}

/** For when all pods are to be new. */
export function withNewPods({ current, previous, restarts, counted }: InPlaceLedger): InPlaceLedger {
  return { current, previous, restarts, counted };
}

function afresh(ledger: Ledger): Ledger {
  const roles = ledger.roles.map(({ succeeded, failed, ...kept }) => kept);
  return {
    ...ledger,
    started: undefined,
    avoiding: undefined,
    roles,
    inPlace: ledger.inPlace && withNewPods(ledger.inPlace),
  };
}

export function afterRestart(ledger: Ledger, blocking: boolean, counted: boolean, restarting: Cause): Ledger {
  return {
    ...afresh(ledger),
    restarts: ledger.restarts + 1,
    restartsCountTowardsMax: ledger.restartsCountTowardsMax + Number(counted),
    teardown: teardownFor(blocking),
    restarting,
    held: undefined,
  };
}

export function afterJobRestart(ledger: Ledger, spec: Spec, { role, index }: Position, counted: boolean): Ledger {
  const before = roleLedger(ledger, role);
  const length = spec.replicatedJobs.find(({ name }) => name === role)?.replicas ?? 0;
  const raised = (counts: readonly number[] | undefined): number[] =>
    Array.from({ length }, (_, i) => (counts?.[i] ?? 0) + Number(i === index));
  const { jobRestarts, jobRestartsCountTowardsMax: towardsMax } = before;
  const inPlace = ledger.inPlace && ({ ...ledger.inPlace, jobRestarted: true } as const);
  return withRole(
    { ...ledger, inPlace },
    {
      ...before,
      jobRestarts: raised(jobRestarts),
      jobRestartsCountTowardsMax: counted ? raised(towardsMax) : towardsMax,
    },
  );
}

/** For a hold, and `suspend-strategy: Recreate`: every Job is to go, and no outcome stands. */
export function afterDiscard(ledger: Ledger): Ledger {
  return { ...afresh(ledger), round: ledger.round + 1, teardown: 'blocking' };
}
