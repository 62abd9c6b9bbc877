/** The live read that bears out a hang or a lost node, or does not. What cannot be read bears out nothing. */
import { JOB_UID_LABEL } from '../model/api/names.js';
import { nodes } from '../model/api/resources.js';
import { isNodeReady, type Symptom } from '../model/pods/health.js';
import type { Explanation } from '../model/state/evidence.js';
import type { Preconditions, Reply } from '../model/state/replies.js';
import type { Task } from './context.js';
import { explain, rankOf } from './diagnose.js';
import { type FencedTask, withFence } from './fence.js';
import { mayRunFor } from './old-pods.js';
import { listPods } from './pods.js';
import { readProgress, UnreadableLog } from './progress.js';

const LOG_WAIT_MS = 3000;

/** If it is not confirmed, the workflow asks again now and then, until the watcher takes it back. */
export function checkSymptom(
  task: Task,
  { symptom, ...expected }: Preconditions & { symptom: Symptom },
): Promise<Reply & { confirmed?: Explanation }> {
  return withFence(task, expected, async (fenced) => {
    const confirmed = await confirm(fenced, symptom);
    return confirmed ? { confirmed } : { obstacles: [{}] };
  });
}

async function confirm(fenced: FencedTask, symptom: Symptom): Promise<Explanation | undefined> {
  const { kube, call, owner, spec, view } = fenced;
  const { namespace } = owner;
  const pods = await listPods(fenced, { namespace, labelSelector: `${JOB_UID_LABEL}=${symptom.job}`, cached: true });
  const pod = pods.find((each) => each.metadata.name === symptom.pod && mayRunFor([symptom.job], each));
  if (!pod) return undefined;

  if (symptom.reason === 'NodeLost') {
    const query = { fieldSelector: `metadata.name=${pod.spec.nodeName}` };
    const { items } = await kube.list(nodes, {}, { ...call, query });
    const cause = { pod: symptom.pod, rank: rankOf(pod, spec), node: pod.spec.nodeName };
    return items.some(isNodeReady) ? undefined : { cause };
  }

  const window = { namespace, pattern: view.options.progressPattern, ms: symptom.forMs };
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
  return { cause: { lastLines }, logs };
}
