/** All that a JobSet's workflow knows. It is a value, and each of its parts is changed by the file of that name alone. */
import type { JobSetRef } from '../api/types.js';
import type { Decided } from './decided.js';
import type { Desired } from './desired.js';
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

/** What a decision may depend on besides the state. */
export type Context = Readonly<{
  now: number;
  /** False only while a history of the first release is replayed. Ask last, as asking marks the history: see docs/upgrades.md. */
  patched(): boolean;
}>;

export function isDeleted({ observed }: State): boolean {
  return observed.gone ?? observed.view.deleting ?? false;
}

/** This workflow is to touch the JobSet no more, although it has not ended. */
export function isDismissed(state: State): boolean {
  const { view, settings } = state.observed;
  return isDeleted(state) || view.foreign === true || (settings.kubernetesOnly && state.desired.signals.stop === true);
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
