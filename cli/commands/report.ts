import { type Command, InvalidArgumentError, Option } from 'commander';
import type { JobSetClient } from '../../client/index.js';
import type { JobSetReport } from '../../model/api/report.js';
import { parseDuration } from '../../model/duration.js';
import { count } from '../../model/text.js';
import { CommandError, Exit } from '../errors.js';
import { clientCommand, type ClientFlags, withExamples } from '../flags.js';
import { toJson } from '../format/data.js';
import { history } from '../format/history.js';
import { nameOf, type Session, withSession } from '../session.js';
import { isTerminal, note, print } from '../terminal.js';
import { KEY_NAME } from '../../model/api/names.js';

interface Flags extends ClientFlags {
  allNamespaces?: boolean;
  selector?: string;
  since?: Date;
  until?: Date;
  output: 'table' | 'json' | 'csv' | 'html';
}

const DAY_MS = 86_400_000;

/** A time with no zone would mean another moment on each machine, so a date is in UTC and a time needs its zone. */
function moment(text: string): Date {
  const agoMs = /^\d{1,5}d$/.test(text) ? parseInt(text) * DAY_MS : parseDuration(text);
  if (agoMs !== undefined && agoMs >= 0) return new Date(Date.now() - agoMs);
  const [, day = ''] = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:[\d.]+)?(Z|[+-]\d\d:\d\d))?$/.exec(text) ?? [];
  if (Date.parse(text) && new Date(day).toJSON()?.startsWith(day)) return new Date(text);
  throw new InvalidArgumentError(
    'Write how long ago, such as 7d or 12h, a date such as 2026-03-01, or 2026-03-01T08:00Z.',
  );
}

export function register(program: Command): void {
  const command = clientCommand(
    program,
    'report [name]',
    "Show where the accelerators' time went: over all runs, or in one",
  )
    .option('-A, --all-namespaces', 'every namespace that you may see')
    .option('-l, --selector <labels>', 'only runs with these labels, such as team=vision,tier!=test')
    .option('--since <time>', 'only runs that were under way after this: 7d, 12h or 2026-03-01', moment)
    .option('--until <time>', 'only runs that were under way before this', moment)
    .addOption(
      new Option('-o, --output <format>', 'the format').choices(['table', 'json', 'csv', 'html']).default('table'),
    )
    .action(run);
  withExamples(command, {
    "See how much of last week's GPU time was useful": 'jobset report -A --since 7d',
    'Draw one run': 'jobset report train -o html > train.html',
    'Open it in a spreadsheet': 'jobset report -l team=vision -o csv > vision.csv',
  });
}

function run(name: string | undefined, flags: Flags): Promise<void> {
  if (name !== undefined && (flags.allNamespaces ?? flags.selector ?? flags.since ?? flags.until) !== undefined)
    throw new CommandError('give either a name, or -A, -l, --since and --until', Exit.usage);
  if (flags.output === 'html' && isTerminal(process.stdout))
    throw new CommandError('send the page to a file, as with -o html > report.html', Exit.usage);
  return withSession(flags, (session) =>
    name === undefined ? ofMany(session, flags) : ofOne(session, nameOf(name), flags),
  );
}

async function ofMany({ client, signal }: Session, flags: Flags): Promise<void> {
  const { allNamespaces, selector: labelSelector, since, until, output } = flags;
  const live = isTerminal(process.stderr);
  let hasCounted = false;
  const onProgress = (runs: number): void => {
    hasCounted = true;
    process.stderr.write(live ? `\r${runs} runs read` : `${runs} runs read\n`);
  };
  const report = await client.report({ allNamespaces, labelSelector, since, until, signal, onProgress }).finally(() => {
    if (live && hasCounted) process.stderr.write('\r\x1b[K');
  });
  if (report.hiddenNamespaces > 0)
    note(`Left out: the runs of ${count(report.hiddenNamespaces, 'namespace')} that you may not see.`);
  if (report.sealedRuns > 0)
    note(
      `Left out: the labels and costs of ${count(report.sealedRuns, 'run')}, for lack of the ConfigMap ${KEY_NAME}.`,
    );

  const scope = [
    allNamespaces ? 'All namespaces' : `Namespace ${client.namespace}`,
    labelSelector,
    since && `since ${since.toISOString().slice(0, 16)}Z`,
    until && `until ${until.toISOString().slice(0, 16)}Z`,
  ]
    .filter(Boolean)
    .join(', ');
  if (output === 'json') return print(toJson(report));
  if (output === 'csv') return print((await import('../report/csv.js')).csvOf(report.runs));
  if (output === 'html') return print((await import('../report/fleet-page.js')).fleetPage(report, scope));
  if (report.runs.length === 0) return note(`Temporal has no runs of this choice: ${scope}.`);
  print((await import('../report/text.js')).fleetText(report));
}

/** Of a JobSet that is deleted, the last one of that name. */
async function lastReport(client: JobSetClient, name: string, signal: AbortSignal): Promise<JobSetReport> {
  const handle = client.handle(name);
  return handle.status({ signal }).catch(async (error: Error) => {
    const [past] = error.name === 'JobSetNotFoundError' ? await handle.pastReports({ signal }) : [];
    return past ?? Promise.reject(error);
  });
}

async function ofOne({ client, signal }: Session, name: string, { output }: Flags): Promise<void> {
  const [report, { runs }] = await Promise.all([lastReport(client, name, signal), client.report({ name, signal })]);
  const { namespace, uid, state, restarts, time, progress, attempts } = report;
  const stored = runs.find((each) => each.uid === uid);
  const startedAt = stored?.startedAt ?? attempts[0]?.startedAt ?? new Date().toISOString();
  const figures = {
    goodput: time?.goodput,
    acceleratorHours: time && (time.acceleratorSeconds ?? 0) / 3600,
    step: progress?.step,
  };
  const summary = { restarts, ...stored, namespace, name, uid, state, startedAt, time, ...figures };
  if (output === 'json') return print(toJson({ runs: [{ ...summary, progress, attempts }] }));
  if (output === 'csv') return print((await import('../report/csv.js')).csvOf([summary]));
  if (output === 'html') return print((await import('../report/run-page.js')).runPage(summary, report));
  print([...(await import('../report/text.js')).runsTable([summary]), '', ...history(report, Date.now())]);
  note(`To draw it: jobset report ${name} -n ${namespace} -o html > ${name}.html`);
}
