/** The rows of `jobset get`. */
import type { Condition, JobSet } from '../../model/api/types.js';
import { reportFromObject } from '../../model/state/progress.js';
import { holds } from '../../model/state/status.js';
import { clip } from '../../model/text.js';
import { age } from './words.js';

export interface ListStyle {
  allNamespaces?: boolean;
  wide?: boolean;
}

export function header({ allNamespaces, wide }: ListStyle): string[] {
  const columns = ['NAME', 'STATE', 'READY', 'SUCCEEDED', 'RESTARTS', 'AGE'];
  return [...(allNamespaces ? ['NAMESPACE'] : []), ...columns, ...(wide ? ['ROLES', 'MANAGED-BY', 'MESSAGE'] : [])];
}

export function row(jobSet: JobSet, { allNamespaces, wide }: ListStyle, now: number, deleted = false): string[] {
  const { metadata, spec, status } = jobSet;
  const roles = spec.replicatedJobs ?? [];
  const total = roles.reduce((sum, { replicas = 1 }) => sum + replicas, 0);
  const share = (key: 'ready' | 'succeeded'): string =>
    `${(status?.replicatedJobsStatus ?? []).reduce((sum, role) => sum + role[key], 0)}/${total}`;
  const [state, condition] = stateCell(jobSet);
  const more = [
    clip(roles.map(({ name, replicas = 1 }) => `${name}:${replicas}`).join(','), 60) || '<none>',
    spec.managedBy ?? '<none>',
    clip(condition?.message ?? '', 200),
  ];
  return [
    ...(allNamespaces ? [metadata.namespace] : []),
    metadata.name,
    deleted ? 'Deleted' : state,
    share('ready'),
    share('succeeded'),
    String(status?.restarts ?? 0),
    age(metadata.creationTimestamp, now),
    ...(wide ? more : []),
  ];
}

/** The report's state, and two that a list has room for. */
function stateCell(jobSet: JobSet): [string, Condition?] {
  if (jobSet.metadata.deletionTimestamp) return ['Deleting'];
  const { state } = reportFromObject(jobSet);
  const blocked = state !== 'Suspended' && holds(jobSet.status, 'Blocked');
  if (blocked) return ['Blocked', blocked];
  return [state, holds(jobSet.status, state === 'Restarting' ? 'RestartingJobSet' : state)];
}
