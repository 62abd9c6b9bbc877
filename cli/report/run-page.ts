/** One run: its steps and loss, its attempts and incidents on the same axis, and where its time went. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Attempt, JobSetReport, RunSummary } from '../../model/api/report.js';
import { howItEnded } from '../../model/api/words.js';
import { count, percent } from '../../model/text.js';
import { labelOf, timeLine } from '../format/history.js';
import { goodputLines, lossOf, rateOf } from '../format/steps.js';
import { span } from '../format/words.js';
import { hours, kindName, minuteOf } from './figures.js';
import { asset, figures, type Html, html, page, splitBar } from './html.js';
import { own } from '../../model/json.js';

const LINES_SHOWN = 12;

const plotting = (file: string): string =>
  readFileSync(createRequire(import.meta.url).resolve(`uplot/dist/${file}`), 'utf8');

const isIncident = ({ cause, restartReason }: Attempt): boolean => (cause ?? restartReason) !== undefined;
const kindOf = ({ cause, restartReason }: Attempt): string => (restartReason === undefined && cause?.kind) || 'unknown';

const TITLES: Record<string, string> = {
  NodeWarning: 'Node warning',
  NodeLost: 'Lost node',
  Diverged: 'Diverged',
  StartupTimeout: 'No start',
};

function titleOf({ cause, restartReason }: Attempt): string {
  if (restartReason !== undefined) return 'By hand';
  return own(TITLES, cause?.reason ?? '') ?? (cause?.kind === 'program' ? 'Crash' : kindName(cause?.kind));
}

/** What chart.js draws. Times are in seconds. */
function chartData({ startedAt, endedAt }: RunSummary, { attempts, progress, time }: JobSetReport): object {
  const seconds = (when: string): number => Date.parse(when) / 1000;
  const until = seconds(endedAt ?? time?.asOf ?? new Date().toISOString());
  const incidents = attempts.filter(isIncident);
  const points = (progress?.series ?? []).map(({ at, step, loss, resumed }) => ({
    at: seconds(at),
    step,
    loss: typeof loss === 'number' ? loss : null,
    resumed,
  }));
  return {
    from: seconds(startedAt),
    until,
    points,
    attempts: attempts.map((each) => ({
      label: labelOf(each),
      from: seconds(each.startedAt),
      until: each.endedAt ? seconds(each.endedAt) : until,
    })),
    incidents: incidents.map((each, i) => {
      const at = seconds((each.restartReason === undefined && each.cause?.at) || (each.endedAt ?? each.startedAt));
      const next = attempts[attempts.indexOf(each) + 1];
      const resumedAt = points.find((point) => point.resumed && point.at > at)?.at;
      const readyAt = next && seconds(next.readyAt ?? next.endedAt ?? next.startedAt);
      return { number: i + 1, kind: kindOf(each), title: titleOf(each), at, until: resumedAt ?? readyAt ?? until };
    }),
  };
}

function incident(attempt: Attempt, i: number): Html {
  const { cause, restartReason, secondsLost, stepsRedone, endedAt, startedAt } = attempt;
  const {
    evidence: [verdict] = [],
    error,
    line,
    node,
    rank,
    lastLines = [],
  } = (restartReason === undefined && cause) || {};
  const facts = [
    `${minuteOf(cause?.at ?? endedAt ?? startedAt)} UTC`,
    `attempt ${labelOf(attempt)}`,
    rank !== undefined && `rank ${rank}`,
    node,
    cause && restartReason === undefined && howItEnded(cause),
  ];
  const costs = [
    secondsLost !== undefined && `${span(secondsLost * 1000)} lost`,
    stepsRedone && `${count(stepsRedone, 'step')} done again`,
  ];
  return html`<li>
    <b class="mark ${kindOf(attempt)}">${i + 1}</b>
    <div>
      <h3>${titleOf(attempt)} <span>${costs.filter(Boolean).join(', ')}</span></h3>
      <p>${restartReason ?? verdict ?? cause?.message}</p>
      ${(error ?? line) && html`<code>${error ?? line}</code>`}
      <small>${facts.filter(Boolean).join(' · ')}</small>
      ${
        lastLines.length > 0 &&
        html`<details>
          <summary>Last lines</summary>
          ${lastLines.slice(-LINES_SHOWN).map((each) => html`<code>${each}</code>`)}
        </details>`
      }
    </div>
  </li>`;
}

export function runPage(summary: RunSummary, report: JobSetReport): string {
  const { namespace, name, state, startedAt, endedAt, accelerators, acceleratorHours, restarts } = summary;
  const { time, progress, attempts } = report;
  const [goodput, advice] = time ? goodputLines(time, progress) : [];
  const lasted = span((Date.parse(endedAt ?? '') || Date.now()) - Date.parse(startedAt));
  const incidents = attempts.filter(isIncident);
  const body = html`<header>
      <h1><span>${namespace}/</span>${name}</h1>
      <p>
        ${state}. ${lasted} from ${minuteOf(startedAt)}
        UTC${accelerators ? `, on ${count(accelerators, 'accelerator')}` : ''}.
      </p>
    </header>
    ${figures({
      Goodput: time?.goodput === undefined ? 'not known' : percent(time.goodput),
      Step: progress?.step?.toLocaleString('en'),
      Rate: progress && rateOf(progress),
      Loss: progress && lossOf(progress),
      Restarts: String(restarts),
      'Accelerator hours': Boolean(acceleratorHours) && hours(acceleratorHours),
    })}
    <section id="chart" data-run="${JSON.stringify(chartData(summary, report))}"></section>
    ${
      time?.split
        ? splitBar('Where the time went', time.split, (seconds) => (seconds < 1 ? '<1s' : span(seconds * 1000)))
        : time &&
          html`<section>
            <h2>Where the time went</h2>
            <p>${timeLine(time)}. Goodput is ${goodput}.</p>
          </section>`
    }
    ${advice && html`<p class="advice">${advice.replace(/^s/, 'S')}.</p>`}
    ${
      incidents.length > 0 &&
      html`<section>
        <h2>Incidents</h2>
        <ol class="incidents">
          ${incidents.map(incident)}
        </ol>
      </section>`
    }`;
  return page(`${namespace}/${name}`, body, {
    script: plotting('uPlot.iife.min.js') + asset('chart.js'),
    style: plotting('uPlot.min.css'),
  });
}
