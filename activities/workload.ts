import type { Resource } from '../kube/client.js';
import { KubeError, unless } from '../kube/errors.js';
import type { PodTemplate, StoredMetadata } from '../model/api/kubernetes.js';
import type { Condition, JobSet } from '../model/api/types.js';
import { clip } from '../model/text.js';
import type { Caller } from './context.js';

export interface Workload {
  metadata: StoredMetadata;
  spec?: { active?: boolean; podSets?: { name: string; template: PodTemplate }[] };
  status?: { conditions?: Condition[]; admissionChecks?: { name: string; state: string; message: string }[] };
}

/** Kueue serves the first from 0.15 on. */
const VERSIONS = ['v1beta2', 'v1beta1'];

/** Undefined if the cluster has no Kueue. */
export async function findWorkloads(
  { kube, call }: Caller,
  { metadata }: JobSet,
): Promise<{ resource: Resource<Workload>; items: Workload[] } | undefined> {
  const options = {
    ...call,
    query: { labelSelector: `kueue.x-k8s.io/job-uid=${metadata.uid}` },
    timeoutMs: 3000,
    tries: 1,
  };
  for (const version of VERSIONS) {
    const resource: Resource<Workload> = { apiVersion: `kueue.x-k8s.io/${version}`, plural: 'workloads' };
    const page = await unless([404], kube.list(resource, metadata, options));
    if (page) return { resource, items: page.items };
  }
  return undefined;
}

/** What Kueue says, on the JobSet's Workload, of why it has not admitted it. */
export async function whyQueued(caller: Caller, jobSet: JobSet): Promise<string | undefined> {
  try {
    const found = await findWorkloads(caller, jobSet);
    if (!found) return 'the cluster has no Kueue';
    return found.items[0] ? clip(reasonIn(found.items[0]), 600) : 'it has no Workload yet';
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    return clip(error.explanation, 600);
  }
}

function reasonIn({ spec, status = {} }: Workload): string {
  if (spec?.active === false) return 'its Workload is deactivated';
  const quota = status.conditions?.find(({ type }) => type === 'QuotaReserved');
  if (quota?.status !== 'True') return quota?.message ?? 'its Workload is in the queue';
  const check = status.admissionChecks?.find(({ state }) => state !== 'Ready');
  return check ? `the admission check ${check.name} is ${check.state}: ${check.message}` : quota.message;
}
