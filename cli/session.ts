/** What the commands that talk to Temporal share: a client, Ctrl-C, and the names of JobSets. */
import { setMaxListeners } from 'node:events';
import type { JobSetClient, JobSetReport } from '../client/index.js';
import { API_GROUP } from '../model/api/names.js';
import { standingOf } from '../model/api/words.js';
import { CommandError } from './errors.js';
import { type ClientFlags, temporalSource } from './flags.js';
import { isTerminal, note } from './terminal.js';

export interface Session {
  client: JobSetClient;
  /** Aborts at Ctrl-C. */
  signal: AbortSignal;
  /** What to tell the user if they press Ctrl-C from now on. */
  ifInterrupted?: string;
  /** Where news of an outage goes. */
  note: (line: string) => void;
}

const INTERRUPTS = { SIGINT: 130, SIGTERM: 143 };
const OUTAGE_NOTE_MS = 30_000;

export async function withSession(flags: ClientFlags, work: (session: Session) => Promise<void>): Promise<void> {
  const interrupt = new AbortController();
  setMaxListeners(0, interrupt.signal);
  for (const [name, exitCode] of Object.entries(INTERRUPTS)) {
    // Not `once`: npx passes on the Ctrl-C that the terminal has already sent.
    process.on(name, () => interrupt.abort(new CommandError('', exitCode)));
  }
  let session: Session | undefined;
  let notedAt = -Infinity;
  const onOutage = ({ message }: Error): void => {
    if (performance.now() - notedAt < OUTAGE_NOTE_MS) return;
    notedAt = performance.now();
    session?.note(`still waiting: ${message}`);
  };
  try {
    const { JobSetClient } = await import('../client/index.js');
    const { signal } = interrupt;
    const { taskQueue, namespace, kubeconfig, context, via } = flags;
    const options = { taskQueue, namespace, kubeconfig, context, via, signal, onOutage };
    session = { client: await JobSetClient.connect({ ...temporalSource(flags), ...options }), signal, note };
    await work(session);
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
    // Past the ^C that the terminal has echoed.
    if (isTerminal(process.stderr)) note('');
    if (session?.ifInterrupted) note(session.ifInterrupted);
    throw interrupt.signal.reason;
  } finally {
    await session?.client.close();
  }
}

export function reference({ name }: { name: string }): string {
  return `jobset/${name}`;
}

/** For a line that says what was done. Where -n named the namespace, that goes without saying. */
export function where({ namespace }: { namespace: string }, flags: { namespace?: string }): string {
  return flags.namespace === undefined ? ` in namespace ${namespace}` : '';
}

/** Takes a name also as `-o name` and kubectl print it. */
export function nameOf(argument: string): string {
  return argument.replace(new RegExp(`^jobsets?(\\.${API_GROUP})?/`), '');
}

/** For a wait, which would otherwise look like a long run. */
export function noteHold(report: JobSetReport): void {
  note(`${reference(report)} ${standingOf(report)}; see \`jobset describe ${report.name} -n ${report.namespace}\``);
}

export function stillRunning(jobSets: { namespace: string; name: string }[]): string {
  const [first] = jobSets;
  if (!first || jobSets.length > 1) return 'Detached. The JobSets still run; see `jobset get`.';
  const target = `${first.name} -n ${first.namespace}`;
  return `Detached. The JobSet still runs: \`jobset wait ${target}\` waits for it, \`jobset stop ${target}\` ends it.`;
}
