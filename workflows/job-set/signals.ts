/** Signals and the query. A handler only takes note, and the main flow acts. */
import { defineSignal, setDefaultSignalHandler, setHandler, workflowInfo } from '@temporalio/workflow';
import { whyClosed } from '../../model/api/access.js';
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
import { PLAIN, PLAIN_REFUSED, UNSIGNED } from '../provenance.js';
import { tryStep } from './perform.js';
import { readEdits } from './read.js';
import { contextNow, type Store } from './store.js';

export const STATUS_HELP = { description: 'The roles, the attempts with their causes, and what is awaited.' };

type Handler = (...input: unknown[]) => void;

export function listen(store: Store): Store {
  const keep = (signals: Signals): void => store.observe((state, context) => observeSignal(state, signals, context));
  const unlessPlain =
    (handle: Handler): Handler =>
    (...input) => {
      const isPlain = input[0] === PLAIN || (input.length === 0 && store.state.observed.view.encrypted);
      if (isPlain) refuse(store, `${PLAIN_REFUSED}, so give a signal some input, and send it through the codec`);
      else handle(...input);
    };
  const handlers: Record<string, { handle: Handler; description: string }> = {
    [suspendSignal.name]: {
      handle: unlessPlain(() => keep({ suspend: true })),
      description: 'Sets spec.suspend: the pods stop, and finished Jobs stay finished. Takes no input.',
    },
    [resumeSignal.name]: {
      handle: unlessPlain(() => keep({ suspend: false })),
      description: 'Clears spec.suspend: the Jobs go on with the present pod templates. Takes no input.',
    },
    [restartSignal.name]: {
      handle: unlessPlain((...input) => {
        const restart = typeof input[0] === 'number' ? input[0] : store.state.decided.ledger.restarts;
        const reason = input.find((each) => typeof each === 'string');
        keep({ restart, reason: reason && contextNow().patched() ? printable(clip(reason, 300)) : undefined });
      }),
      description:
        'Begins a new attempt that does not count towards maxRestarts. Takes a reason, as a string, or no input.',
    },
    [newsSignal.name]: {
      handle(news, mark) {
        // Anyone may have sent it, so it is only a reason to read the cluster.
        if (news === PLAIN || (mark === UNSIGNED && store.state.observed.view.closed)) {
          return store.observe((state, context) => observeNews(state, {}, context));
        }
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
  });
  for (const [name, { handle, description }] of Object.entries(handlers))
    setHandler(defineSignal(name), handle, { description });
  setHandler(statusQuery, () => reportOf(store.state, Date.now()), STATUS_HELP);
  setHandler(logsQuery, (attempt) => keptLogs(store.state, attempt), { description: 'For `jobset logs --attempt`.' });
  return store;
}

/** Cancel has no payload, so nothing shows that its sender has the codec's key. A parent showed that at the start. */
export function noteCancel(store: Store): void {
  if (!store.state.observed.view.encrypted || workflowInfo().parent) {
    return store.observe((state, context) => observeSignal(state, { stop: true }, context));
  }
  store.update((state) => withSignals(state, { cancelSpent: true }));
  refuse(store, `${PLAIN_REFUSED}, such as Cancel; use \`jobset stop\``);
}

/** `suspend` and `resume` edit the spec, which is the one desired state. `restart` and a stop are for `decide`. */
export async function obeySignals(store: Store): Promise<void> {
  const { ref, observed, desired } = store.state;
  const { suspend, restart, stop, cancelSpent = stop } = desired.signals;
  const isBarred = observed.view.closed
    ? (stop ?? restart !== undefined)
    : restart !== undefined && observed.settings.kubernetesOnly;
  if (isBarred) {
    store.update((state) => withSignals(state, { restart: undefined, stop: undefined, cancelSpent }));
    refuse(store, whyClosed(ref.namespace, workflowInfo().taskQueue), observed.view.closed === true);
  }
  if (suspend === undefined) return;
  const summary = suspend ? 'suspend the JobSet' : 'resume the JobSet';
  const input = { ...preconditionsOf(store.state), suspend };
  const reply = await tryStep(store, 'signal', () => runLocally('obeySignal', summary, input));
  if (reply?.refused) refuse(store, reply.refused, false);
  const done = reply?.refused !== undefined || reply?.jobSet?.suspend === suspend;
  if (done && store.state.desired.signals.suspend === suspend) {
    store.update((state) => withSignals(state, { suspend: undefined }));
  }
  await readEdits(store);
}

/** `wake`: the main flow is not about to record the refusal by itself. */
function refuse(store: Store, message: string, wake = true): void {
  const event = { type: 'Warning', reason: 'SignalRefused', message } as const;
  store.update((state, { now }) => announce(withDecided(state, { refusedSignal: message }), event, now));
  if (wake) store.observe();
}

function keptLogs({ ref, decided: { logs = [] } }: State, wanted: number): KeptLogs {
  const attempts = logs.map(({ attempt }) => attempt);
  return { uid: ref.uid, attempts, logs: logs[attempts.indexOf(wanted)]?.logs };
}
