/** The ledger as it is stored: in the state annotation, and in what passes to and from activities. */
import * as v from 'valibot';
import { STATE_ANNOTATION } from '../api/names.js';
import { OPTION_VALUES } from '../api/options.js';
import type { JobSet, Spec } from '../api/types.js';
import { same } from '../digest.js';
import { parseJson, without } from '../json.js';
import { AMOUNT, type Cause, TEXT } from '../schemas.js';
import { hasBarrier, type InPlaceLedger, type Ledger } from './ledger.js';
import { type End, hasStarted, type Hold, isRecovery, type Stage } from './stage.js';

/** The stage as releases up to e918cad read it. Their workers may run beside ours, so these are written too. */
type Flags = Readonly<{
  teardown?: 'blocking' | 'rolling';
  restarting?: Cause;
  started?: true;
  held?: Hold;
  hookAsked?: number;
  end?: End;
  inPlace?: InPlaceLedger & { restart?: { since: number; forFailure: boolean; counted: boolean } };
}>;

export type StoredLedger = Omit<Ledger, 'stage' | 'inPlace'> & Flags & Readonly<{ stage?: Stage }>;

/** `revision` rises with each write, and `uid` shows up a copy from another JobSet. */
type Annotation = StoredLedger & Readonly<{ format: 1; uid: string; revision: number }>;

const WHOLE = v.object({
  ...v.entriesFromList(['revision', 'restarts', 'restartsCountTowardsMax', 'round', 'ranMs'], AMOUNT),
  uid: TEXT,
  roles: v.array(v.object({ name: v.pipe(TEXT, v.nonEmpty()) })),
  options: v.optional(OPTION_VALUES),
  badNodes: v.optional(v.array(v.object({ node: TEXT }))),
});

export function storeLedger(ledger: Ledger): StoredLedger {
  const { stage, inPlace, restarts } = ledger;
  const { restarting, hold: held, end } = stage;
  const tearsDown = isRecovery(stage) && stage.name !== 'backoff';
  const restart =
    stage.name === 'inPlace' ? { since: stage.since, forFailure: stage.forFailure, counted: stage.counted } : undefined;
  return {
    ...ledger,
    ...{ restarting, held, end, started: hasStarted(stage) || undefined, inPlace: inPlace && { ...inPlace, restart } },
    ...(tearsDown && {
      teardown: stage.blocking ? 'blocking' : 'rolling',
      hookAsked: stage.asksHook ? undefined : restarts,
    }),
  };
}

/** Such a worker changes the flags and leaves `stage` as it was, so that counts only while the two agree. */
export function openLedger(stored: StoredLedger): Ledger {
  const { teardown, restarting, started, held, hookAsked, end, inPlace, stage, ...rest } = stored;
  const ledger = { ...rest, inPlace: inPlace && without(inPlace, ['restart']) };
  return { ...ledger, stage: stage && same(storeLedger({ ...ledger, stage }), stored) ? stage : stageOfFlags(stored) };
}

function stageOfFlags(stored: StoredLedger): Stage {
  const { teardown, restarting, started, held: hold, hookAsked, end, inPlace, restarts, backoff } = stored;
  if (end) return { name: 'ended', end, started };
  if (teardown) {
    const asksHook = (hookAsked !== restarts && restarting?.reason.includes('FailurePolicy')) || undefined;
    return { name: 'stopping', blocking: teardown === 'blocking', restarting, hold, asksHook };
  }
  if (hold) return { name: 'held', hold };
  if (inPlace?.restart) return { name: 'inPlace', ...inPlace.restart, restarting };
  if (restarting && backoff && !backoff.endedAt) return { name: 'backoff', blocking: false, restarting };
  return started ? { name: 'running' } : { name: 'starting', restarting };
}

export function encodeLedger(ledger: StoredLedger, uid: string, revision: number): string {
  return JSON.stringify({ format: 1, uid, revision, ...ledger } satisfies Annotation);
}

/**
 * The annotation, if it is there, whole, and this JobSet's own. A later format only adds to this one, so after a
 * rollback it is read as far as it is understood, which beats running finished Jobs again.
 */
export function storedLedger({ metadata }: JobSet): Annotation | undefined {
  const stored = parseJson(metadata.annotations?.[STATE_ANNOTATION]);
  return v.is(WHOLE, stored) && stored.uid === metadata.uid ? (stored as unknown as Annotation) : undefined;
}

/** The ledger as the object tells it. Where another controller has run the JobSet since, its status counts. */
export function ledgerOf(jobSet: JobSet, spec: Spec): StoredLedger {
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
    ...(restarts > 0 && { teardown: hasBarrier(spec) ? 'blocking' : 'rolling' }),
    ranMs: 0,
    runningSince: hasRun ? Date.parse(resumedAt ?? jobSet.metadata.creationTimestamp ?? '') : undefined,
    ...(current !== undefined && { inPlace: { current, previous, restarts: 0, counted: 0 } }),
    ...(attempt !== undefined && { execution: { attempt, restarts, startedAt } }),
    ...end,
  };
}
