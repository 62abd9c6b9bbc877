/** What `apply --watch` shows: a block that is redrawn on a terminal, and a line for each change elsewhere. */
import type { Attempt, JobSetReport, JobState, RoleReport } from '../../model/api/report.js';
import { describeWait } from '../../model/pods/waits.js';
import { clip } from '../../model/text.js';
import { type Colors, printable } from '../terminal.js';
import { causeLines } from './failure.js';
import { groupsOf, tally } from './roles.js';
import { paint, span } from './words.js';

const BAR_WIDTH = 20;
/** They differ in shape too, for a terminal with no colour. */
const CELLS: Record<JobState, string> = {
  succeeded: '█',
  ready: '▓',
  starting: '▒',
  suspended: '=',
  deleting: '-',
  failed: 'x',
  waiting: '·',
};

/** No line is longer than `width`: one that wrapped could not be erased. */
export function block(report: JobSetReport, elapsedMs: number, colors: Colors, width: number): string[] {
  const nameWidth = Math.min(24, Math.max(0, ...report.roles.map(({ name }) => name.length)));
  const barWidth = width >= nameWidth + BAR_WIDTH + 30 ? BAR_WIDTH : 0;
  const roleLine = (role: RoleReport): string => {
    const name = `  ${clip(role.name, nameWidth).padEnd(nameWidth)}  `;
    if (barWidth === 0) return clip(name + tally(role), width);
    return `${name}${bar(role, colors)}  ${clip(tally(role), width - name.length - barWidth - 2)}`;
  };
  const title = clip(`${report.name}  ${report.state}  attempt ${report.restarts}  ${span(elapsedMs)}`, width);
  return [
    title.replace(`  ${report.state}`, (state) => paint(colors, report.state, state)),
    ...report.roles.map(roleLine),
    ...(report.waitingFor ? [colors.dim(clip(`  ${awaited(report.waitingFor)}`, width))] : []),
    ...waitLines(report).map((line) => colors.yellow(clip(`  ${line}`, width))),
  ];
}

function bar(role: RoleReport, colors: Colors): string {
  let jobs = 0;
  let drawn = 0;
  const parts = groupsOf(role).map(({ state, count }) => {
    jobs += count;
    const cells = Math.min(BAR_WIDTH, Math.round((jobs / role.replicas) * BAR_WIDTH)) - drawn;
    drawn += cells;
    return paint(colors, state, CELLS[state].repeat(cells));
  });
  return parts.join('') + CELLS.waiting.repeat(BAR_WIDTH - drawn);
}

function awaited(waitingFor: string): string {
  return printable(`waiting for ${waitingFor}`).replaceAll('\t', ' ');
}

function waitLines({ notReady = [] }: JobSetReport): string[] {
  return notReady.map((wait) => printable(describeWait(wait)).replaceAll('\t', ' '));
}

export function summary(report: JobSetReport): string {
  const roles = report.roles.map((role) => `${role.name}: ${tally(role)}`);
  const parts = [`${report.state}, attempt ${report.restarts}`, clip(roles.join('; '), 400)];
  if (report.waitingFor) parts.push(awaited(report.waitingFor));
  parts.push(...waitLines(report));
  return `${report.name}: ${parts.filter(Boolean).join('; ')}`;
}

/** The failures that `report` tells of and `before` did not. */
export function newFailures(before: JobSetReport | undefined, report: JobSetReport): string[] {
  const key = ({ startedAt, cause }: Attempt): string => `${startedAt} ${cause?.job} ${cause?.pod}`;
  const told = new Set(before && settled(before).map(key));
  return settled(report).flatMap((attempt) => {
    if (!attempt.cause || told.has(key(attempt))) return [];
    const [headline, ...details] = causeLines(attempt.cause);
    return [`${report.name}: attempt ${attempt.attempt}: ${headline}`, ...details.map((line) => `  ${line}`)];
  });
}

/** A restart begins before the failed pod has been looked at, and a failure should be told once, in full. */
function settled({ state, attempts, roles }: JobSetReport): Attempt[] {
  const last = attempts.at(-1);
  // The state trails the attempts until the status is stored.
  const isLeaving = ['Pending', 'Running'].includes(state) && last?.endedAt !== undefined;
  const isHolding = state === 'Held' && roles.some(({ jobs }) => jobs.deleting);
  const restarting = state === 'Restarting' || isLeaving || isHolding;
  return restarting && !last?.cause?.pod ? attempts.slice(0, -1) : attempts;
}
