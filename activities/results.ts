import { orNothing } from '../kube/errors.js';
import { RANKS_WITH_RESULTS } from '../model/api/limits.js';
import { COMPLETION_INDEX, JOB_UID_LABEL, Label } from '../model/api/names.js';
import type { ReleaseJobs } from '../model/plan/jobs.js';
import type { Result } from '../model/state/state.js';
import { compareNames } from '../model/text.js';
import type { Task } from './context.js';
import { listPods } from './pods.js';

/** The termination messages of the pods that succeeded, lowest rank first, as far as the pods are still there. */
export async function readResults(task: Task, { namespace, results: jobs = [] }: ReleaseJobs): Promise<Result[]> {
  if (jobs.length === 0) return [];
  const lowest = `,${COMPLETION_INDEX} in (${[...Array(RANKS_WITH_RESULTS).keys()].join()})`;
  const ofJobs = `${JOB_UID_LABEL} in (${jobs.map(({ uid }) => uid).join()})`;
  const labelSelector = ofJobs + (jobs.every(({ indexed }) => indexed) ? lowest : '');
  const pods = await orNothing(
    listPods(task, { namespace, labelSelector, fieldSelector: 'status.phase=Succeeded', cached: true }),
  );
  const counts = new Map<string, number>();
  return (pods ?? [])
    .sort((a, b) => compareNames(a.metadata.name, b.metadata.name))
    .flatMap(({ metadata: { name: pod, labels }, status }) => {
      const role = labels?.[Label.role] ?? '';
      const rank = counts.get(role) ?? 0;
      counts.set(role, rank + 1);
      return (rank < RANKS_WITH_RESULTS ? (status?.containerStatuses ?? []) : []).flatMap(
        ({ name: container, state }) => {
          const message = state?.terminated?.message;
          return message ? { role, pod, container, message } : [];
        },
      );
    });
}
