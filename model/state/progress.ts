/** Puts together the report of a JobSet. */
import { withDefaults } from '../api/defaults.js';
import { AWAITING_KUEUE, isUnderKueue } from '../api/kueue.js';
import { jobName } from '../api/names.js';
import type { Options } from '../api/options.js';
import type { JobSetReport, JobSetState, JobState, RoleReport, Wait } from '../api/report.js';
import type { JobSet, JobSetRef, JobSetStatus, RoleStatus, Spec } from '../api/types.js';
import { avoidedNodes } from '../policy/bad-nodes.js';
import { holdEndsAt } from '../policy/hold.js';
import { gatheringOf } from '../policy/in-place.js';
import { undecidedInquiry } from '../policy/inquiry.js';
import { dueHook } from '../policy/recovery-hook.js';
import { restartsUsed } from '../policy/restart-window.js';
import { unmetDependencies } from '../policy/startup-order.js';
import { backoffEndsAt } from '../policy/timeouts.js';
import { toRanges } from '../ranges.js';
import { count, listSome } from '../text.js';
import type { Witness } from '../verdict/witness.js';
import { ledgerOf, openLedger } from './annotation.js';
import { withDeletion } from './attempts.js';
import { childJobsOf, hasBegun, podsNewsOf, type RoleJobs, type Slot } from './child-jobs.js';
import { type Ledger, roleLedger } from './ledger.js';
import { statusOf } from './recorded.js';
import { isRecovery } from './stage.js';
import { isDeleted, type Result, type State } from './state.js';
import { holds, NO_STATUS } from './status.js';
import { spentUntil, withPeriod } from './time-spent.js';
import { maxRestartsOf } from '../api/unattended.js';
import { withSteps } from '../training/goodput.js';
import { seriesOn } from '../training/series.js';

/** What both the workflow and the object alone can tell. */
interface Facts {
  ref: JobSetRef;
  spec: Spec;
  options: Options;
  ledger: Ledger;
  status: JobSetStatus;
  deleted?: boolean;
  underKueue?: boolean;
}

export function reportOf(state: State, now: number): JobSetReport {
  const { ref, desired, decided, observed, recorded } = state;
  const { spec, options } = desired;
  const status = statusOf(state);
  const deleted = isDeleted(state) && !status.terminalState;
  const { underKueue } = observed.view;
  const isOver = status.terminalState !== undefined || deleted;
  const { waits = [] } = (!isOver && podsNewsOf(state)) || {};
  const report = {
    ...reportFacts({ ref, spec, options, ledger: decided.ledger, status, deleted, underKueue }, now),
    waitingFor: isOver ? undefined : awaited(state, now),
    notReady: waits.length > 0 ? waits.map((wait) => withError(wait, observed.departures)) : undefined,
    refusedSignal: decided.refusedSignal,
    time: deleted ? withPeriod(decided.time, undefined, now) : decided.time,
    roles: childJobsOf(state).roles.map((role) => reportRole(role, decided.results ?? [])),
    attempts: [...(deleted ? withDeletion(decided.attempts, now) : decided.attempts)],
    ...(recorded.unrecorded && !deleted && { unrecorded: recorded.unrecorded.why }),
  };
  const time = decided.series && report.time ? spentUntil(report.time, now) : report.time;
  return withSteps({ ...report, time }, decided.series);
}

function withError(wait: Wait, departures: readonly Witness[] = []): Wait {
  const { error } = departures.find(({ pod }) => pod === wait.example) ?? {};
  return error ? { ...wait, error } : wait;
}

/** What can be told without the workflow. */
export function reportFromObject(jobSet: JobSet, options: Options, now: number): JobSetReport {
  const { namespace, name, uid } = jobSet.metadata;
  const spec = withDefaults(jobSet.spec, name);
  const ledger = openLedger(ledgerOf(jobSet, spec));
  const status = { ...NO_STATUS, ...jobSet.status };
  const underKueue = isUnderKueue(jobSet.metadata, spec);
  const report = reportFromLedger({ ref: { namespace, name, uid }, spec, options, ledger, status, underKueue }, now);
  return withSteps(report, seriesOn(jobSet));
}

export function reportFromLedger(facts: Facts, now: number): JobSetReport {
  const { spec, ledger, status, underKueue } = facts;
  const roles = spec.replicatedJobs.map(({ name, replicas }) => {
    const { succeeded, failed } = roleLedger(ledger, name);
    return { name, replicas, jobs: { succeeded, failed } };
  });
  const isQueued = underKueue && spec.suspend && !ledger.stage.hold && !status.terminalState;
  const waitingFor = holds(status, 'Blocked')?.message ?? (isQueued ? AWAITING_KUEUE : undefined);
  return { ...reportFacts(facts, now), roles, attempts: [], waitingFor };
}

