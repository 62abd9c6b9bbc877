import { catchUp } from './catch-up.js';
import { alignJobs, createJobs, deleteJobs, releaseJobs, stopJobs } from './job-steps.js';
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
    if (run.ledger.end && run.state.unrecorded) {
      // The workflow is the only record of the end, so it stays until the cluster takes it.
      await stopJobs(run);
      await record(run);
      await untilStirred(run);
      continue;
    }

    await alignJobs(run);
    await deleteJobs(run, run.survey.leftovers);
    const created = await createJobs(run);
    await watchOldPods(run);

    // Jobs may have ended meanwhile, and a status must never show an outcome without its consequence.
    judge(run);
    // A first status would be all zeros, and the news of the Jobs just made is about to bring another pass.
    const tooEarly = created && run.state.revision === 0;
    if (!tooEarly && (await record(run))) await releaseJobs(run);
    await untilStirred(run);
  }
}
