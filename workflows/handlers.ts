/** Signals and queries. A handler only takes note; the main flow acts. */
import { defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import type { News } from '../model/jobset-view.js';
import { own } from '../model/json.js';
import { isNews } from '../model/news-shape.js';
import { dropSignal } from './input.js';
import { newsSignal, restartSignal, resumeSignal, statusQuery, suspendSignal } from './messages.js';
import { afterFormat1 } from './patches.js';
import type { Run } from './run.js';
import type { State } from './state.js';

export const STATUS_HELP = { description: 'The roles, the attempts with their causes, and what is awaited.' };

export function wish(run: Run, wishes: State['wishes']): void {
  Object.assign(run.state.wishes, wishes);
  // Whether these are obeyed depends on the workers' present settings, which come with a read.
  if ((wishes.stop ?? wishes.restart !== undefined) && afterFormat1()) run.state.stale = true;
  run.stirred = true;
}

export function listen(run: Run): Run {
  const signals: Record<string, { handle: (input?: never) => void; description: string }> = {
    [suspendSignal.name]: {
      handle: () => wish(run, { suspend: true }),
      description: 'Sets spec.suspend: the pods stop, and finished Jobs stay finished. Takes no input.',
    },
    [resumeSignal.name]: {
      handle: () => wish(run, { suspend: false }),
      description: 'Clears spec.suspend: the Jobs go on with the present pod templates. Takes no input.',
    },
    [restartSignal.name]: {
      handle: (attempt: unknown) => wish(run, { restart: typeof attempt === 'number' ? attempt : run.ledger.restarts }),
      description: 'Begins a new attempt that does not count towards maxRestarts. Needs no input.',
    },
    [newsSignal.name]: {
      handle: (news: unknown) => hear(run, news),
      description: "The watcher's reports of what changed in the cluster. Not for use by hand.",
    },
  };
  // Signals that came before now wait in the SDK, which hands each named handler all of its own at once. That would
  // make suspend, resume, suspend end as resumed. A default handler gets them in the order in which they came.
  setDefaultSignalHandler((name, input) => {
    const known = own(signals, name);
    if (known) known.handle(input as never);
    else dropSignal(name, 'a JobSet takes suspend, resume and restart');
  });
  for (const [name, { handle, description }] of Object.entries(signals))
    setHandler(defineSignal(name), handle, { description });
  setHandler(statusQuery, () => run.report(), STATUS_HELP);
  return run;
}

function hear(run: Run, news: unknown): void {
  if (news !== undefined && !isNews(news) && afterFormat1())
    return dropSignal(newsSignal.name, 'it has the wrong shape');
  const { uid, census, watchFailure } = (news ?? {}) as Partial<News>;
  if ((watchFailure ?? census) && watchFailure !== run.state.watchFailure && afterFormat1()) {
    run.state.watchFailure = watchFailure;
  }
  if (uid === run.state.ref.uid) return run.absorb(news as News);
  // It is of another JobSet of this name, or the watcher knows of none. A read tells whether ours is gone.
  run.state.stale = true;
  run.stirred = true;
}
