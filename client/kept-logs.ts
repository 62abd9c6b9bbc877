/** What a JobSet's workflow has kept of the logs of an attempt's failed pods. */
import { gunzipSync } from 'node:zlib';
import { SEALED } from '../model/api/access.js';
import { KEY_NAME } from '../model/api/names.js';
import type { JobSet } from '../model/api/types.js';
import type { KeptLog } from '../model/state/evidence.js';
import { listSome } from '../model/text.js';
import { quote } from '../model/validation/problems.js';
import { logsQuery } from '../workflows/messages.js';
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
  const { attempt, tail = Infinity, signal } = options;
  const { namespace, name, uid } = jobSet.metadata;
  const { restarts = 0, terminalState } = jobSet.status ?? {};
  if (attempt === undefined || (attempt === restarts && !terminalState)) return undefined;
  if (!Number.isInteger(attempt) || attempt < 0 || attempt > restarts) {
    throw invalid(`there is no attempt ${quote(attempt)}; they count from 0, and the latest is ${restarts}`);
  }
  // This refuses a filter that nothing can match.
  selectorOf(jobSet, options);
  const runs = new Runs(temporal, { namespace, name }, signal);
  const answer = await runs.ask((workflow) => workflow.query(logsQuery, attempt), signal);
  const { logs, attempts = [] } = answer?.uid === uid ? answer : {};
  if (!logs && attempt === restarts) return undefined;
  if (!logs) {
    const others =
      attempts.length > 0 ? `there are logs of attempt ${listSome(attempts.map(String), 10)}` : 'nor of any other';
    throw new JobSetNotFoundError(`no log was kept of attempt ${attempt} of ${titleOf(jobSet.metadata)}; ${others}`);
  }
  if (logs === SEALED) {
    throw new JobSetNotAllowedError(
      `the logs are sealed: it takes a kubeconfig that may read the ConfigMap ${namespace}/${KEY_NAME}`,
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
