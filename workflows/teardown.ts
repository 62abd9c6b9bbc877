/** Clears away an attempt that is over. */
import type { Reply } from '../activities/lease.js';
import { jobName } from '../model/names.js';
import { count, listSome } from '../model/text.js';
import { quick } from './calls.js';
import { catchUp } from './catch-up.js';
import { decide } from './decide.js';
import { awaitsSuspendedPods, deleteJobs } from './job-steps.js';
import { afterFormat1 } from './patches.js';
import { readJobs } from './read.js';
import { record } from './record.js';
import type { Run } from './run.js';
import { forget, tryStep } from './step.js';
import { untilStirred } from './timers.js';

/** Pods that stop within this time are not worth a word in the status. */
const QUIET_MS = 2000;

/** Deletes the old Jobs in the foreground. If blocking, also waits until they and their pods are gone. */
export async function tearDown(run: Run): Promise<void> {
  while (await catchUp(run)) {
    await decide(run);
    if (run.over || !run.ledger.teardown) return forget(run, 'barrier');

    const deleting = await deleteJobs(run, run.survey.leftovers);
    const clear = run.ledger.teardown === 'blocking' ? await passBarrier(run) : !deleting;
    if (clear && !run.interrupted) return run.note({ ...run.ledger, teardown: undefined });

    await watchOldPods(run);
    await record(run);
    await untilStirred(run);
  }
}

/** That no Job is left is only what we have heard, and a Job can be gone before its pods are. So both are read. */
async function passBarrier(run: Run): Promise<boolean> {
  const jobsRemain = (): boolean => run.survey.leftovers.length > 0;
  if (run.interrupted || jobsRemain()) return false;
  const reply = await tryStep<Reply>(run, 'barrier', async () => {
    await readJobs(run);
    const summary = `attempt ${run.ledger.restarts}: confirm that the old pods are gone`;
    return jobsRemain() ? {} : quick('checkOldPods', summary, { ...run.basis, all: true });
  });
  return reply !== undefined && !reply.obstacles && !jobsRemain();
}

/** While old Jobs linger, looks at their pods now and then: to name them in the status, and to force them if asked. */
export async function watchOldPods(run: Run): Promise<void> {
  const { state, ledger } = run;
  const { leftovers } = run.survey;
  // A Job whose old pods outlive it is held back without a cause.
  const awaitsPods = state.holds.some(({ step, cause }) => step === 'create' && !cause);
  const stopping = heldUpByPods(run);
  if (leftovers.length === 0 && !awaitsPods && stopping.length === 0) return forget(run, 'pods');
  // Listing pods is costly. While Jobs are going nothing is stuck, so the first look is put off.
  const going = leftovers.length < run.leftBefore && state.options.forceDeleteAfter === undefined;
  run.leftBefore = leftovers.length;
  if (going) state.holds = state.holds.filter(({ step, cause }) => step !== 'pods' || cause);
  if (!state.holds.some(({ step }) => step === 'pods')) {
    state.holds.push({ step: 'pods', tries: 5, retryAt: Date.now() + QUIET_MS });
  }
  if (run.interrupted) return;
  await tryStep(run, 'pods', async () => {
    const summary = `attempt ${ledger.restarts}: see which old pods are left`;
    const reply = await quick('checkOldPods', summary, { ...run.basis, all: ledger.teardown === 'blocking', stopping });
    if (reply.obstacles) return reply;
    // The news that the pods are gone may have been lost.
    if (stopping.length > 0) state.stale = true;
    // No pod is left, so another party's finalizer must be holding the Jobs, or the garbage collector is slow.
    const names = leftovers.map(({ role, index }) => jobName(state.ref.name, role, index)).sort();
    const cause = {
      reason: 'WaitingForPods',
      message: `${count(names.length, 'old Job')} to be deleted: ${listSome(names, 5)}`,
    };
    return { obstacles: [names.length > 0 ? { cause } : {}] };
  });
}

/** The UIDs of present Jobs that cannot go on until their own terminating pods are gone. */
function heldUpByPods(run: Run): string[] {
  const barred = awaitsSuspendedPods(run);
  const jobs = run.survey.slots.flatMap(({ live }) => (live?.stopping && (barred || !live.suspended) ? live.uid : []));
  return jobs.length > 0 && afterFormat1() ? jobs.slice(0, 500) : [];
}
