import type { FleetReport } from '../../model/summary/fleet.js';
import { count, percent } from '../../model/text.js';
import { costRows, hours, minuteOf, runRows } from './figures.js';
import { figures, html, page, splitBar, table } from './html.js';

const RUNS_SHOWN = 500;

export function fleetPage(report: FleetReport, scope: string): string {
  const { totals, runs } = report;
  const body = html`<header>
      <h1>Where the accelerators' time went</h1>
      <p>${scope}. As of ${minuteOf(new Date().toISOString())} UTC.</p>
    </header>
    ${figures({
      Goodput: totals.goodput === undefined ? 'not known' : percent(totals.goodput),
      'Accelerator hours': hours(totals.acceleratorHours),
      Runs: totals.runs.toLocaleString('en'),
      Restarts: totals.restarts.toLocaleString('en'),
    })}
    ${totals.hours && splitBar(`The hours of the ${count(totals.runsWithSteps, 'run')} whose steps are known`, totals.hours, (amount) => `${hours(amount)} h`)}
    <div class="columns">${costRows(report).map(table)}</div>
    ${table(runRows(runs.slice(0, RUNS_SHOWN)))}
    ${runs.length > RUNS_SHOWN && html`<p>And ${runs.length - RUNS_SHOWN} smaller runs, which the CSV has.</p>`}`;
  return page('JobSet report', body);
}
