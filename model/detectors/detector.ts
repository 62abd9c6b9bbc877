/** What the workflow needs of a detector. docs/architecture.md has its other parts. */
import type { Reply } from '../state/replies.js';
import type { State } from '../state/state.js';
import type { Witness } from '../verdict/witness.js';
import type { Reason, SymptomOf } from './symptom.js';

/** What the live read found that confirmed a symptom. With no `witnesses`, the Job's pods are asked as they are deleted. */
export type Finding = Readonly<{ why?: string; witnesses?: Witness[] }>;

/** The reply of the activity that makes that read. */
export type Confirmation = Reply & Readonly<{ confirmed?: Finding }>;

export interface Detector<R extends Reason> {
  /** The symptom, if the options in force call for acting on it now. */
  suspect(state: State, now: number): SymptomOf<R> | undefined;
  /** When `suspect` may give one although no news has come. */
  dueAt?(state: State): number[];
  /** Of the activity that confirms it. */
  summary: string;
  /** The symptom stands if the API server refuses that activity's reads for good. */
  standsUnconfirmed?: true;
  /** The message of the Job's failure. */
  describe(symptom: SymptomOf<R>, finding: Finding): string;
  /** What else is decided along with that failure. */
  prepare?(state: State, symptom: SymptomOf<R>, now: number): State;
}
