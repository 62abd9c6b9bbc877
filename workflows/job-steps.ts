/** The steps that act on Jobs. Each handles one batch, and does nothing if no Job needs it. */
import { withCause } from '../model/attempts.js';
import { backoffEndsAt } from '../model/clocks.js';
import { changeFor, type JobChange } from '../model/job-changes.js';
import { hasEnded, type JobRef, type JobView, refOf } from '../model/job-view.js';
import { schedulingDigest } from '../model/scheduling.js';
import { unmetDependencies } from '../model/startup-order.js';
import type { RoleSurvey } from '../model/survey.js';
import { count } from '../model/text.js';
import { afterFormat1 } from './patches.js';
import type { Run } from './run.js';
import { tryBatch } from './step.js';

function summary(run: Run, verb: string, batch: unknown[], noun = 'Job'): string {
  return `attempt ${run.ledger.restarts}: ${verb} ${count(batch.length, noun)}`;
}

function rolesInOrder(run: Run): (RoleSurvey & { mayStart: boolean })[] {
  const { roles } = run.survey;
  const unmet = unmetDependencies(
    run.state.spec,
    roles.map((role) => role.status),
  );
  return roles.map((role, i) => ({ ...role, mayStart: !unmet[i] }));
}

/** The barrier holds across a resume too: no Job goes on while the pods of any are stopping for the suspension. */
export function awaitsSuspendedPods({ state: { spec }, survey }: Run): boolean {
  if (spec.suspend || spec.failurePolicy?.restartStrategy !== 'BlockingRecreate') return false;
  return survey.slots.some(({ live }) => live?.suspended && (live.active ?? live.stopping)) && afterFormat1();
}

/** Gives true if it made Jobs and met no obstacle. */
export async function createJobs(run: Run): Promise<boolean> {
  const { state, ledger } = run;
  const { spec, options } = state;
  const blocking = spec.failurePolicy?.restartStrategy === 'BlockingRecreate';
  const paused =
    backoffEndsAt(ledger, options) > Date.now() ||
    (spec.suspend && options.suspendStrategy === 'Recreate') ||
    awaitsSuspendedPods(run) ||
    // A create that landed late can bring back an old Job after the barrier was passed.
    (blocking && run.survey.leftovers.some((job) => job.attempt < ledger.restarts));
  const vacant = (paused ? [] : rolesInOrder(run))
    .flatMap(({ slots, mayStart }) => (mayStart ? slots : []))
    .filter(({ job, outcome, occupied }) => !job && !outcome && !occupied);

  const prepare = !state.prepared;
  const result = await tryBatch(run, { step: 'create', wanted: vacant, regardless: prepare }, async (call, batch) => {
    // Set first, so that news of a missing Service that comes meanwhile is not overwritten.
    state.prepared = true;
    let prepared = !prepare;
    try {
      const reply = await call(
        'createJobs',
        batch.length > 0 ? summary(run, 'create', batch) : 'create the Service and claims',
        {
          ...run.basis,
          attempt: ledger.restarts,
          round: ledger.round,
          jobs: batch.map(({ role, index, jobAttempt }) => ({ role, index, jobAttempt })),
          replacing: (ledger.restarts > 0 && !blocking) || batch.some(({ jobAttempt }) => jobAttempt > 0),
          prepare,
        },
      );
      prepared ||= 'prepared' in reply;
      return reply;
    } finally {
      state.prepared &&= prepared;
    }
  });
  return Boolean(result?.jobs?.length) && !result?.obstacles?.length;
}

/** Suspends, resumes and resizes, which also undoes what others did to the Jobs. */
export async function alignJobs(run: Run): Promise<void> {
  const { spec, contested } = run.state;
  const mayResume = (contested?.until ?? 0) <= Date.now() && !awaitsSuspendedPods(run);
  const wanted = rolesInOrder(run).flatMap(({ role, slots, mayStart }) => {
    const target = { role, template: schedulingDigest(role), suspended: spec.suspend, mayStart: mayStart && mayResume };
    return slots.flatMap(({ live }): (JobRef & { change: JobChange })[] => {
      const change = live && changeFor(live, target);
      return change ? [{ ...refOf(live), change }] : [];
    });
  });
  await tryBatch(run, { step: 'update', wanted }, (call, jobs) => {
    const verb = [...new Set(jobs.map(({ change }) => change))].join(' or ');
    return call('updateJobs', summary(run, verb, jobs), { ...run.basis, jobs });
  });
}

export function awaitsDeletion(job: JobView): boolean {
  return !job.gone && (!job.deleting || job.tracked === true);
}

/** Deletes in the foreground, and learns the cause of the failure from the culprit's pods while they last. */
export async function deleteJobs(run: Run, doomed: JobView[]): Promise<boolean> {
  const { state } = run;
  const { culprit } = state;
  const regardless = culprit !== undefined;
  // Temporal runs a workflow's last task again if a signal comes meanwhile, and by then the pods may be gone.
  const durable = regardless && run.ledger.end !== undefined;
  const wanted = doomed.filter(awaitsDeletion);
  const reply = await tryBatch(run, { step: 'delete', wanted, regardless, durable }, (call, batch) => {
    const what =
      batch.length > 0
        ? summary(run, 'delete', batch, run.ledger.end ? 'Job' : 'old Job')
        : 'find the cause of the failure';
    return call('deleteJobs', what, { ...run.basis, jobs: batch.map(refOf), culprit });
  });
  const { lastFailure } = run.ledger;
  if (reply && 'cause' in reply && reply.cause && lastFailure) {
    const { lastLines, ...brief } = reply.cause;
    state.culprit = undefined;
    state.attempts = withCause(state.attempts, { ...lastFailure, ...reply.cause });
    run.note({ ...run.ledger, lastFailure: { ...lastFailure, ...brief } });
  }
  return reply !== undefined;
}

/** For a JobSet that has ended. */
export function stopJobs(run: Run): Promise<boolean> {
  const { leftovers, slots } = run.survey;
  return deleteJobs(run, [...leftovers, ...slots.flatMap(({ job }) => (job && !hasEnded(job) ? job : []))]);
}

/** Only to be called once the status is stored: until then a Job is the only proof of its outcome. */
export async function releaseJobs(run: Run): Promise<boolean> {
  const wanted = run.survey.slots.flatMap(({ job, outcome }) => {
    const abandoned = job?.deleting && !job.succeeded && !job.failure;
    return job?.tracked && !job.gone && (outcome ?? abandoned) ? refOf(job) : [];
  });
  const reply = await tryBatch(run, { step: 'release', wanted }, (call, jobs) =>
    call('releaseJobs', summary(run, 'release', jobs), { ...run.state.ref, jobs }),
  );
  return reply !== undefined;
}
