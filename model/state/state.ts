/** All that a JobSet's workflow knows. It is a value, and each of its parts is changed by the file of that name alone. */
import type { JobSetRef } from '../api/types.js';
import type { Decided } from './decided.js';
import type { Desired } from './desired.js';
import { hasBarrier } from './ledger.js';
import type { Observed } from './observed.js';
import type { Recorded } from './recorded.js';
import type { Retry } from './retries.js';

export type State = Readonly<{
  ref: JobSetRef;
  observed: Observed;
  desired: Desired;
  decided: Decided;
  recorded: Recorded;
  retries: readonly Retry[];
}>;

/** Each stands for the changes of one release: see docs/upgrades.md. The first is the default. */
export type Patch = 'real-clusters' | 'closed-namespaces';

/** What a decision may depend on besides the state. */
export type Context = Readonly<{
  now: number;
  /** False only while a history from before the patch is replayed. Ask last, as asking marks the history. */
  patched(patch?: Patch): boolean;
}>;

export function isDeleted({ observed }: State): boolean {
  return observed.gone ?? observed.view.deleting ?? false;
}

/** This workflow is to touch the JobSet no more, although it has not ended. */
export function isDismissed(state: State): boolean {
  const { view, settings } = state.observed;
  return isDeleted(state) || view.foreign === true || (settings.kubernetesOnly && state.desired.signals.stop === true);
}

/** A signal counts only where Temporal is let in. */
export function isAskedToStop({ observed: { view }, desired }: State): boolean {
  return view.command?.stop ?? (desired.signals.stop === true && !view.closed);
}

/** Gives the reason, which may be empty, if the present attempt is to be left. */
export function askedRestart({ observed: { view, settings }, desired, decided }: State): string | undefined {
  const signals = view.closed || settings.kubernetesOnly ? undefined : desired.signals;
  const asked = [view.command, signals].find((each) => each?.restart === decided.ledger.restarts);
  return asked && (asked.reason ?? '');
}

/** What the workflow says outside of payloads, as in a failure's message, is neither sealed nor encrypted. */
export function isConfidential({ observed: { view } }: State): boolean {
  return Boolean(view.closed ?? view.encrypted);
}

export function isBlocking({ desired: { spec }, observed: { view } }: State): boolean {
  return spec.failurePolicy ? hasBarrier(spec) : view.blocksByDefault === true;
}

export function isOver(state: State): boolean {
  return isDismissed(state) || state.recorded.status.terminalState !== undefined;
}

/** The object holds decisions that this run did not make, as after a Reset or a workflow task that was lost. */
export function isBehind({ observed: { view }, recorded, decided }: State): boolean {
  return view.revision > recorded.revision || (view.finished === true && !decided.ledger.end);
}

export function isEdited({ observed, desired }: State): boolean {
  // A restart may bring in what was refused without one.
  const mayPassNow = desired.refusedEdit.length > 0 && observed.view.restartedAt !== desired.judgedWith;
  return observed.view.generation > desired.generation || mayPassNow;
}

/** The annotation `restarted-at` has a value that is yet to be acted on. */
export function isRestartAnnotated({ observed: { view }, decided }: State): boolean {
  return view.restartedAt !== undefined && view.restartedAt !== decided.ledger.restartedAt;
}

/** The last read of the cluster failed. */
export function isUnread({ retries }: State): boolean {
  return retries.some(({ step }) => step === 'read');
}
