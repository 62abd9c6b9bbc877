/**
 * What has been counted and decided for a JobSet. A copy is kept on the object, in the state annotation, so that a
 * new workflow can take the JobSet up from the cluster alone. Times are in milliseconds since the epoch.
 */
import type { Options } from '../api/options.js';
import type { FailureCause } from '../api/report.js';
import type { Role, Spec } from '../api/types.js';
import type { Immutable } from '../json.js';
import { fromRanges, toRanges } from '../ranges.js';
import type { Cause } from '../schemas.js';
import type { JobView, Position } from './job-view.js';
import type { Hold, Recovery, Stage } from './stage.js';

/** Which count a restart went to, or would have if its rule had said so. */
export type Budget = 'jobSet' | 'job' | 'inPlace';

export type RoleLedger = Immutable<{
  name: string;
  /** The indexes that ended so in this attempt, as ranges. */
  succeeded?: string;
  failed?: string;
  /** Those that have been ready since they were last started, if a timeout needs to know. */
  ready?: string;
  jobRestarts?: number[];
  jobRestartsCountTowardsMax?: number[];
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
}>;

/** An execution lasts from a start, a restart of the whole or a resume until the next. */
export type Execution = Immutable<{
  /** As `status.executionAttempts`. */
  attempt: number;
  /** The ledger's, as far as they are counted in `attempt`. */
  restarts: number;
  startedAt?: number;
}>;

/** The latest failures in a row all began on this node, the last with this `rank`. `chance` is that of a coincidence. */
export type Streak = Immutable<{ node: string; rank: string; otherRank?: true; chance: number }>;

export type Ledger = Immutable<{
  stage: Stage;
  restarts: number;
  restartsCountTowardsMax: number;
  /** How often the Jobs were discarded for a suspension, which leaves `restarts` as it is. */
  round: number;
  roles: RoleLedger[];
  /** No pod is known to run, although Jobs may be active. */
  pending?: true;
  /** The time spent unsuspended, up to `runningSince`. */
  ranMs: number;
  runningSince?: number;
  /** `endedAt` is set once the Jobs were made again, so that a longer backoff set later does not hold them up. */
  backoff?: { failedAt: number; streak: number; endedAt?: number };
  /** Without what a container wrote. */
  lastFailure?: Omit<
    FailureCause,
    'lastLines' | 'error' | 'terminationMessage' | 'line' | 'stacks' | 'evidence' | 'at'
  >;
  /** The `fixedDigest` of the spec that was accepted, which shows a later workflow an edit that must not run. */
  accepted?: string;
  /** The digest of the `restarted-at` annotation that has been acted on. */
  restartedAt?: string;
  /** For `restart-window`, oldest first: by `at`, so many restarts had been counted in all. */
  counted?: { at: number; restarts: number }[];
  /** The nodes that were at fault, the latest last. `byHook`: a hook named it or it warned, so it is avoided at once. */
  badNodes?: { node: string; failures: number; at: number; byHook?: true; why?: string }[];
  /** The nodes that were left for a warning. */
  warned?: { node: string; at: number }[];
  streak?: Streak;
  /** When it last gave up on avoiding nodes, for lack of room. */
  gaveWayAt?: number;
  /** The nodes that this attempt keeps off for what other runs met there. */
  sharedNodes?: string[];
  /** For each kind of message: when the last one was sent. */
  told?: Partial<Record<string, number>>;
  /** Some Job of this attempt keeps off a node. */
  avoiding?: true;
  /** Some attempt has shown progress, by the `progress-pattern` and `progress-role` that have this digest. */
  progressed?: string;
  reusedClaims?: string[];
  inPlace?: InPlaceLedger;
  execution?: Execution;
  /** The last that were all valid. They stay in force while an annotation is not. */
  options?: Options;
}>;

export function roleLedger(ledger: Pick<Ledger, 'roles'>, name: string): RoleLedger {
  return ledger.roles.find((role) => role.name === name) ?? { name };
}

export function withRole(ledger: Ledger, changed: RoleLedger): Ledger {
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

/** Whether the Job is of the attempt that the ledger is at. */
export function isCurrent(ledger: Pick<Ledger, 'restarts' | 'round' | 'roles'>, job: JobView): boolean {
  const jobAttempt = roleLedger(ledger, job.role).jobRestarts?.[job.index] ?? 0;
  return job.attempt === ledger.restarts && job.jobAttempt === jobAttempt && (job.round ?? 0) === ledger.round;
}

/** For when all pods are to be new. */
export function withNewPods({ current, previous, restarts, counted }: InPlaceLedger): InPlaceLedger {
  return { current, previous, restarts, counted };
}

function afresh(ledger: Ledger, stage: Stage): Ledger {
  const roles = ledger.roles.map(({ succeeded, failed, ready, ...kept }) => kept);
  return {
    ...ledger,
    stage,
    avoiding: undefined,
    sharedNodes: undefined,
    roles,
    inPlace: ledger.inPlace && withNewPods(ledger.inPlace),
  };
}

export function afterRestart(
  ledger: Ledger,
  how: Omit<Recovery, 'name'> & { restarting: Cause },
  counted = false,
): Ledger {
  return {
    ...afresh(ledger, { name: 'stopping', ...how }),
    restarts: ledger.restarts + 1,
    restartsCountTowardsMax: ledger.restartsCountTowardsMax + Number(counted),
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

/** For a restart that turns out to count towards `maxRestarts` after all (1), or not to (-1). */
export function recounted(ledger: Ledger, budget: Budget, { role, index }: Position, change: number): Ledger {
  if (change === 0) return ledger;
  const { inPlace, restartsCountTowardsMax: total } = ledger;
  const { jobRestarts = [], jobRestartsCountTowardsMax: towardsMax, ...rest } = roleLedger(ledger, role);
  const perJob = jobRestarts.map((_, i) => (towardsMax?.[i] ?? 0) + (i === index ? change : 0));
  const next = {
    jobSet: { ...ledger, restartsCountTowardsMax: total + change },
    job: withRole(ledger, { ...rest, jobRestarts, jobRestartsCountTowardsMax: perJob }),
    inPlace: { ...ledger, inPlace: inPlace && { ...inPlace, counted: inPlace.counted + change } },
  }[budget];
  const counted = next.counted?.map(({ at, restarts }) => ({
    at,
    restarts: Math.min(restarts, restartsCounted(next)),
  }));
  return { ...next, counted };
}

/** For a hold, and `suspend-strategy: Recreate`: every Job is to go, and no outcome stands. */
export function afterDiscard(ledger: Ledger, hold?: Hold): Ledger {
  return { ...afresh(ledger, { name: 'stopping', blocking: true, hold }), round: ledger.round + 1 };
}
