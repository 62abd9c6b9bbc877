import type { Resource } from '../kube/client.js';
import { KubeError, unless } from '../kube/errors.js';
import type { Condition, JobSet } from '../model/api/types.js';
import { clip } from '../model/text.js';
import type { Task } from './context.js';

interface Workload {
  spec?: { active?: boolean };
  status?: { conditions?: Condition[]; admissionChecks?: { name: string; state: string; message: string }[] };
}

/** Kueue serves the first from 0.15 on. */
const VERSIONS = ['v1beta2', 'v1beta1'];

/** What Kueue says, on the JobSet's Workload, of why it has not admitted it. */
export async function whyQueued({ kube, call }: Task, { metadata }: JobSet): Promise<string | undefined> {
  const options = {
    ...call,
    query: { labelSelector: `kueue.x-k8s.io/job-uid=${metadata.uid}` },
    timeoutMs: 3000,
    tries: 1,
  };
  try {
    for (const version of VERSIONS) {
      const workloads: Resource<Workload> = { apiVersion: `kueue.x-k8s.io/${version}`, plural: 'workloads' };
      const page = await unless([404], kube.list(workloads, metadata, options));
      if (page) return page.items[0] ? clip(reasonIn(page.items[0]), 600) : 'it has no Workload yet';
    }
    return 'the cluster has no Kueue';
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
