/** What becomes of a request that fails. */
import { KubeError } from '../kube/errors.js';
import { namespaces } from '../model/api/resources.js';
import type { JobSetRef } from '../model/api/types.js';
import { digest } from '../model/digest.js';
import type { RequestFailure } from '../model/state/steps.js';
import type { Task } from './context.js';
import { postEvent } from './events.js';

/** A request that fails while another succeeds, as behind a dead webhook, will not be mended by waiting. */
export async function kindOf({ kube, call }: Task, error: KubeError): Promise<RequestFailure> {
  if (error.code === 401 || error.code === 429) return 'Outage';
  if (!error.passing) return 'Refused';
  return kube.get(namespaces, { name: 'kube-system' }, { ...call, timeoutMs: 2000, tries: 1 }).then(
    () => 'Refused',
    () => 'Outage',
  );
}

/** For work on a JobSet whose status no workflow writes: one that has ended, or is yet to be taken up. */
export async function namingFailures<T>(task: Task, jobSet: JobSetRef, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof KubeError && (await kindOf(task, error)) === 'Refused') {
      const id = digest([error.request, error.code]);
      await postEvent(task, jobSet, { id, type: 'Warning', reason: 'RequestFailed', message: error.explanation });
    }
    throw error;
  }
}
