/** The rows of `jobset get`. */
import { AWAITING_KUEUE } from '../../model/api/kueue.js';
import type { JobSet } from '../../model/api/types.js';
import { briefCause, culpritClause, fatalCause } from '../../model/api/words.js';
import { storedLedger } from '../../model/state/annotation.js';
import { reportFromObject } from '../../model/state/progress.js';
import { holds } from '../../model/state/status.js';
import { clip } from '../../model/text.js';
import { age } from './words.js';
import { readOptions } from '../../model/api/options.js';
import { progressOf } from '../../model/training/goodput.js';
import { countsSteps, seriesOn } from '../../model/training/series.js';
import { lossOf, rateOf } from './steps.js';

export const STATES = [
  'Pending',
  'Running',
  'Suspended',
  'Restarting',
  'Blocked',
  'Held',
  'Completed',
  'Failed',
  'Deleting',
];

export interface ListStyle {
  allNamespaces?: boolean;
  wide?: boolean;
  /** With the step, the rate and the loss. */
  steps?: boolean;
}

export function header({ allNamespaces, wide, steps }: ListStyle): string[] {
  const columns = ['NAME', 'STATE', 'READY', 'SUCCEEDED', 'RESTARTS', 'AGE'];
  return [
    ...(allNamespaces ? ['NAMESPACE'] : []),
    ...columns,
    ...(steps ? ['STEP', 'RATE', 'LOSS'] : []),
    ...(wide ? ['ROLES', 'MANAGED-BY', 'MESSAGE'] : ['REASON']),
  ];
}

export function row(jobSet: JobSet, { allNamespaces, wide, steps }: ListStyle, now: number, deleted = false): string[] {
  const { metadata, spec, status } = jobSet;
  const roles = spec.replicatedJobs ?? [];
  const total = roles.reduce((sum, { replicas = 1 }) => sum + replicas, 0);
  const share = (key: 'ready' | 'succeeded'): string =>
    `${(status?.replicatedJobsStatus ?? []).reduce((sum, role) => sum + role[key], 0)}/${total}`;
  const [state, reason = '', message = reason] = standingOf(jobSet);
  const more = [
    clip(roles.map(({ name, replicas = 1 }) => `${name}:${replicas}`).join(','), 60) || '<none>',
    spec.managedBy ?? '<none>',
    clip(message, 400),
  ];
  return [
    ...(allNamespaces ? [metadata.namespace] : []),
    metadata.name,
    deleted ? 'Deleted' : state,
    share('ready'),
    share('succeeded'),
    String((status?.restarts ?? 0) + (storedLedger(jobSet)?.inPlace?.restarts ?? 0)),
    age(metadata.creationTimestamp, now),
    ...(steps ? stepCells(jobSet) : []),
    ...(wide ? more : [deleted ? '' : clip(reason, 100)]),
  ];
}

/** Whether its steps are counted. Until the worker has taken it up, the annotations say. */
export function hasSteps(jobSet: JobSet): boolean {
  return countsSteps(storedLedger(jobSet)?.options ?? readOptions(jobSet.metadata.annotations).options);
}

function stepCells(jobSet: JobSet): string[] {
  const series = seriesOn(jobSet);
  const progress = series && progressOf(series);
  return [progress?.step?.toString(), progress && rateOf(progress), progress && lossOf(progress)].map(
    (cell) => cell ?? '-',
  );
}

/** The report's state or one of two that a list has room for, and why: in brief, and at length. */
export function standingOf(jobSet: JobSet): [state: string, reason?: string, message?: string] {
  if (jobSet.metadata.deletionTimestamp) return ['Deleting'];
  const report = reportFromObject(jobSet, {}, Date.now());
  const { state, waitingFor } = report;
  if (waitingFor === AWAITING_KUEUE) return [state, 'waiting for Kueue'];
  const blocked = state !== 'Suspended' && holds(report, 'Blocked');
  if (blocked) return ['Blocked', blocked.reason, blocked.message];
  const held = holds(report, 'Held');
  if (held) return [state, held.reason, held.message];
  const trouble = holds(report, 'PodsNotReady') ?? holds(report, 'Stalled') ?? holds(report, 'Slow');
  if (trouble) return [state, trouble.type === 'PodsNotReady' ? trouble.reason : trouble.type, trouble.message];
  const { reason, message } = holds(report, state === 'Restarting' ? 'RestartingJobSet' : state) ?? {};
  const cause = fatalCause(report);
  return [
    state,
    state === 'Failed' ? (cause ? briefCause(cause) : reason) : '',
    (message ?? '') + culpritClause(report),
  ];
}
