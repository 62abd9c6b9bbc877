/** Reads a Job that seems to be late, and finds out why. The workflow fails it only if it is still not ready. */
import { KubeError } from '../../kube/errors.js';
import { JOB_UID_LABEL } from '../../model/api/names.js';
import { jobs } from '../../model/api/resources.js';
import type { Confirmation } from '../../model/detectors/detector.js';
import type { SymptomOf } from '../../model/detectors/symptom.js';
import { viewPod } from '../../model/pods/pod-view.js';
import { describeWait, isFault, waitsOf, warningIn } from '../../model/pods/waits.js';
import { clip } from '../../model/text.js';
import { outcomeOf } from '../batch.js';
import type { FencedTask } from '../fence.js';
import { eventsOf, listPods } from '../pods.js';
import { addressOf, type JobAddress } from '../release.js';
import { roleOf } from '../renderer.js';
import { isUnwritten } from '../../model/api/options.js';

/** Undefined if its pods are ready, and only the Job's status is behind, as it is after an outage, or if it may wait on. */
async function whyNotReady(task: FencedTask, job: JobAddress, wanted: number): Promise<string | undefined> {
  const { namespace } = job;
  const pods = (await listPods(task, { namespace, labelSelector: `${JOB_UID_LABEL}=${job.uid}` })).map(viewPod);
  if (
    pods.filter(({ phase, wait, wasReady }) => phase === 'Succeeded' || (phase === 'Running' && wasReady && !wait))
      .length >= wanted
  )
    return undefined;
  const { uid } = pods.find(({ wait }) => wait && isFault(wait)) ?? pods.find(({ wait }) => wait) ?? job;
  const events = await eventsOf(task, { namespace, uid });
  // The kubelet pulls only once the volumes and the network are there, so earlier warnings of those are past.
  const pulls = events.some(({ reason }) => reason === 'Pulling');
  const warning = events.map(warningIn).findLast((each) => each && (!pulls || each.reason === 'Unhealthy'));
  const waits = waitsOf([{ ...job, parallelism: Infinity, pods }], (each) => (each === uid ? warning : undefined));
  const wait = waits.find(isFault);
  if (wait ?? isUnwritten(task.view.options, 'startupTimeout')) return wait && describeWait(wait);
  return waits[0] ? describeWait(waits[0]) : 'its pods have not all been created';
}

export async function confirmLateStart(
  fenced: FencedTask,
  { position }: SymptomOf<'StartupTimeout'>,
): Promise<Confirmation> {
  const address = addressOf(fenced.owner, position);
  const { parallelism = 1, completions = parallelism } = roleOf(fenced, position).template.spec;
  const why = await whyNotReady(fenced, address, Math.min(parallelism, completions)).catch((error: unknown) => {
    if (error instanceof KubeError) return error.explanation;
    throw error;
  });
  const live = await fenced.kube.get(jobs, address, fenced.call);
  const { job, vanished } = outcomeOf(position, live?.metadata.uid === address.uid ? live : undefined);
  return {
    ...(why ? { confirmed: { why: clip(why, 400) } } : { obstacles: [{}] }),
    jobs: job && [job],
    vanished: vanished && [vanished],
  };
}
