import { catchUp } from './catch-up.js';
import { alignJobs, createJobs, deleteJobs, releaseJobs } from './job-steps.js';
import { judge } from './judge.js';
import { record } from './record.js';
import type { Run } from './run.js';
import { watchOldPods } from './teardown.js';
import { untilStirred } from './timers.js';
import { decide } from './decide.js';

/** Starts the Jobs in order and follows them, through suspensions, until the attempt is over. */
export async function runAttempt(run: Run): Promise<void> {
  while (await catchUp(run)) {
    await decide(run);
    if (run.over || run.ledger.teardown) return;

    await alignJobs(run);
    await deleteJobs(run, run.survey.leftovers);
    await createJobs(run);
    await watchOldPods(run);

    // Jobs may have ended meanwhile, and a status must never show an outcome without its consequence.
    judge(run);
    if (await record(run)) await releaseJobs(run);
    await untilStirred(run);
  }
}
