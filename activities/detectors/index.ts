/** The live read that confirms a symptom, or does not. What cannot be read confirms nothing. */
import type { Confirmation } from '../../model/detectors/detector.js';
import type { Reason, Symptom, SymptomOf } from '../../model/detectors/symptom.js';
import type { Preconditions } from '../../model/state/replies.js';
import type { Task } from '../context.js';
import { type FencedTask, withFence } from '../fence.js';
import { confirmHang } from './hang.js';
import { confirmLateStart } from './late-start.js';
import { confirmLostNode } from './lost-node.js';
import { confirmNodeWarning } from './node-warning.js';

type Confirm<R extends Reason> = (fenced: FencedTask, symptom: SymptomOf<R>) => Promise<Confirmation | undefined>;

const CONFIRM: { [R in Reason]: Confirm<R> } = {
  StartupTimeout: confirmLateStart,
  NodeLost: confirmLostNode,
  NodeWarning: confirmNodeWarning,
  NoProgress: confirmHang,
};

/** If it is not confirmed, the workflow asks again now and then, for as long as the symptom lasts. */
export function checkSymptom(
  task: Task,
  { symptom, ...expected }: Preconditions & { symptom: Symptom },
): Promise<Confirmation> {
  const confirm = CONFIRM[symptom.reason] as Confirm<Reason>;
  return withFence(task, expected, async (fenced) => (await confirm(fenced, symptom)) ?? { obstacles: [{}] });
}
