/** The status of the JobSet object, and the Events that its changes call for. */
import type { Wait } from '../api/report.js';
import type { Condition, JobSetStatus, RoleStatus, Spec } from '../api/types.js';
import { ORDINARY_WAITS } from '../pods/pod-view.js';
import { describeWait } from '../pods/waits.js';
import type { Cause } from '../schemas.js';
import type { Ledger } from './ledger.js';
import { hasStarted } from './stage.js';

export interface Notice extends Cause {
  type: 'Normal' | 'Warning';
}

export interface Situation {
  spec: Spec;
  ledger: Ledger;
  roles: RoleStatus[];
  /** Why a step is stuck. */
  blocked?: Cause;
  /** What is wrong with an edit that is not being acted on. */
  refusedEdit?: string;
  /** Why Jobs are not ready. */
  waits?: readonly Wait[];
  /** Why a hang or a lost node would go unnoticed. */
  paused?: Cause;
  slow?: Cause;
  stalled?: Cause;
  /** Kueue reads the status. */
  underKueue?: boolean;
}

type Claim = Cause & { type: string; holds: boolean };

export const NO_STATUS: JobSetStatus = {
  restarts: 0,
  restartsCountTowardsMax: 0,
  conditions: [],
  replicatedJobsStatus: [],
};

export function nextStatus(
  before: JobSetStatus,
  situation: Situation,
  now: number,
): { status: JobSetStatus; notices: Notice[] } {
  const conditions = [...before.conditions];
  const notices: Notice[] = [];
  for (const { type, holds, reason, message } of claims(situation)) {
    const position = conditions.findIndex((condition) => condition.type === type);
    const old = conditions[position];
    // A condition first appears when it turns True, and keeps the reason for which it turned False.
    if (!holds && old?.status !== 'True') continue;
    const status = holds ? 'True' : 'False';
    const lastTransitionTime = old?.status === status ? old.lastTransitionTime : timestamp(now);
    conditions[old ? position : conditions.length] = { type, status, reason, message, lastTransitionTime };
    if (old?.status !== status || old.reason !== reason) {
      notices.push({ type: holds && isTrouble(type, reason) ? 'Warning' : 'Normal', reason, message });
    }
  }
  const { restarts, restartsCountTowardsMax, inPlace, execution } = situation.ledger;
  const { end } = situation.ledger.stage;
  const attempts = inPlace && {
    currentInPlaceRestartAttempt: inPlace.current,
    previousInPlaceRestartAttempt: inPlace.previous,
  };
  const terminal = end && { terminalState: end.state };
  // The last status stays for good, and the Jobs that still run are about to be deleted.
  const roles = situation.roles.map((role, i) => {
    if (end) return { ...role, ready: 0, active: 0, suspended: 0 };
    return situation.underKueue ? forKueue(role, before.replicatedJobsStatus[i]) : role;
  });
  const status = {
    restarts,
    restartsCountTowardsMax,
    ...(execution && { executionAttempts: execution.attempt }),
    ...(execution?.startedAt !== undefined && { startTime: timestamp(execution.startedAt) }),
    ...attempts,
    ...terminal,
    conditions,
    replicatedJobsStatus: roles,
  };
  return { status, notices };
}

/**
 * Kueue gives away the quota of a Job that succeeded, and cannot take that back when a restart runs the Job again.
 * So until the end such a Job counts as ready. What Kueue was told before stands.
 */
function forKueue(role: RoleStatus, told: RoleStatus | undefined): RoleStatus {
  const succeeded = Math.min(role.succeeded, told?.succeeded ?? 0);
  return { ...role, succeeded, ready: role.ready + role.succeeded - succeeded };
}

export function timestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
}

export function holds(status: Partial<JobSetStatus> | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type && condition.status === 'True');
}

function isTrouble(type: string, reason: string): boolean {
  const isPassing = reason === 'WaitingForPods' || ORDINARY_WAITS.includes(reason);
  return (
    ['Failed', 'EditRefused', 'Blocked', 'PodsNotReady', 'Held', 'DetectionPaused', 'Slow', 'Stalled'].includes(type) &&
    !isPassing
  );
}

function claims({ spec, ledger, blocked, refusedEdit, waits = [], paused, slow, stalled }: Situation): Claim[] {
  const { end, hold: held } = ledger.stage;
  const claim = (type: string, cause: Cause | undefined | false, otherwise: Cause): Claim =>
    cause ? { type, holds: true, ...cause } : { type, holds: false, ...otherwise };
  const ended = end && { reason: `JobSet${end.state}`, message: 'the JobSet has ended' };
  const onHold = held && { reason: 'JobSetHeld', message: 'the JobSet is held' };
  const suspended = spec.suspend && { reason: 'JobSetSuspended', message: 'the JobSet is suspended' };

  return [
    claim(
      'Suspended',
      !end && spec.suspend && { reason: 'SuspendedJobs', message: 'the JobSet is suspended' },
      ended ?? { reason: 'ResumeJobs', message: 'the JobSet is resumed' },
    ),
    ...startupClaims(spec, ledger),
    claim(
      'RestartingJobSet',
      !end && ledger.stage.restarting,
      ended ?? (onHold || suspended || { reason: 'JobsReady', message: 'all Jobs are ready' }),
    ),
    claim(
      'Held',
      !end && held && { reason: held.reason, message: held.message },
      ended ?? { reason: 'HoldEnded', message: 'the JobSet goes on' },
    ),
    claim(
      'DetectionPaused',
      !end && paused && { reason: asReason(paused.reason), message: paused.message },
      ended ?? { reason: 'DetectionResumed', message: 'nothing keeps a hang or a lost node from being noticed' },
    ),
    claim('Slow', !end && slow, ended ?? { reason: 'NotSlow', message: 'no steps are known to be slow' }),
    claim('Stalled', !end && stalled, ended ?? { reason: 'NotStalled', message: 'no progress is overdue' }),
    claim('Blocked', !end && blocked, ended ?? { reason: 'Unblocked', message: 'no step is stuck' }),
    claim(
      'PodsNotReady',
      !end && waits[0] && { reason: asReason(waits[0].reason), message: waits.map(describeWait).join('; ') },
      ended ?? { reason: 'NoPodWaits', message: 'no pod is known to be held up' },
    ),
    claim(
      'EditRefused',
      !end && refusedEdit !== undefined && { reason: 'InvalidEdit', message: refusedEdit },
      ended ?? { reason: 'EditAccepted', message: 'the JobSet runs as it is written' },
    ),
    ...(end ? [{ type: end.state, holds: true, reason: end.reason, message: end.message }] : []),
  ];
}

/** The CRD allows few characters in a reason, and this one comes from a container runtime. */
function asReason(text: string): string {
  return /^[A-Za-z]\w{0,100}$/.test(text) ? text : 'NotReady';
}

function startupClaims(spec: Spec, { stage }: Ledger): Claim[] {
  if (spec.startupPolicy.startupPolicyOrder !== 'InOrder' || (spec.suspend && !stage.end)) return [];
  const inProgress = { reason: 'InOrderStartupPolicyInProgress', message: 'the roles are starting in order' };
  const completed = { reason: 'InOrderStartupPolicyCompleted', message: 'all roles have started' };
  return [
    { type: 'StartupPolicyInProgress', holds: !hasStarted(stage) && !stage.end && !stage.hold, ...inProgress },
    { type: 'StartupPolicyCompleted', holds: hasStarted(stage), ...completed },
  ];
}
