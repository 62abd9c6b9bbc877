/** The page of `jobset describe`. Its length depends on the roles, never on the number of Jobs. */
import { BOOKKEEPING, jobName, PREFIX } from '../../model/api/names.js';
import type { JobSetReport, RoleReport } from '../../model/api/report.js';
import type { JobSet } from '../../model/api/types.js';
import { describeWait } from '../../model/pods/waits.js';
import { holds } from '../../model/state/status.js';
import { clip, count } from '../../model/text.js';
import { type Colors, printable } from '../terminal.js';
import { aftermathLines, causeLines } from './failure.js';
import { labelOf, timeLine } from './history.js';
import { groupsOf, type JobGroup, sizeOf } from './roles.js';
import { Table } from './table.js';
import { age, paint } from './words.js';
import { formatOptions } from '../../model/api/options.js';
import { storedLedger } from '../../model/state/annotation.js';
import { goodputLines, progressLine } from './steps.js';

const MOST_RANGES = 8;
const MOST_ROLES = 50;
const LONGEST_MESSAGE = 500;

export function describe(jobSet: JobSet, report: JobSetReport, colors: Colors, now: number): string[] {
  const { labels = {}, annotations = {}, creationTimestamp, deletionTimestamp } = jobSet.metadata;
  const ending = holds(report, report.state);
  const options = Object.entries(annotations).filter(([key]) => key.startsWith(PREFIX) && !BOOKKEEPING.includes(key));
  const stored = storedLedger(jobSet)?.options ?? {};
  const implied = formatOptions(stored).filter((each) => !(PREFIX + each.split('=')[0] in annotations));
  const failed = report.attempts.findLast(({ cause }) => cause);
  const cause = failed?.cause ?? report.lastFailure;
  const when = failed?.endedAt ? [`in attempt ${labelOf(failed)}, ${age(failed.endedAt, now)} ago`] : [];
  const [headline = '', ...details] = cause ? causeLines(cause) : [];
  const results = report.roles.flatMap(({ terminationMessages = [] }) => terminationMessages);
  const fields: Record<string, (string | undefined)[]> = {
    Name: [report.name],
    Namespace: [report.namespace],
    Labels: Object.entries(labels).map(([key, value]) => text(`${key}=${value}`)),
    Options: options.map(([key, value]) => text(`${key.slice(PREFIX.length)}=${value}`)),
    'In force too': implied.map(text),
    'Managed by': [jobSet.spec.managedBy && text(jobSet.spec.managedBy)],
    Age: [age(creationTimestamp, now) + (deletionTimestamp ? `, deleting for ${age(deletionTimestamp, now)}` : '')],
    State: [paint(colors, report.state) + (ending ? text(` (${ending.reason}): ${ending.message}`) : '')],
    'Waiting for': [report.waitingFor && text(report.waitingFor)],
    'Not ready': (report.notReady ?? []).flatMap((wait) => [
      printable(describeWait(wait)),
      wait.error && text(`| ${wait.error}`),
    ]),
    Refused: [report.refusedSignal && text(report.refusedSignal)],
    Unrecorded: [report.unrecorded && text(report.unrecorded)],
    Restarts: [restartsOf(report)],
    Avoiding: [report.avoidedNodes && text(report.avoidedNodes.join(', '))],
    'Reused claims': [report.reusedClaims && text(report.reusedClaims.join(', '))],
    Progress: [report.progress && progressLine(report.progress, now)],
    Goodput: report.time ? goodputLines(report.time, report.progress) : [],
    Time: [report.time && !report.time.split ? timeLine(report.time) : undefined],
    'Last failure': cause ? [headline, ...when, ...details, ...(failed ? aftermathLines(failed) : [])] : [],
    Results: results.slice(0, MOST_ROLES).map(({ pod, message }) => text(`${pod}: ${message.trim()}`)),
  };
  return [...fieldLines(fields), '', 'Roles:', ...tree(report, colors), ...conditionLines(report, now)];
}

export function restartsOf(report: JobSetReport): string {
  const single = report.replicatedJobsStatus.flatMap((role) => role.jobRestarts ?? []).reduce((sum, n) => sum + n, 0);
  const budget = `${report.restartsUsed ?? report.restartsCountTowardsMax} of ${report.maxRestarts} allowed used`;
  const others = Object.entries({ 'in place': report.inPlaceRestarts, 'of single Jobs': single });
  return `${report.restarts}${others.map(([kind, n]) => (n ? `, and ${n} ${kind}` : '')).join('')} (${budget})`;
}

function text(value: string): string {
  return printable(clip(value, LONGEST_MESSAGE));
}

function fieldLines(fields: Record<string, (string | undefined)[]>): string[] {
  return Object.entries(fields).flatMap(([label, values]) =>
    values.filter(Boolean).map((value, i) => `${(i === 0 ? `${label}:` : '').padEnd(15)}${value}`),
  );
}

function tree({ name, roles }: JobSetReport, colors: Colors): string[] {
  const branch = (role: RoleReport): string[] => [
    `${colors.bold(text(role.name))} (${count(role.replicas, 'Job')})`,
    ...branches(groupsOf(role).map((group) => [groupLine(name, role, group, colors)])),
  ];
  const more = roles.length > MOST_ROLES ? [[`and ${count(roles.length - MOST_ROLES, 'more role')}`]] : [];
  return branches([...roles.slice(0, MOST_ROLES).map(branch), ...more]);
}

function branches(children: string[][]): string[] {
  return children.flatMap((lines, i) => {
    const [first, later] = i === children.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return lines.map((line, j) => (j === 0 ? first : later) + line);
  });
}

function groupLine(jobSet: string, role: RoleReport, { state, count, ranges }: JobGroup, colors: Colors): string {
  const left = sizeOf(ranges.slice(MOST_RANGES));
  const names =
    count === 1
      ? jobName(jobSet, role.name, Number(ranges[0]))
      : `${jobSet}-${role.name}-[${ranges.slice(0, MOST_RANGES).join(',')}]${left > 0 ? ` and ${left} more` : ''}`;
  const label = `${String(count).padStart(String(role.replicas).length)} ${state.padEnd(9)}`;
  return `${paint(colors, state, label)}  ${text(names)}`;
}

function conditionLines({ conditions }: JobSetReport, now: number): string[] {
  if (conditions.length === 0) return [];
  const rows = conditions.map(({ type, status, reason, lastTransitionTime, message }) => [
    type,
    status,
    reason,
    age(lastTransitionTime, now),
    clip(message, LONGEST_MESSAGE),
  ]);
  const lines = new Table().lines([['TYPE', 'STATUS', 'REASON', 'AGE', 'MESSAGE'], ...rows]);
  return ['', 'Conditions:', ...lines.map((line) => `  ${line}`)];
}
