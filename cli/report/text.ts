/** A report for a terminal. */
import type { RunSummary } from '../../model/api/report.js';
import type { FleetReport } from '../../model/summary/fleet.js';
import { count, percent } from '../../model/text.js';
import { Table } from '../format/table.js';
import { costRows, hours, type Rows, runRows } from './figures.js';

const RUNS_SHOWN = 30;

const linesOf = ({ header, rows }: Rows): string[] =>
  new Table().lines([header.map((title) => title.toUpperCase().replace(/\.? /g, '-').replace(/[()]/g, '')), ...rows]);

export function runsTable(runs: readonly RunSummary[]): string[] {
  const more = runs.length - RUNS_SHOWN;
  return [
    ...linesOf(runRows(runs.slice(0, RUNS_SHOWN))),
    ...(more > 0 ? [`and ${more} smaller; -o csv has them all`] : []),
  ];
}

export function fleetText(report: FleetReport): string[] {
  const { runs, restarts, acceleratorHours, goodput, runsWithSteps } = report.totals;
  return [
    `${count(runs, 'run')}, ${hours(acceleratorHours)} accelerator hours, ${count(restarts, 'restart')}`,
    goodput === undefined
      ? 'Goodput: not known, since no steps were read'
      : `Goodput: ${percent(goodput)}, over the ${count(runsWithSteps, 'run')} whose steps are known`,
    ...costRows(report).flatMap((table) => ['', ...linesOf(table)]),
    '',
    ...runsTable(report.runs),
  ];
}
