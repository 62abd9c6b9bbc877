import type { Pod } from '../../model/api/kubernetes.js';
import { Label } from '../../model/api/names.js';
import type { Confirmation } from '../../model/detectors/detector.js';
import { podsToRead } from '../../model/detectors/hang.js';
import type { ReadLog, SymptomOf } from '../../model/detectors/symptom.js';
import { viewPod } from '../../model/pods/pod-view.js';
import { explain } from '../diagnose.js';
import type { FencedTask } from '../fence.js';
import { runningPod } from '../old-pods.js';
import { listPods } from '../pods.js';
import { readProgress, UnreadableLog } from '../progress.js';

const LOG_WAIT_MS = 3000;

export async function confirmHang(
  fenced: FencedTask,
  symptom: SymptomOf<'NoProgress'>,
): Promise<Confirmation | undefined> {
  const { owner, spec, view } = fenced;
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
  if (!isSilent) return undefined;
  // The first pod that was read shows where the run stood. It need not be the one that hung.
  const witness = { pod, cause: { container: symptom.logs[0]?.container }, how: 'failed', at: Infinity } as const;
  const inquiry = { spec, keepLogs: view.options.keepLogs !== 'off', waitMs: LOG_WAIT_MS };
  const { cause: { lastLines } = {}, logs: kept } = await explain(fenced, [witness], inquiry);
  return { confirmed: { cause: { lastLines }, logs: kept } };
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