function reportFacts(facts: Facts, now: number): Omit<JobSetReport, 'roles' | 'attempts'> {
  const { ref, spec, options, ledger, status, deleted } = facts;
  const { inPlace, lastFailure, reusedClaims } = ledger;
  const avoided =
    (status.terminalState ?? deleted)
      ? []
      : [...new Set([...avoidedNodes(ledger, options, now), ...(ledger.sharedNodes ?? [])])];
  const maxRestarts = maxRestartsOf({ spec, options });
  const claims = reusedClaims && { reusedClaims: [...reusedClaims] };
  return {
    ...ref,
    state: stateOf(facts),
    ...status,
    maxRestarts,
    restartsUsed: restartsUsed(ledger, options, now),
    avoidedNodes: avoided.length > 0 ? avoided : undefined,
    inPlaceRestarts: inPlace?.restarts,
    lastFailure,
    ...claims,
  };
}

/** Goes by the status that is stored, so that the report never runs ahead of the object. */
function stateOf({ status, ledger, deleted, underKueue }: Facts): JobSetState {
  if (deleted) return 'Deleted';
  if (status.terminalState) return status.terminalState;
  if (holds(status, 'Held')) return 'Held';
  if (holds(status, 'Suspended')) return 'Suspended';
  if (holds(status, 'RestartingJobSet')) return 'Restarting';
  // Under Kueue a Job that succeeded counts as ready.
  const begun = (role: RoleStatus): boolean => role.active + role.succeeded + (underKueue ? role.ready : 0) > 0;
  const runs = (role: RoleStatus): boolean => begun(role) && (role.ready > 0 || !ledger.pending);
  return status.replicatedJobsStatus.some(runs) ? 'Running' : 'Pending';
}

function reportRole({ role, slots }: RoleJobs, results: readonly Result[]): RoleReport {
  const indexes = new Map<JobState, number[]>();
  for (const slot of slots) {
    const state = jobState(slot);
    if (!indexes.get(state)?.push(slot.index)) indexes.set(state, [slot.index]);
  }
  const jobs = Object.fromEntries([...indexes].map(([state, list]) => [state, toRanges(list)]));
  const messages = results.flatMap(({ role: name, ...message }) => (name === role.name ? message : []));
  return {
    name: role.name,
    replicas: role.replicas,
    jobs,
    ...(messages.length > 0 && { terminationMessages: messages }),
  };
}

function jobState({ outcome, live, occupied }: Slot): JobState {
  if (outcome) return outcome;
  if (!live) return occupied ? 'deleting' : 'waiting';
  return live.suspended ? 'suspended' : live.ready ? 'ready' : 'starting';
}

function awaited(state: State, now: number): string {
  const { spec, options } = state.desired;
  const { ledger } = state.decided;
  const childJobs = childJobsOf(state);
  // The status may not show a request that fails yet.
  const blocked = holds(statusOf(state), 'Blocked') ?? state.retries.find((retry) => retry.failure)?.cause;
  if (blocked) return blocked.reason === 'WaitingForPods' ? blocked.message : `a retry: ${blocked.message}`;
  const { job } = undecidedInquiry(state) ?? {};
  if (job) return `the cause of the failure of ${jobName(state.ref.name, job.role, job.index)}, which decides the rule`;
  if (childJobs.leftovers.length > 0) return `${count(childJobs.leftovers.length, 'old Job')} to be deleted`;
  if (ledger.stage.hold)
    return `someone to mend and restart it, until ${new Date(holdEndsAt(ledger, options)).toISOString()}`;
  const hook = dueHook(state, now);
  if (hook) return `the recovery hook ${hook.name} to answer`;
  if (spec.suspend) return state.observed.view.underKueue ? AWAITING_KUEUE : 'a resume';
  const backoffUntil = backoffEndsAt(ledger, options);
  if (backoffUntil > now) return `the restart backoff to end at ${new Date(backoffUntil).toISOString()}`;
  if (isRecovery(ledger.stage)) return 'the old pods to be gone';
  if (ledger.stage.name === 'inPlace') return 'all pods to restart in place';
  if (gatheringOf(state)) return 'the agents of all pods to be ready to start';

  const statuses = childJobs.roles.map((role) => role.status);
  const unmet = unmetDependencies(spec, statuses);
  const open = childJobs.roles.flatMap(({ slots }, i) => (unmet[i] ? [] : slots.filter((slot) => !slot.outcome)));
  const unready = open.filter((slot) => !slot.live?.ready);
  const describe = (slots: Slot[]): string =>
    `${count(slots.length, 'Job')} of ${listSome([...new Set(slots.map((slot) => slot.role))], 3)}`;
  if (unready.length > 0) return `${describe(unready)} to be ${hasBegun(childJobs) ? 'ready' : 'created'}`;

  const position = unmet.findIndex(Boolean);
  const dependency = unmet[position];
  if (!dependency) return open.length > 0 ? `${describe(open)} to finish` : 'the end to be recorded';
  return `${dependency.name} to be ${dependency.status.toLowerCase()}, so that ${statuses[position]?.name} can start`;
}
