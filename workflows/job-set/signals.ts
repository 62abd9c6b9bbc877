/** Signals and the query. A handler only takes note, and the main flow acts. */
import * as v from 'valibot';
import { defineSignal, setDefaultSignalHandler, setHandler, workflowInfo } from '@temporalio/workflow';
import { whyClosed } from '../../model/api/access.js';
import { own } from '../../model/json.js';
import { announce, withDecided } from '../../model/state/decided.js';
import { observeSignal, signalsOf, withHeard, withSignals } from '../../model/state/desired.js';
import { keptLogsOf } from '../../model/state/evidence.js';
import { NEWS } from '../../model/state/news.js';
import { observeNews } from '../../model/state/observed.js';
import { reportOf } from '../../model/state/progress.js';
import { preconditionsOf } from '../../model/state/replies.js';
import { quote } from '../../model/validation/problems.js';
import { runLocally } from '../activities.js';
import { dropSignal } from '../input.js';
import { logsQuery, newsSignal, restartSignal, resumeSignal, statusQuery, suspendSignal } from '../messages.js';
import { PLAIN, PLAIN_REFUSED, UNSIGNED } from '../provenance.js';
import { tryStep } from './perform.js';
import { readEdits } from './read.js';
import type { Store } from './store.js';

export const STATUS_HELP = { description: 'The roles, the attempts with their causes, and what is awaited.' };

type Handler = (...input: unknown[]) => void;

/** `copied`: how many of the waiting requests a reset has copied from the earlier run, which had them already. */
export function listen(store: Store, copied = 0): Store {
  let toSkip = copied;
  const request =
    (name: string): Handler =>
    (...input) => {
      const { ledger } = store.state.decided;
      const isPlain = input[0] === PLAIN || (input.length === 0 && store.state.observed.view.encrypted);
      if (isPlain) refuse(store, `${PLAIN_REFUSED}, so give a signal some input, and send it through the codec`);
      else store.observe((state) => observeSignal(state, signalsOf(name, input, ledger.restarts) ?? {}));
      markHeard(store);
    };
  const handlers: Record<string, { handle: Handler; description: string }> = {
    [suspendSignal.name]: {
      handle: request(suspendSignal.name),
      description: 'Sets spec.suspend: the pods stop, and finished Jobs stay finished. Takes no input.',
    },
    [resumeSignal.name]: {
      handle: request(resumeSignal.name),
      description: 'Clears spec.suspend: the Jobs go on with the present pod templates. Takes no input.',
    },
    [restartSignal.name]: {
      handle: request(restartSignal.name),
      description:
        'Begins a new attempt that does not count towards maxRestarts. Takes a reason, as a string, or no input.',
    },
    [newsSignal.name]: {
      handle(news, mark) {
        // Anyone may have sent it, so it is only a reason to read the cluster.
        if (news === PLAIN || (mark === UNSIGNED && store.state.observed.view.closed)) {
          return store.observe((state, now) => observeNews(state, {}, now));
        }
        // News of a later release may have another shape, and is then a reason to read too.
        const isNews = v.is(NEWS, news);
        if (!isNews && news !== undefined) dropSignal(newsSignal.name, 'it has the wrong shape');
        store.observe((state, now) => observeNews(state, isNews ? news : {}, now));
      },
      description: "The watcher's reports of what changed in the cluster. Not for use by hand.",
    },
  };
  // Signals that came before now wait in the SDK, which hands each named handler all of its own at once. That would
  // make suspend, resume, suspend end as resumed. A default handler gets them in the order in which they came.
  setDefaultSignalHandler((name, ...input) => {
    const known = own(handlers, name);
    if (signalsOf(name, input, 0) && toSkip-- > 0) return;
    if (known) return known.handle(...input);
    const real = 'a JobSet takes suspend, resume and restart';
    dropSignal(name, real);
    refuse(store, `there is no signal ${quote(name)}: ${real}`);
  });
  for (const [name, { handle, description }] of Object.entries(handlers))
    setHandler(defineSignal(name), handle, { description });
  setHandler(statusQuery, () => reportOf(store.state, Date.now()), STATUS_HELP);
  setHandler(
    logsQuery,
    (attempt, inPlace) => keptLogsOf({ ...store.state.ref, ...store.state.decided }, attempt, inPlace ?? undefined),
    {
      description: 'For `jobset logs --attempt`.',
    },
  );
  return store;
}

function markHeard(store: Store): void {
  store.update((state) => withHeard(state, workflowInfo().historyLength));
}

/** Cancel has no payload, so nothing shows that its sender has the codec's key. A parent showed that at the start. */
export function noteCancel(store: Store): void {
  markHeard(store);
  const { observed, desired } = store.state;
  if (!observed.view.encrypted || workflowInfo().parent || desired.signals.stop) {
    return store.observe((state) => observeSignal(state, { stop: true }));
  }
  store.update((state) => withSignals(state, { cancelSpent: true }));
  refuse(store, `${PLAIN_REFUSED}, such as Cancel; use \`jobset stop\``);
}

/** `suspend` and `resume` edit the spec, which is the one desired state. `restart` and a stop are for `decide`. */
export async function obeySignals(store: Store): Promise<void> {
  const { ref, observed, desired } = store.state;
  const { suspend, restart, stop, cancelSpent = stop } = desired.signals;
  if (observed.view.closed && (stop ?? restart !== undefined)) {
    store.update((state) => withSignals(state, { restart: undefined, stop: undefined, cancelSpent }));
    refuse(store, whyClosed(ref.namespace, workflowInfo().taskQueue));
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
  store.observe((state, now) => announce(withDecided(state, { refusedSignal: message }), event, now));
}
