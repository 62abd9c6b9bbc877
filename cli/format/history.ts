/** The page of `jobset history`: a row for each attempt, then each failure in full. */
import type { Attempt } from '../../model/api/report.js';
import { briefCause, causeLines } from './failure.js';
import { Table } from './table.js';
import { span } from './words.js';

export function history(attempts: Attempt[], now: number): string[] {
  const rows = attempts.map(({ attempt, startedAt, readyAt, endedAt, outcome, secondsLost, cause }) => [
    String(attempt),
    startedAt.replace(/\.\d+/, ''),
    readyAt ? span(Date.parse(readyAt) - Date.parse(startedAt)) : '-',
    span((endedAt ? Date.parse(endedAt) : now) - Date.parse(startedAt)),
    outcome ?? 'Running',
    secondsLost === undefined ? '-' : span(secondsLost * 1000),
    cause ? briefCause(cause) : '',
  ]);
  const failures = attempts.flatMap(({ attempt, cause }) =>
    cause ? ['', `Attempt ${attempt}:`, ...causeLines(cause).map((line) => `  ${line}`)] : [],
  );
  const header = ['ATTEMPT', 'STARTED', 'READY-AFTER', 'DURATION', 'OUTCOME', 'TIME-LOST', 'CAUSE'];
  return [...new Table().lines([header, ...rows]), ...failures];
}
