import type { Confirmation } from '../../model/detectors/detector.js';
import type { SymptomOf } from '../../model/detectors/symptom.js';
import { explain } from '../diagnose.js';
import type { FencedTask } from '../fence.js';
import { runningPod } from '../old-pods.js';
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
  const isSilent = await Promise.all(symptom.logs.map((log) => readProgress(fenced, window, log))).then(
    (reads) => !reads.some(({ progress }) => progress),
    (error: unknown) => {
      if (!(error instanceof UnreadableLog)) throw error;
      return false;
    },
  );
  if (!isSilent) return undefined;
  // The first pod that was read shows where the run stood. It need not be the one that hung.
  const witness = { pod, cause: { container: symptom.logs[0]?.container }, how: 'failed', at: Infinity } as const;
  const inquiry = { spec, keepLogs: view.options.keepLogs !== 'off', waitMs: LOG_WAIT_MS };
  const { cause: { lastLines } = {}, logs } = await explain(fenced, [witness], inquiry);
  return { confirmed: { cause: { lastLines }, logs } };
}
