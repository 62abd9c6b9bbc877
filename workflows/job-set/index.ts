import { CancellationScope } from '@temporalio/workflow';
import type { JobSetReport } from '../../model/api/report.js';
import type { Stage } from '../../model/state/stage.js';
import { isOver, stageOf } from '../../model/state/state.js';
import { admit, type Input } from './admit.js';
import { catchUp, unlessOvertaken } from './driver.js';
import { conclude, finish } from './finish.js';
import { cancelMootHook } from './hook.js';
import { recover } from './recover.js';
import { noteCancel } from './signals.js';
import { end, hold, resume, run } from './stages.js';
import type { Store } from './store.js';

const STAGES: Record<Stage['name'], (store: Store) => Promise<void>> = {
  starting: run,
  running: run,
  suspended: run,
  inPlace: run,
  resuming: resume,
  stopping: recover,
  barrier: recover,
  hook: recover,
  backoff: recover,
  held: hold,
  ended: end,
};

/** The life of one JobSet. It goes on from the stage in its ledger, here and whenever a decision has changed that. */
export async function jobSet(input: Input): Promise<JobSetReport> {
  const { cancelRequested } = CancellationScope.current();

  // Cancelling asks for a stop, which is carried out in order like any other request. It cuts no step short.
  return CancellationScope.nonCancellable(async () => {
    const admitted = await admit(input);
    if (!admitted.store) return conclude(admitted.report, admitted);
    const { store } = admitted;
    cancelRequested.catch(() => noteCancel(store));

    await catchUp(store).catch(unlessOvertaken);
    while (!isOver(store.state)) {
      await cancelMootHook(store);
      await STAGES[stageOf(store.state).name](store).catch(unlessOvertaken);
    }
    await cancelMootHook(store);
    return finish(store);
  });
}
