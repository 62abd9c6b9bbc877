/** The steps that act on Jobs, as values. Each is one batch, for the activity that it names. */
import { RANKS_WITH_RESULTS } from '../api/limits.js';
import type { JobSetRef } from '../api/types.js';
import { avoidedNodes, heedsOtherRuns } from '../policy/bad-nodes.js';
import { questionOf } from '../policy/inquiry.js';
import { unmetDependencies } from '../policy/startup-order.js';
import { resourcesDigest } from '../render/resources.js';
import { schedulingDigest } from '../render/scheduling.js';
import { childJobsOf, type RoleJobs, roleStatusesOf } from '../state/child-jobs.js';
import { awaitsDeletion, hasEnded, type JobRef, type JobView, type Position, refOf } from '../state/job-view.js';
import { hasBarrier } from '../state/ledger.js';
import { type Preconditions, preconditionsOf } from '../state/replies.js';
import { mustWait } from '../state/retries.js';
import type { State } from '../state/state.js';
import type { Step } from '../state/steps.js';
import { count } from '../text.js';
import type { Question } from '../verdict/inquiry.js';
import { changeFor, type JobChange } from './job-changes.js';
import { isBackingOff, isInterrupted } from './next.js';

const BATCH = 500;
const LOCAL_BATCH = 25;

/** `waiting`: each Job that needs the step has met an obstacle, and its retry is not due. */
export type Skipped = Readonly<{ step: Step; skip: 'interrupted' | 'unneeded' | 'waiting' }>;

export type Batch<Name, Input> =
  Skipped | Readonly<{ step: Step; skip?: undefined; activity: Name; summary: string; input: Input; local: boolean }>;

export interface CreateJobs extends Preconditions {
  attempt: number;
  round: number;
  jobs: (Position & { jobAttempt: number })[];
  /** These Jobs replace others, and no barrier has shown that the pods of those are gone. */
  replacing: boolean;
  /** The Service and the claims may be missing, and come first. */
  prepare: boolean;
  /** The nodes that their pods keep off. */
  avoid?: string[];
  /** They also keep off those that other runs have found bad. */
  avoidShared?: true;
  executionAttempt?: number;
}

export interface UpdateJobs extends Preconditions {
  jobs: (JobRef & { change: JobChange })[];
  executionAttempt?: number;
}

export interface DeleteJobs extends Preconditions {
  jobs: JobRef[];
  /** The failure to explain, before its pods go. */
  question?: Question;
}

export interface ReleaseJobs extends JobSetRef {
  jobs: JobRef[];
  /** The Jobs whose pods' termination messages are wanted. */
  results?: (JobRef & { indexed: boolean })[];
}

/** `regardless`: there is work to do even if no Job is wanted. */
function nextBatch<T extends Position>(
  state: State,
  { step, wanted, regardless }: Readonly<{ step: Step; wanted: readonly T[]; regardless?: boolean }>,
  now: number,
): Skipped | { step: Step; skip?: undefined; jobs: T[]; local: boolean } {
  if (isInterrupted(state)) return { step, skip: 'interrupted' };
  const isWaiting = mustWait(state, step, now);
  const jobs = wanted.filter((job) => !isWaiting(job)).slice(0, BATCH);
  if (jobs.length === 0 && !regardless) return { step, skip: wanted.length === 0 ? 'unneeded' : 'waiting' };
  const troubled = state.retries.some((retry) => retry.step === step && retry.cause);
  return { step, jobs, local: jobs.length <= LOCAL_BATCH && !troubled };
}

function summarise({ decided }: State, verb: string, jobs: readonly unknown[], noun = 'Job'): string {
  return `attempt ${decided.ledger.restarts}: ${verb} ${count(jobs.length, noun)}`;
}

/** Jobs that are made before the JobSet first runs have the number that it will then take. */
function executionOf({ decided: { ledger } }: State): { executionAttempt: number } {
  return { executionAttempt: ledger.execution?.attempt ?? ledger.restarts };
}

function rolesInOrder(state: State): (RoleJobs & { mayStart: boolean })[] {
  const unmet = unmetDependencies(state.desired.spec, roleStatusesOf(state));
  return childJobsOf(state).roles.map((role, i) => ({ ...role, mayStart: !unmet[i] }));
}

function mayCreate(state: State, now: number): boolean {
  const { spec, options } = state.desired;
  // This backoff is that of a Job which restarts alone. That of the whole JobSet is over by the time it starts.
  if (isBackingOff(state, now) || (spec.suspend && options.suspendStrategy === 'Recreate')) return false;
  // A create that landed late can bring back an old Job after the barrier was passed.
  return !(
    hasBarrier(state.desired.spec) &&
    childJobsOf(state).leftovers.some((job) => job.attempt < state.decided.ledger.restarts)
  );
}

