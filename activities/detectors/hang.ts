import type { Pod } from '../../model/api/kubernetes.js';
import { Label } from '../../model/api/names.js';
import type { Confirmation } from '../../model/detectors/detector.js';
import { podsToRead } from '../../model/detectors/hang.js';
import type { ReadLog, SymptomOf } from '../../model/detectors/symptom.js';
import { viewPod } from '../../model/pods/pod-view.js';
import type { FencedTask } from '../fence.js';
import { runningPod } from '../old-pods.js';
import { listPods } from '../pods.js';
import { readProgress, UnreadableLog } from '../progress.js';

export async function confirmHang(
  fenced: FencedTask,
  symptom: SymptomOf<'NoProgress'>,
): Promise<Confirmation | undefined> {
  const { owner, view } = fenced;
  const pod = await runningPod(fenced, symptom);
  if (!pod) return undefined;
  const window = { namespace: owner.namespace, pattern: view.options.progressPattern, ms: symptom.forMs };
  const logs = [...symptom.logs, ...(symptom.more ? await unlistedLogs(fenced, symptom, pod) : [])];
  const isSilent = await Promise.all(logs.map((log) => readProgress(fenced, window, log))).then(
    (reads) => !reads.some(({ matched, rotated }) => matched || rotated),
    (error: unknown) => {
      if (!(error instanceof UnreadableLog)) throw error;
      return false;
    },
  );
  return isSilent ? { confirmed: {} } : undefined;
}

/** A symptom lists a few logs, and any other of the attempt may have shown progress since. */
async function unlistedLogs(
  fenced: FencedTask,
  { logs }: SymptomOf<'NoProgress'>,
  { metadata }: Pod,
): Promise<ReadLog[]> {
  const labelSelector = [Label.jobSetUid, Label.attempt].map((label) => `${label}=${metadata.labels?.[label]}`).join();
  const pods = await listPods(fenced, { namespace: metadata.namespace, labelSelector, cached: true });
  return podsToRead(pods.map(viewPod), fenced.view.options.progressRole)
    .filter(({ name }) => !logs.some(({ pod }) => pod === name))
    .map(({ name: pod, container }) => ({ pod, container }));
}
