import { signsOf } from '../../model/api/node-warnings.js';
import { nodes } from '../../model/api/resources.js';
import type { Confirmation } from '../../model/detectors/detector.js';
import type { SymptomOf } from '../../model/detectors/symptom.js';
import { bystander } from '../../model/pods/suspects.js';
import type { FencedTask } from '../fence.js';
import { runningPod } from '../old-pods.js';

export async function confirmNodeWarning(
  fenced: FencedTask,
  symptom: SymptomOf<'NodeWarning'>,
): Promise<Confirmation | undefined> {
  const query = { fieldSelector: `metadata.name=${symptom.node}` };
  const [pod, { items }] = await Promise.all([
    runningPod(fenced, symptom),
    fenced.kube.list(nodes, {}, { ...fenced.call, query }),
  ]);
  if (!pod || !items.flatMap(signsOf).includes(symptom.sign)) return undefined;
  return { confirmed: { witnesses: [{ ...bystander(pod).witness, nodeWarning: symptom.sign }] } };
}
