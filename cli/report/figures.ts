/** How a report writes its figures, and the tables that its text and its page have in common. */
import type { FaultKind, RunSummary } from '../../model/api/report.js';
import { own } from '../../model/json.js';
import type { FleetReport } from '../../model/summary/fleet.js';
import { percent } from '../../model/text.js';
import { span } from '../format/words.js';

export type Rows = Readonly<{ title: string; header: string[]; rows: string[][] }>;

const KIND_NAMES: Record<FaultKind, string> = {
  program: 'Program',
  node: 'Node',
  disruption: 'Disruption',
  hang: 'Hang',
  unknown: 'Unknown',
};

export const kindName = (kind = 'unknown'): string => own(KIND_NAMES, kind) ?? kind;

export const hours = (value: number | undefined): string =>
  value?.toLocaleString('en', value < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 }) ?? '-';

export const minuteOf = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 16)}`;

export const secondsLostBy = ({ costs }: RunSummary): number | undefined =>
  costs?.kinds.reduce((sum, { secondsLost }) => sum + secondsLost, 0);

export function costRows({ costs }: FleetReport): Rows[] {
  const table = (
    title: string,
    first: string,
    list: keyof typeof costs,
    nameOf = (name: string): string => name,
  ): Rows => ({
    title,
    header: [first, 'Incidents', 'Time lost', 'Accel. hours'],
    rows: costs[list].map((each) => [
      nameOf(each.name),
      String(each.incidents),
      span(each.secondsLost * 1000),
      hours(each.acceleratorHoursLost),
    ]),
  });
  return [
    table('Time lost, by kind of cause', 'Cause', 'kinds', kindName),
    table('The nodes that cost most', 'Node', 'nodes'),
    table('The errors that cost most', 'Error', 'errors'),
  ].filter(({ rows }) => rows.length > 0);
}

export function runRows(runs: readonly RunSummary[]): Rows {
  const rows = runs.map((run) => {
    const lost = secondsLostBy(run);
    return [
      `${run.namespace}/${run.name}`,
      run.state,
      minuteOf(run.startedAt),
      hours(run.acceleratorHours),
      percent(run.goodput),
      String(run.restarts),
      lost ? span(lost * 1000) : '-',
    ];
  });
  return {
    title: 'Runs',
    header: ['Run', 'State', 'Started (UTC)', 'Accel. hours', 'Goodput', 'Restarts', 'Time lost'],
    rows,
  };
}
