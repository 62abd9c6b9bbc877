/** What a JobSet's workflow has kept of the logs of an attempt's failed pods. */
import { gunzipSync } from 'node:zlib';
import { SEALED } from '../model/api/access.js';
import { KEY_NAME } from '../model/api/names.js';
import type { JobSetReport } from '../model/api/report.js';
import type { JobSet, JobSetRef } from '../model/api/types.js';
import { type KeptLog, type KeptLogs, numberOf } from '../model/state/evidence.js';
import { listSome } from '../model/text.js';
import { quote } from '../model/validation/problems.js';
import { invalid, JobSetNotAllowedError, JobSetNotFoundError, titleOf } from './errors.js';
import { selectorOf } from './log-sources.js';
import type { LogLine, LogOptions } from './logs.js';
import { Runs } from './runs.js';
import type { Temporal } from './temporal.js';

/** Undefined unless an earlier attempt is asked for: the pods of the present one are in the cluster. */
export async function keptLogs(
  temporal: Temporal,
  jobSet: JobSet,
  options: LogOptions,
): Promise<LogLine[] | undefined> {
  const { attempt, inPlace } = options;
  const { restarts = 0, terminalState } = jobSet.status ?? {};
  if (attempt === undefined || (attempt === restarts && inPlace === undefined && !terminalState)) return undefined;
  checkAttempt(attempt, restarts);
  // This refuses a filter that nothing can match.
  selectorOf(jobSet, options);
  const kept = await new Runs(temporal, jobSet.metadata, options.signal).keptLogs(
    jobSet.metadata.uid,
    attempt,
    inPlace,
  );
  return !kept.logs && attempt === restarts && inPlace === undefined
    ? undefined
    : linesOf(kept, jobSet.metadata, attempt, options);
}

export async function keptLogsOfDeleted(
  temporal: Temporal,
  report: JobSetReport,
  options: LogOptions,
): Promise<LogLine[]> {
  const { attempt = report.restarts, inPlace, signal } = options;
  checkAttempt(attempt, report.restarts);
  return linesOf(
    await new Runs(temporal, report, signal).keptLogs(report.uid, attempt, inPlace),
    report,
    attempt,
    options,
  );
}

function checkAttempt(attempt: number, latest: number): void {
  if (Number.isInteger(attempt) && attempt >= 0 && attempt <= latest) return;
  throw invalid(`there is no attempt ${quote(attempt)}; they count from 0, and the latest is ${latest}`);
}

function linesOf({ logs, attempts }: KeptLogs, jobSet: JobSetRef, attempt: number, options: LogOptions): LogLine[] {
  const { tail = Infinity } = options;
  if (!logs) {
    const others =
      attempts.length > 0 ? `there are logs of attempt ${listSome(attempts.map(String), 10)}` : 'nor of any other';
    throw new JobSetNotFoundError(
      `no log was kept of attempt ${numberOf({ attempt, inPlace: options.inPlace })} of ${titleOf(jobSet)}; ${others}`,
    );
  }
  if (logs === SEALED) {
    throw new JobSetNotAllowedError(
      `the logs are sealed: it takes a kubeconfig that may read the ConfigMap ${jobSet.namespace}/${KEY_NAME}`,
    );
  }
  const isWanted = (log: KeptLog): boolean =>
    (['role', 'index', 'container'] as const).every((key) => (options[key] ?? log[key]) === log[key]);
  return (JSON.parse(gunzipSync(Buffer.from(logs, 'base64')).toString()) as KeptLog[])
    .filter(isWanted)
    .flatMap(({ lines, ...source }) =>
      lines.slice(Math.max(0, lines.length - tail)).map(([time, text]) => ({ ...source, attempt, time, text })),
    );
}
