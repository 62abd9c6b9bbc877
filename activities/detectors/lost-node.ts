import type { Confirmation } from '../../model/detectors/detector.js';
import type { SymptomOf } from '../../model/detectors/symptom.js';
import { bystander } from '../../model/pods/suspects.js';
import type { FencedTask } from '../fence.js';
import { onLostNodes } from '../nodes.js';
import { runningPod } from '../old-pods.js';

export async function confirmLostNode(
  fenced: FencedTask,
  symptom: SymptomOf<'NodeLost'>,
): Promise<Confirmation | undefined> {
  const pod = await runningPod(fenced, symptom);
  const [lost] = pod ? await onLostNodes(fenced, [bystander(pod).witness]) : [];
  return lost && { confirmed: { witnesses: [{ ...lost, nodeLostAt: symptom.since }] } };
}
