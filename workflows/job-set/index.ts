import { CancellationScope } from '@temporalio/workflow';
import type { JobSetReport } from '../../model/api/report.js';
import { admit, blankReport, type Input } from './admit.js';
import { catchUp } from './driver.js';
import { finish } from './finish.js';
import { hold, restart, run, stopUnrecorded, suspend } from './phases.js';
import { noteCancel } from './signals.js';

const PHASES = { running: run, suspended: suspend, restarting: restart, held: hold, ending: stopUnrecorded };

/** The life of one JobSet. Each phase gives the one that follows it. */
export async function jobSet(input: Input): Promise<JobSetReport> {
  const { cancelRequested } = CancellationScope.current();

  // Cancelling asks for a stop, which is carried out in order like any other request. It cuts no step short.
  return CancellationScope.nonCancellable(async () => {
    const store = await admit(input);
    if (!store) return blankReport(input, 'Deleted');
    cancelRequested.catch(() => noteCancel(store));

    let phase = await catchUp(store);
    while (phase !== 'over') phase = await PHASES[phase](store);
    return finish(store);
  });
}
