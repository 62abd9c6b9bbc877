/** How a run ends. */
import { allHandlersFinished, ApplicationFailure, CancelledFailure, condition } from '@temporalio/workflow';
import type { JobSetReport } from '../model/report.js';
import { printable } from '../model/text.js';
import { refusalFailure } from './admit.js';
import { show } from './dashboard.js';
import { releaseJobs, stopJobs } from './job-steps.js';
import { FAILED } from './messages.js';
import { record } from './record.js';
import type { Run } from './run.js';

export async function finish(run: Run): Promise<JobSetReport> {
  if (run.state.status.terminalState) await tidyUp(run);
  await condition(allHandlersFinished);
  const report = show(run);
  const { end } = run.ledger;

  if (report.state === 'Completed' || report.state === 'Deleted') return report;
  const stopped = report.state !== 'Failed' || end?.reason === 'Stopped';
  if (stopped && run.state.wishes.stop) throw new CancelledFailure('the JobSet was stopped');
  if (report.state === 'Failed')
    throw ApplicationFailure.nonRetryable(printable(`${end?.reason}: ${end?.message}`), FAILED, report);
  throw refusalFailure({ kind: 'notAllowed', message: 'another controller is in charge of the JobSet' });
}

/** Stops what still runs and lets the finished Jobs go. Whatever is stuck is left to the watcher, which does the same. */
async function tidyUp(run: Run): Promise<void> {
  const isFree = (): boolean => run.state.holds.length === 0;
  while ((await stopJobs(run)) && isFree());
  while ((await releaseJobs(run)) && isFree());
  // The cause of the last failure is known only now.
  if (run.state.unstored) await record(run);
}
