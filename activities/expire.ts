import { jobSets } from '../model/api/resources.js';
import type { JobSet, JobSetRef } from '../model/api/types.js';
import { holds } from '../model/state/status.js';
import { settleClaims } from './claims.js';
import type { Task } from './context.js';
import { namingFailures } from './failures.js';
import { getJobSet, inspect } from './read.js';

/** When the TTL of a finished JobSet runs out. */
export function expiresAt({ spec, status }: JobSet): number | undefined {
  const ended = status?.terminalState && holds(status, status.terminalState);
  if (!ended || spec.ttlSecondsAfterFinished === undefined) return undefined;
  return Date.parse(ended.lastTransitionTime) + spec.ttlSecondsAfterFinished * 1000;
}

/** Deletes the JobSet if its TTL has run out. Gives how long to wait if it has not, and null if nothing is left to do. */
export async function expire(task: Task, ref: JobSetRef): Promise<number | null> {
  const jobSet = await getJobSet(task, ref);
  if (!jobSet || jobSet.metadata.deletionTimestamp || inspect(task, jobSet).view.foreign) return null;
  const at = expiresAt(jobSet);
  if (at === undefined) return null;
  if (at > Date.now()) return at - Date.now();
  await namingFailures(task, ref, settleClaims(task, jobSet));
  await namingFailures(task, ref, task.kube.delete(jobSets, ref, { propagationPolicy: 'Foreground' }, task.call));
  return null;
}
