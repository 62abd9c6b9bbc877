/** What is turned down, whoever asks and by either way in. */
import { withDefaults } from '../model/api/defaults.js';
import { isUnderKueue } from '../model/api/kueue.js';
import { KUEUE_LABEL } from '../model/api/names.js';
import { notAllowed, type Refusal } from '../model/api/requests.js';
import type { JobSet, JobSetManifest } from '../model/api/types.js';
import { otherTaskQueue } from './assignment.js';
import type { Caller } from './context.js';

export function refuseNamespace({ settings: { namespaces } }: Caller, namespace: string): Refusal | undefined {
  if (!namespaces || namespaces.includes(namespace)) return undefined;
  return notAllowed(
    `the workers of this task queue do not serve the namespace "${namespace}"; they serve ${namespaces.join(', ')}`,
  );
}

export function refuseChange(
  { settings, ownership }: Caller,
  { metadata, spec }: JobSetManifest,
  exists = true,
): Refusal | undefined {
  const other = otherTaskQueue(metadata, settings.taskQueue);
  if (other)
    return notAllowed(`the JobSet is run by the workers of the task queue "${other}"; give that as --task-queue`);
  if (ownership.isOurs(spec.managedBy) || (!exists && !spec.managedBy)) return undefined;
  return notAllowed(`the JobSet is managed by ${spec.managedBy ?? "upstream's controller"}, not by temporal-jobset`);
}

/** Kueue would undo a suspension at once, and would suspend again what it has not admitted. */
export function refuseSuspension({ metadata, spec }: JobSet, suspend: boolean): Refusal | undefined {
  if ((spec.suspend ?? false) === suspend || !isUnderKueue(metadata, withDefaults(spec, metadata.name)))
    return undefined;
  const queue = metadata.labels?.[KUEUE_LABEL] ?? 'default';
  if (!suspend) {
    return notAllowed(`the JobSet is in Kueue's queue "${queue}", and only Kueue may resume it, once it is admitted`);
  }
  const kubectl = `kubectl -n ${metadata.namespace}`;
  const workload = `$(${kubectl} get workloads -l kueue.x-k8s.io/job-uid=${metadata.uid} -o name)`;
  return notAllowed(
    'Kueue has admitted the JobSet, and would resume it at once. Deactivate its Workload instead: ' +
      `${kubectl} patch ${workload} --type merge -p '{"spec":{"active":false}}'`,
  );
}
