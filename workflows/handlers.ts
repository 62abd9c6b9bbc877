/** Signals and queries. A handler only takes note; the main flow acts. */
import { setHandler } from '@temporalio/workflow';
import { newsSignal, restartSignal, resumeSignal, statusQuery, suspendSignal } from './messages.js';
import type { Run } from './run.js';
import type { State } from './state.js';

export const STATUS_HELP = { description: 'The roles, the attempts with their causes, and what is awaited.' };

export function wish(run: Run, wishes: State['wishes']): void {
  Object.assign(run.state.wishes, wishes);
  run.stirred = true;
}

export function listen(run: Run): Run {
  setHandler(statusQuery, () => run.report(), STATUS_HELP);
  setHandler(suspendSignal, () => wish(run, { suspend: true }), {
    description: 'Sets spec.suspend: the pods stop, and finished Jobs stay finished. Takes no input.',
  });
  setHandler(resumeSignal, () => wish(run, { suspend: false }), {
    description: 'Clears spec.suspend: the Jobs go on with the present pod templates. Takes no input.',
  });
  setHandler(
    restartSignal,
    (attempt) => wish(run, { restart: typeof attempt === 'number' ? attempt : run.ledger.restarts }),
    {
      description: 'Begins a new attempt that does not count towards maxRestarts. Takes no input.',
    },
  );
  setHandler(
    newsSignal,
    (news) => {
      if (news?.uid === run.state.ref.uid) return run.absorb(news);
      // It is of another JobSet of this name, or the watcher knows of none. A read tells whether ours is gone.
      run.state.stale = true;
      run.stirred = true;
    },
    { description: "The watcher's reports of what changed in the cluster. Not for use by hand." },
  );
  return run;
}
