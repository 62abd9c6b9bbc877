/** What the JobSet object has of the ledger and the status. */
import type { JobSetStatus } from '../api/types.js';
import { withDecided } from './decided.js';
import { observe } from './observed.js';
import type { RecordInput, RecordReply } from './replies.js';
import { dropRetries } from './retries.js';
import type { Recorded, State } from './state.js';

export function withRecorded(state: State, change: Partial<Recorded>): State {
  return { ...state, recorded: { ...state.recorded, ...change } };
}

/** The status that the object has or, if it takes none, should have. */
export function statusOf({ recorded }: State): JobSetStatus {
  return (recorded.unrecorded ?? recorded).status;
}

export type Write = Readonly<{
  input: RecordInput;
  /** It is not in the input if the object has it already. */
  status: JobSetStatus;
  /** A TTL of 0 can remove the JobSet before an activity that lost its reply looks again. */
  mayExpire: boolean;
}>;

export function isStored({ jobSet, ledgerStored, statusStored }: RecordReply): boolean {
  return jobSet !== null && ledgerStored && statusStored;
}

export function afterWrite(before: State, write: Write, reply: RecordReply, now: number): State {
  const { input, status } = write;
  const { jobSet } = reply;
  const revision = before.recorded.revision + Number(input.ledger !== undefined && reply.ledgerStored);
  let state = observe(withRecorded(before, { revision }), { jobSet }, now);
  if (!jobSet) return write.mayExpire ? withRecorded(state, { status }) : state;
  if (!isStored(reply)) return state;
  if (input.status) state = withRecorded(state, { status, statusDigest: jobSet.statusDigest });
  // A signal may have added one meanwhile.
  const events = state.decided.events.filter((event) => !input.milestones.includes(event));
  return input.regardless ? state : withDecided(state, { unstored: undefined, events });
}

/** The object says all that the workflow knows. */
export function allRecorded(state: State): State {
  const unblocked = dropRetries(state, ({ step, failure }) => step === 'record' && failure);
  return withRecorded(unblocked, { unrecorded: undefined });
}
