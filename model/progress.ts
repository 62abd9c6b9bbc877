/** Puts together the report of a JobSet. */
import { withDefaults } from './defaults.js';
import { isQueued } from './kueue.js';
import { type Cause, type Ledger, ledgerOf, roleLedger } from './ledger.js';
import { toRanges } from './ranges.js';
import type { Attempt, JobSetReport, JobSetState, JobState, RoleReport } from './report.js';
import { unmetDependencies } from './startup-order.js';
import { holds, NO_STATUS } from './status.js';
import { hasBegun, type RoleSurvey, type Slot, type Survey } from './survey.js';
import { count, listSome } from './text.js';
import type { JobSet, JobSetRef, JobSetStatus, RoleStatus, Spec } from './types.js';

export interface Progress {
  ref: JobSetRef;
  spec: Spec;
  ledger: Ledger;
  survey: Survey;
  status: JobSetStatus;
  attempts: Attempt[];
  deleted?: boolean;
  queued?: boolean;
  /** When a restart backoff that is still running ends. */
  backoffUntil?: number;
  /** A request that fails, which the status may not show yet. */
  failure?: Cause;
}

export function report(progress: Progress): JobSetReport {
  const { status, deleted, survey, attempts } = progress;
  const waitingFor = status.terminalState || deleted ? undefined : awaited(progress);
  return { ...facts(progress), waitingFor, roles: survey.roles.map(reportRole), attempts };
}

/** What can be told without the workflow. */
export function reportFromObject(jobSet: JobSet): JobSetReport {
  const { namespace, name, uid } = jobSet.metadata;
  const spec = withDefaults(jobSet.spec, name);
  const ledger = ledgerOf(jobSet, spec);
  const status = { ...NO_STATUS, ...jobSet.status };
  const roles = spec.replicatedJobs.map(({ name, replicas }) => {
    const { succeeded, failed } = roleLedger(ledger, name);
    return { name, replicas, jobs: { succeeded, failed } };
  });
  return {
    ...facts({ ref: { namespace, name, uid }, spec, ledger, status, queued: isQueued(jobSet.metadata, spec) }),
    roles,
    attempts: [],
    waitingFor: holds(status, 'Blocked')?.message,
  };
}

function facts(
  known: Pick<Progress, 'ref' | 'spec' | 'ledger' | 'status' | 'deleted' | 'queued'>,
): Omit<JobSetReport, 'roles' | 'attempts'> {
  const { ref, spec, ledger, status } = known;
  return {
    ...ref,
    state: stateOf(known),
    ...status,
    maxRestarts: spec.failurePolicy?.maxRestarts ?? 0,
    lastFailure: ledger.lastFailure,
  };
}

/** Goes by the status that is stored, so that the report never runs ahead of the object. */
export function stateOf({ status, deleted, queued }: Pick<Progress, 'status' | 'deleted' | 'queued'>): JobSetState {
  if (deleted) return 'Deleted';
  if (status.terminalState) return status.terminalState;
  if (holds(status, 'Suspended')) return 'Suspended';
  if (holds(status, 'RestartingJobSet')) return 'Restarting';
  // Under Kueue a Job that succeeded counts as ready.
  const begun = (role: RoleStatus): boolean => role.active + role.succeeded + (queued ? role.ready : 0) > 0;
  return status.replicatedJobsStatus.some(begun) ? 'Running' : 'Pending';
}

function reportRole({ role, slots }: RoleSurvey): RoleReport {
  const indexes = new Map<JobState, number[]>();
  for (const slot of slots) {
    const state = jobState(slot);
    if (!indexes.get(state)?.push(slot.index)) indexes.set(state, [slot.index]);
  }
  const jobs = Object.fromEntries([...indexes].map(([state, list]) => [state, toRanges(list)]));
  return { name: role.name, replicas: role.replicas, jobs };
}

function jobState({ outcome, live, occupied }: Slot): JobState {
  if (outcome) return outcome;
  if (!live) return occupied ? 'deleting' : 'waiting';
  return live.suspended ? 'suspended' : live.ready ? 'ready' : 'starting';
}

function awaited({ spec, ledger, survey, status, backoffUntil, failure }: Progress): string {
  const blocked = holds(status, 'Blocked') ?? failure;
  if (blocked) return blocked.reason === 'WaitingForPods' ? blocked.message : `a retry: ${blocked.message}`;
  if (survey.leftovers.length > 0) return `${count(survey.leftovers.length, 'old Job')} to be deleted`;
  if (spec.suspend) return 'a resume';
  if (backoffUntil) return `the restart backoff to end at ${new Date(backoffUntil).toISOString()}`;
  if (ledger.teardown) return 'the old pods to be gone';

  const statuses = survey.roles.map((role) => role.status);
  const unmet = unmetDependencies(spec, statuses);
  const open = survey.roles.flatMap(({ slots }, i) => (unmet[i] ? [] : slots.filter((slot) => !slot.outcome)));
  const unready = open.filter((slot) => !slot.live?.ready);
  const describe = (slots: Slot[]): string =>
    `${count(slots.length, 'Job')} of ${listSome([...new Set(slots.map((slot) => slot.role))], 3)}`;
  if (unready.length > 0) return `${describe(unready)} to be ${hasBegun(survey) ? 'ready' : 'created'}`;

  const position = unmet.findIndex(Boolean);
  const dependency = unmet[position];
  if (!dependency) return open.length > 0 ? `${describe(open)} to finish` : 'the end to be recorded';
  return `${dependency.name} to be ${dependency.status.toLowerCase()}, so that ${statuses[position]?.name} can start`;
}
