import { CancellationScope } from '@temporalio/workflow';
import type { JobSetReport } from '../model/report.js';
import { admit, blankReport, type Input } from './admit.js';
import { runAttempt } from './attempt.js';
import { finish } from './finish.js';
import { wish } from './handlers.js';
import { tearDown } from './teardown.js';

/** The life of one JobSet. */
export async function jobSet(input: Input): Promise<JobSetReport> {
  const { cancelRequested } = CancellationScope.current();

  // Cancelling is a wish to stop, which is carried out in order like any other. It cuts no step short.
  return CancellationScope.nonCancellable(async () => {
    const run = await admit(input); // validate; create the object, or take it up
    if (!run) return blankReport(input, 'Deleted');
    cancelRequested.catch(() => wish(run, { stop: true }));

    while (!run.over) {
      await runAttempt(run); // start the Jobs in order; follow them; suspend and resume
      if (run.ledger.teardown) await tearDown(run); // foreground deletion; BlockingRestart awaits all of it
    }
    return finish(run); // stop what still runs; release the finalizers
  });
}
