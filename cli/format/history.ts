/** The page of `jobset history`: a row for each attempt, where the time went, then each attempt's story in full. */
import type { Attempt, JobSetReport, TimeSpent } from '../../model/api/report.js';
import { briefCause } from '../../model/api/words.js';
import { clip, count } from '../../model/text.js';
import { aftermathLines, causeLines } from './failure.js';
import { Table } from './table.js';
import { span } from './words.js';
import { goodputLines } from './steps.js';

const HEADER = ['ATTEMPT', 'STARTED', 'READY-AFTER', 'DURATION', 'OUTCOME', 'TIME-LOST', 'CAUSE'];

const toSecond = (time: string): string => time.replace(/\.\d+/, '');

/** What `jobset logs --attempt` takes. */
export const labelOf = ({ attempt, inPlace, restartedInPlace }: Attempt): string =>
  (inPlace ?? restartedInPlace) ? `${attempt}.${inPlace ?? 0}` : String(attempt);

export function history(
  { attempts, time, progress }: Pick<JobSetReport, 'attempts' | 'time' | 'progress'>,
  now: number,
): string[] {
  const stories = attempts.flatMap((attempt) => {
    const lines = [
      ...(attempt.cause ? causeLines(attempt.cause) : []),
      ...aftermathLines(attempt),
      ...(attempt.stepsRedone ? [`${count(attempt.stepsRedone, 'step')} had to be done again`] : []),
      ...suspensionLines(attempt),
    ];
    // A resume that makes the Jobs anew keeps the number.
    const isShared = attempts.some((other) => other !== attempt && labelOf(other) === labelOf(attempt));
    const title = `Attempt ${labelOf(attempt)}${isShared ? `, started ${toSecond(attempt.startedAt)}` : ''}:`;
    return lines.length > 0 ? ['', title, ...lines.map((line) => `  ${line}`)] : [];
  });
  const table = new Table().lines([HEADER, ...attempts.map((attempt) => row(attempt, now))]);
  const [goodput, ...advice] = time ? goodputLines(time, progress) : [];
  const spent = time ? ['', ...(time.split ? [] : [`Time: ${timeLine(time)}`]), `Goodput: ${goodput}`, ...advice] : [];
  return [...table, ...spent, ...stories];
}

export function timeLine({ seconds, shareRunning }: TimeSpent): string {
  const parts = Object.entries(seconds).flatMap(([period, spent]) =>
    spent >= 1 || period === 'running' ? `${period === 'lost' ? 'lost to failure' : period} ${span(spent * 1000)}` : [],
  );
  return `${Math.floor(shareRunning * 100)}% running (${parts.join(', ')})`;
}

function row(entry: Attempt, now: number): string[] {
  const { startedAt, readyAt, endedAt, outcome, secondsLost, secondsSuspended = 0, cause, restartReason } = entry;
  const suspendedAt = entry.suspensions?.find(({ until }) => !until)?.from;
  const until = Date.parse(endedAt ?? suspendedAt ?? '') || now;
  const failure = cause ? clip(briefCause(cause) + (cause.error ? `: ${cause.error}` : ''), 160) : '';
  return [
    labelOf(entry),
    toSecond(startedAt),
    readyAt ? span(Date.parse(readyAt) - Date.parse(startedAt)) : '-',
    span(until - Date.parse(startedAt) - secondsSuspended * 1000),
    entry.restartedInPlace ? 'Restarted in place' : (outcome ?? (suspendedAt ? 'Suspended' : 'Running')),
    secondsLost === undefined ? '-' : span(secondsLost * 1000),
    restartReason === undefined ? failure : `restarted by hand${restartReason && `: ${restartReason}`}`,
  ];
}

function suspensionLines({ suspensions = [] }: Attempt): string[] {
  return suspensions.map(({ from, until }) =>
    until
      ? `suspended at ${toSecond(from)} for ${span(Date.parse(until) - Date.parse(from))}`
      : `suspended since ${toSecond(from)}`,
  );
}
