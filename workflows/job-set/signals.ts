/** Signals and the query. A handler only takes note, and the main flow acts. */
import { defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { own } from '../../model/json.js';
import { announce, withDecided } from '../../model/state/decided.js';
import { observeSignal, type Signals, withSignals } from '../../model/state/desired.js';
import { isNews } from '../../model/state/news-shape.js';
import { observeNews } from '../../model/state/observed.js';
import { reportOf } from '../../model/state/progress.js';
import { preconditionsOf } from '../../model/state/replies.js';
import type { State } from '../../model/state/state.js';
import { clip, printable } from '../../model/text.js';
import { quote } from '../../model/validation/problems.js';
import { runLocally } from '../activities.js';
import { dropSignal } from '../input.js';
import {
  type KeptLogs,
  logsQuery,
  newsSignal,
  restartSignal,
  resumeSignal,
  statusQuery,
  suspendSignal,
} from '../messages.js';
import { tryStep } from './perform.js';
import { readEdits } from './read.js';
import { contextNow, type Store } from './store.js';

export const STATUS_HELP = { description: 'The roles, the attempts with their causes, and what is awaited.' };

export function listen(store: Store): Store {
  const keep = (signals: Signals): void => store.observe((state, context) => observeSignal(state, signals, context));
  const handlers: Record<string, { handle: (...input: unknown[]) => void; description: string }> = {
    [suspendSignal.name]: {
      handle: () => keep({ suspend: true }),
      description: 'Sets spec.suspend: the pods stop, and finished Jobs stay finished. Takes no input.',
    },
    [resumeSignal.name]: {
      handle: () => keep({ suspend: false }),
      description: 'Clears spec.suspend: the Jobs go on with the present pod templates. Takes no input.',
    },
    [restartSignal.name]: {
      handle(...input) {
        const restart = typeof input[0] === 'number' ? input[0] : store.state.decided.ledger.restarts;
        const reason = input.find((each) => typeof each === 'string');
        keep({ restart, reason: reason && contextNow().patched() ? printable(clip(reason, 300)) : undefined });
      },
      description:
        'Begins a new attempt that does not count towards maxRestarts. Takes a reason, as a string, or no input.',
    },
    [newsSignal.name]: {
      handle(news) {
        const isBad = news !== undefined && !isNews(news) && contextNow().patched();
        if (isBad) dropSignal(newsSignal.name, 'it has the wrong shape');
        else store.observe((state, context) => observeNews(state, news ?? {}, context));
      },
      description: "The watcher's reports of what changed in the cluster. Not for use by hand.",
    },
  };
  // Signals that came before now wait in the SDK, which hands each named handler all of its own at once. That would
  // make suspend, resume, suspend end as resumed. A default handler gets them in the order in which they came.
  setDefaultSignalHandler((name, ...input) => {
    const known = own(handlers, name);
    if (known) return known.handle(...input);
    const real = 'a JobSet takes suspend, resume and restart';
    dropSignal(name, real);
    if (!contextNow().patched()) return;
    refuse(store, `there is no signal ${quote(name)}: ${real}`);
    store.observe();
  });
  for (const [name, { handle, description }] of Object.entries(handlers))
    setHandler(defineSignal(name), handle, { description });
  setHandler(statusQuery, () => reportOf(store.state, Date.now()), STATUS_HELP);
  setHandler(logsQuery, (attempt) => keptLogs(store.state, attempt), { description: 'For `jobset logs --attempt`.' });
  return store;
}

/** `suspend` and `resume` edit the spec, which is the one desired state. `restart` and a stop are for `decide`. */
export async function obeySignals(store: Store): Promise<void> {
  const { suspend, restart } = store.state.desired.signals;
  if (restart !== undefined && store.state.observed.settings.kubernetesOnly) {
    store.update((state) => withSignals(state, { restart: undefined }));
    refuse(store, 'the workers run with --kubernetes-only, so nothing is restarted through Temporal');
  }
  if (suspend === undefined) return;
  const summary = suspend ? 'suspend the JobSet' : 'resume the JobSet';
  const input = { ...preconditionsOf(store.state), suspend };
  const reply = await tryStep(store, 'signal', () => runLocally('obeySignal', summary, input));
  if (reply?.refused) refuse(store, reply.refused);
  const done = reply?.refused !== undefined || reply?.jobSet?.suspend === suspend;
  if (done && store.state.desired.signals.suspend === suspend) {
    store.update((state) => withSignals(state, { suspend: undefined }));
  }
  await readEdits(store);
}

function refuse(store: Store, message: string): void {
  const event = { type: 'Warning', reason: 'SignalRefused', message } as const;
  store.update((state, { now }) => announce(withDecided(state, { refusedSignal: message }), event, now));
}

function keptLogs({ ref, decided: { logs = [] } }: State, wanted: number): KeptLogs {
  const attempts = logs.map(({ attempt }) => attempt);
  return { uid: ref.uid, attempts, logs: logs[attempts.indexOf(wanted)]?.logs };
}