export function planCreate(state: State, now: number): Batch<'createJobs', CreateJobs> {
  const wanted = (mayCreate(state, now) ? rolesInOrder(state) : [])
    .flatMap(({ slots, mayStart }) => (mayStart ? slots : []))
    .filter(({ job, outcome, occupied }) => !job && !outcome && !occupied);
  const prepare = !state.observed.prepared;
  const batch = nextBatch(state, { step: 'create', wanted, regardless: prepare }, now);
  if (batch.skip) return batch;
  const { restarts: attempt, round } = state.decided.ledger;
  const jobs = batch.jobs.map(({ role, index, jobAttempt }) => ({ role, index, jobAttempt }));
  const replacing = (attempt > 0 && !hasBarrier(state.desired.spec)) || jobs.some(({ jobAttempt }) => jobAttempt > 0);
  const summary = jobs.length > 0 ? summarise(state, 'create', jobs) : 'create the Service and claims';
  const avoid = avoidedNodes(state.decided.ledger, state.desired.options, now);
  const avoidShared = heedsOtherRuns(state, now) || undefined;
  const input = {
    ...preconditionsOf(state),
    ...executionOf(state),
    attempt,
    round,
    jobs,
    replacing,
    prepare,
    avoid,
    avoidShared,
  };
  return { ...batch, activity: 'createJobs', summary, input };
}

/** Suspends, resumes and resizes, which also undoes what others did to the Jobs. */
export function planUpdate(state: State, now: number, { resumes = true } = {}): Batch<'updateJobs', UpdateJobs> {
  const { suspend: suspended } = state.desired.spec;
  const mayResume = resumes && (state.observed.contested?.until ?? 0) <= now;
  const wanted = rolesInOrder(state).flatMap(({ role, slots, mayStart }) => {
    const target = {
      role,
      template: schedulingDigest(role),
      resources: resourcesDigest(role),
      suspended,
      mayStart: mayStart && mayResume,
    };
    return slots.flatMap(({ live }) => {
      const change = live && changeFor(live, target);
      return change ? { ...refOf(live), change } : [];
    });
  });
  const batch = nextBatch(state, { step: 'update', wanted }, now);
  if (batch.skip) return batch;
  const { jobs } = batch;
  const summary = summarise(state, [...new Set(jobs.map(({ change }) => change))].join(' or '), jobs);
  return {
    ...batch,
    activity: 'updateJobs',
    summary,
    input: { ...preconditionsOf(state), ...executionOf(state), jobs },
  };
}

function planDelete(state: State, doomed: readonly JobView[], now: number): Batch<'deleteJobs', DeleteJobs> {
  const { culprit, ledger } = state.decided;
  const wanted = doomed.filter(awaitsDeletion);
  const batch = nextBatch(state, { step: 'delete', wanted, regardless: culprit !== undefined }, now);
  if (batch.skip) return batch;
  const jobs = batch.jobs.map(refOf);
  const noun = ledger.stage.end ? 'Job' : 'old Job';
  const summary = jobs.length > 0 ? summarise(state, 'delete', jobs, noun) : 'find the cause of the failure';
  // Temporal runs a workflow's last task again if a signal comes meanwhile, and by then the pods may be gone.
  const local = batch.local && !(culprit && ledger.stage.end);
  const input = { ...preconditionsOf(state), jobs, question: questionOf(state, now) };
  return { ...batch, local, activity: 'deleteJobs', summary, input };
}

/** The Jobs of earlier attempts, and strays. */
export function planDeleteOld(state: State, now: number): Batch<'deleteJobs', DeleteJobs> {
  return planDelete(state, childJobsOf(state).leftovers, now);
}

/** For a JobSet that has ended. */
export function planDeleteUnfinished(state: State, now: number): Batch<'deleteJobs', DeleteJobs> {
  const { leftovers, slots } = childJobsOf(state);
  return planDelete(state, [...leftovers, ...slots.flatMap(({ job }) => (job && !hasEnded(job) ? job : []))], now);
}

/** Only for when the status is stored: until then a Job is the only proof of its outcome. */
export function planRelease(state: State, now: number): Batch<'releaseJobs', ReleaseJobs> {
  const wanted = childJobsOf(state).slots.flatMap(({ job, outcome }) => {
    const abandoned = job?.deleting && !job.succeeded && !job.failure;
    return job?.tracked && !job.gone && (outcome ?? abandoned) ? refOf(job) : [];
  });
  const batch = nextBatch(state, { step: 'release', wanted }, now);
  if (batch.skip) return batch;
  const { jobs } = batch;
  // A termination message can be the tail of the log.
  const roles = state.desired.options.keepLogs === 'off' ? [] : childJobsOf(state).roles;
  const results = roles.flatMap(({ role, slots }) => {
    const { completions = 1, completionMode } = role.template.spec;
    const lowest = slots.slice(0, Math.ceil(RANKS_WITH_RESULTS / Math.max(1, completions)));
    const released = jobs.filter(({ uid }) => lowest.some(({ job }) => job?.uid === uid && job.succeeded));
    return released.map((job) => ({ ...job, indexed: completionMode === 'Indexed' }));
  });
  const input = { ...state.ref, jobs, results };
  return { ...batch, activity: 'releaseJobs', summary: summarise(state, 'release', jobs), input };
}
