import { nodes } from '../../model/api/resources.js';
import type { Confirmation } from '../../model/detectors/detector.js';
import { isNodeReady } from '../../model/detectors/lost-node.js';
import type { SymptomOf } from '../../model/detectors/symptom.js';
import { rankOf } from '../diagnose.js';
import type { FencedTask } from '../fence.js';
import { runningPod } from '../old-pods.js';

export async function confirmLostNode(
  fenced: FencedTask,
  symptom: SymptomOf<'NodeLost'>,
): Promise<Confirmation | undefined> {
  const pod = await runningPod(fenced, symptom);
  if (!pod) return undefined;
  const { nodeName: node } = pod.spec;
  const { items } = await fenced.kube.list(
    nodes,
    {},
    { ...fenced.call, query: { fieldSelector: `metadata.name=${node}` } },
  );
  return items.some(isNodeReady)
    ? undefined
    : { confirmed: { cause: { pod: symptom.pod, rank: rankOf(pod, fenced.spec), node } } };
}
