/** One row for each run. A cell that a spreadsheet would take for a formula gets a quote in front. */
import { stringify } from 'csv-stringify/sync';
import type { FaultKind, RunSummary } from '../../model/api/report.js';
import { printable } from '../../model/text.js';
import { SPLIT_PARTS } from '../format/steps.js';

const KINDS: FaultKind[] = ['program', 'node', 'disruption', 'hang', 'unknown'];

const COLUMNS: Record<string, (run: RunSummary) => string | number | undefined> = {
  ...Object.fromEntries(
    (
      [
        'namespace',
        'name',
        'state',
        'startedAt',
        'endedAt',
        'restarts',
        'accelerators',
        'acceleratorHours',
        'goodput',
        'step',
      ] as const
    ).map((field) => [field, (run: RunSummary) => run[field]]),
  ),
  ...Object.fromEntries(SPLIT_PARTS.map((part) => [`${part}Seconds`, (run: RunSummary) => run.time?.split?.[part]])),
  ...Object.fromEntries(
    KINDS.map((kind) => [
      `${kind}SecondsLost`,
      ({ costs }: RunSummary) => costs && (costs.kinds.find(({ name }) => name === kind)?.secondsLost ?? 0),
    ]),
  ),
  costliestNode: ({ costs }) => costs?.nodes[0]?.name,
  costliestError: ({ costs }) => costs?.errors[0]?.name,
  labels: ({ labels = {} }) =>
    Object.entries(labels)
      .map((pair) => pair.join('='))
      .join(' '),
};

export function csvOf(runs: readonly RunSummary[]): string {
  const rows = runs.map((run) => Object.values(COLUMNS).map((cellOf) => cellOf(run)));
  const cast = {
    string: (text: string) => printable(text.trim()),
    number: (value: number) => String(Number(value.toFixed(6))),
  };
  // Where the separator is a semicolon, one in a cell that is not quoted would begin another cell.
  const text = stringify([Object.keys(COLUMNS), ...rows], { escape_formulas: true, quoted_match: /[;\t]/, cast });
  return text.trimEnd();
}
