/** How a run ends. */
import { allHandlersFinished, ApplicationFailure, CancelledFailure, condition } from '@temporalio/workflow';
import { FAILED } from '../../model/api/names.js';
import type { JobSetReport } from '../../model/api/report.js';
import { culpritClause } from '../../model/api/words.js';
import { isConfidential } from '../../model/state/state.js';
import { holds } from '../../model/state/status.js';
import { printable } from '../../model/text.js';
import { withoutValues } from '../../model/validation/problems.js';
import { refusalFailure } from './admit.js';
import { show } from './dashboard.js';
import { record, saveCheckpoint } from './record.js';
import { deleteUnfinishedJobs, releaseJobs } from './steps.js';
import type { Store } from './store.js';
import { tell } from './tell.js';
import { drawTimeline } from './timeline.js';

export async function finish(store: Store): Promise<JobSetReport> {
  if (store.state.recorded.status.terminalState) {
    // Whatever is stuck is left to the watcher, which does the same.
    const isFree = (): boolean => store.state.retries.length === 0;
    while ((await deleteUnfinishedJobs(store)) && isFree());
    while ((await releaseJobs(store)) && isFree());
    // The cause of the last failure is known only now.
    if (store.state.decided.unstored) await record(store);
    await tell(store);
  }
  drawTimeline(store, {});
  const { state } = store;
  const isCancelled = state.desired.signals.stop === true;
  await saveCheckpoint(store);
  await condition(allHandlersFinished);
  return conclude(show(store.state), { isCancelled, isConfidential: isConfidential(state) });
}

export function conclude(
  report: JobSetReport,
  { isCancelled = false, isConfidential = true }: { isCancelled?: boolean; isConfidential?: boolean },
): JobSetReport {
  if (report.state === 'Completed' || report.state === 'Deleted') return report;
  const stopped = report.state !== 'Failed' || holds(report, 'Failed')?.reason === 'Stopped';
  if (stopped && isCancelled) throw new CancelledFailure('the JobSet was stopped');
  if (report.state === 'Failed') throw failureOf(report, isConfidential);
  throw refusalFailure({ kind: 'notAllowed', message: 'another controller is in charge of the JobSet' });
}

/** No codec covers the message of a failure. Its detail has the rest. */
export function failureOf(report: JobSetReport, confidential: boolean): ApplicationFailure {
  const { reason, message = '' } = holds(report, 'Failed') ?? {};
  const why = confidential ? reason : `${reason}: ${reason === 'InvalidSpec' ? withoutValues(message) : message}`;
  return ApplicationFailure.nonRetryable(printable(`${why}${culpritClause(report)}`), FAILED, report);
}
