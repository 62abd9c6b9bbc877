/** Sends the messages that are due. Each is then another workflow's to deliver, so no receiver holds up this one. */
import { compose } from '../../model/messages/compose.js';
import { noteTold, occasionsOf, receiversOf } from '../../model/messages/due.js';
import { statusOf } from '../../model/state/recorded.js';
import { runLocally, runUntilDone } from '../activities.js';
import { clock } from '../clock.js';
import type { Store } from './store.js';

export async function tell(store: Store): Promise<void> {
  const hasEnded = statusOf(store.state).terminalState !== undefined;
  for (const occasion of occasionsOf(store.state).filter(({ dueAt }) => hasEnded || dueAt <= clock())) {
    const message = store.ask((state, now) => compose(state, occasion, now));
    const input = { ...store.state.ref, receivers: receiversOf(store.state), message };
    await runLocally('sendMessage', `send the message that it is ${occasion.kind}`, input, runUntilDone);
    store.observe((state, now) => noteTold(state, occasion, now));
  }
}
