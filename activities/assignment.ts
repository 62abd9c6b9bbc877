/** A JobSet has one installation, which its label names by the task queue. */
import { KubeError, unless } from '../kube/errors.js';
import type { Metadata } from '../model/api/kubernetes.js';
import { TASK_QUEUE_LABEL, taskQueueLabel } from '../model/api/names.js';
import { jobSets } from '../model/api/resources.js';
import type { JobSet, JobSetName } from '../model/api/types.js';
import type { Version } from '../model/api/versions.js';
import type { Caller } from './context.js';

export function taskQueueOf({ labels }: Metadata): string | undefined {
  return labels?.[TASK_QUEUE_LABEL] || undefined;
}

/** The task queue that runs the JobSet, if it is not this one. */
export function otherTaskQueue(metadata: Metadata, taskQueue: string): string | undefined {
  const named = taskQueueOf(metadata);
  return named === taskQueueLabel(taskQueue) ? undefined : named;
}

/** Throws unless the object is still at that version. */
export function putLabel({ kube, call, settings }: Caller, name: JobSetName, version: Version): Promise<JobSet> {
  const labels = { [TASK_QUEUE_LABEL]: taskQueueLabel(settings.taskQueue) };
  const patch = { metadata: { resourceVersion: String(version), labels } };
  return kube.patch(jobSets, name, 'merge', patch, { ...call, timeoutMs: 3000, tries: 1 });
}

/** Gives false if the object has changed since it was read, as when another installation was faster. */
export async function assign(caller: Caller, { metadata }: JobSet): Promise<boolean> {
  if (taskQueueOf(metadata)) return true;
  return unless([404, 409], putLabel(caller, metadata, metadata.resourceVersion)).then(Boolean, (error: unknown) => {
    // A JobSet runs even if the cluster takes no write of it, and its workflow names that.
    if (error instanceof KubeError) return true;
    throw error;
  });
}
