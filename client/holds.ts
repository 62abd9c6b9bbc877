/** A wait for the end sees nothing of what comes before it, so it looks out for holds on the side. */
import type { JobSetReport } from '../model/api/report.js';
import { Observer, type Subject } from './observer.js';
import { Runs } from './runs.js';
import type { Temporal } from './temporal.js';

/** The first look is not at once, since the report trails an edit that has just ended the hold. */
const LOOK_AFTER_MS = { first: 2000, later: 10_000 };

/** Tells of each hold once. Ends only by throwing, as when the signal aborts. */
export async function tellOfHolds(
  temporal: Temporal,
  subject: Subject,
  onHold: (report: JobSetReport) => void,
  signal: AbortSignal,
): Promise<never> {
  let told: number | undefined;
  const untold = async (): Promise<JobSetReport | undefined> => {
    const { heldAttempt = told } = (await new Runs(temporal, subject, signal).latest()) ?? {};
    return heldAttempt === told ? undefined : (await new Observer(temporal, subject, signal).look()).report;
  };
  for (let ms = LOOK_AFTER_MS.first; ; ms = LOOK_AFTER_MS.later) {
    await temporal.sleep(ms, signal);
    // The wait itself tells of an outage or a deletion.
    const report = await untold().catch(() => undefined);
    if (report?.state !== 'Held') continue;
    told = report.restarts;
    onHold(report);
  }
}
