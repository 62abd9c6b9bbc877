import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Task } from '../activities/context.js';
import { KubeError } from '../kube/errors.js';
import type { JobSetName } from '../model/api/types.js';
import { clip } from '../model/text.js';
import { promptly } from '../temporal/connect.js';

/** What the parts of the watcher work with, for as long as this worker is the one that watches. */
export interface Watch extends Task {
  temporal: Client;
  taskQueue: string;
  log: Logger;
  signal: AbortSignal;
}

const TEMPORAL_CALL_MS = 10_000;

export function callTemporal<T>({ temporal }: Watch, call: (temporal: Client) => Promise<T>): Promise<T> {
  return promptly(temporal, () => call(temporal), TEMPORAL_CALL_MS);
}

export function warner({ log }: Watch, what: string): (error: Error, jobSet: JobSetName) => void {
  return (error, { namespace, name }) => log.warn({ jobSet: `${namespace}/${name}`, error: error.message }, what);
}

/** What a JobSet is told of a watch that is refused. An outage is no news of its own. */
export function explanationOf(error: Error): string | undefined {
  return error instanceof KubeError && !error.passing ? clip(error.explanation, 400) : undefined;
}
