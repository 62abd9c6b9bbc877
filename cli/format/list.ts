/** The rows of `jobset get`. */
import { holds } from '../../model/status.js';
import { clip } from '../../model/text.js';
import type { Condition, JobSet } from '../../model/types.js';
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
  const [state, condition] = stateOf(jobSet);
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

/** The first of these conditions that holds names the state. */
const STATES = {
  Completed: 'Completed',
  Failed: 'Failed',
  Suspended: 'Suspended',
  Blocked: 'Blocked',
  RestartingJobSet: 'Restarting',
};

function stateOf({ metadata, status }: JobSet): [string, Condition?] {
  if (metadata.deletionTimestamp) return ['Deleting'];
  for (const [type, state] of Object.entries(STATES)) {
    const condition = holds(status, type);
    if (condition) return [state, condition];
  }
  return [status?.replicatedJobsStatus ? 'Running' : 'Pending'];
}
