/** What the library throws. An aborted call throws its signal's reason instead, as Node's own calls do. */
import type { JobSetReport } from '../model/api/report.js';
import type { JobSetName, Problem } from '../model/api/types.js';
import { culpritClause, fatalCause } from '../model/api/words.js';
import { holds } from '../model/state/status.js';
import { printable } from '../model/text.js';

/** The base of them all, and the error for what has no class of its own. */
export class JobSetError extends Error {
  override name = 'JobSetError';
}

/** The JobSet ended as Failed: its failure policy gave up, its deadline passed, or it was stopped. */
export class JobSetFailedError extends JobSetError {
  override name = 'JobSetFailedError';
  /** The reason of the `Failed` condition, such as `ReachedMaxRestarts` or `Stopped`. */
  readonly reason: string;

  constructor(readonly report: JobSetReport) {
    const failed = holds(report, 'Failed');
    const { error } = fatalCause(report) ?? {};
    const culprit = printable(culpritClause(report) + (error ? `: ${error}` : ''));
    super(`${titleOf(report)} failed${failed ? ` (${failed.reason}): ${failed.message}` : ''}${culprit}`);
    this.reason = failed?.reason ?? 'Unknown';
  }
}

/** The JobSet was deleted before it got to what was awaited. */
export class JobSetDeletedError extends JobSetError {
  override name = 'JobSetDeletedError';

  constructor(jobSet: JobSetName) {
    super(`${titleOf(jobSet)} was deleted`);
  }
}

export class JobSetNotFoundError extends JobSetError {
  override name = 'JobSetNotFoundError';
}

/** A manifest, an edit or an argument was refused. */
export class JobSetInvalidError extends JobSetError {
  override name = 'JobSetInvalidError';

  constructor(readonly problems: Problem[]) {
    super(problems.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join('\n'));
  }
}

/** The request is well-formed, but does not fit this JobSet, its state or the worker's settings. */
export class JobSetNotAllowedError extends JobSetError {
  override name = 'JobSetNotAllowedError';
}

export class JobSetNoWorkerError extends JobSetError {
  override name = 'JobSetNoWorkerError';

  constructor(readonly taskQueue: string) {
    super(`no worker serves the task queue "${taskQueue}": start \`jobset worker\`, or check --task-queue`);
  }
}

/** Temporal, or the cluster behind the worker, could not be reached or turned the connection down. */
export class JobSetConnectionError extends JobSetError {
  override name = 'JobSetConnectionError';
}

export class JobSetTimeoutError extends JobSetError {
  override name = 'JobSetTimeoutError';
}

/** Manifests could not be read, or are not valid. */
export class ManifestError extends JobSetError {
  override name = 'ManifestError';

  /** Each line is one problem, as `file:line:column path: message` as far as those are known. */
  constructor(readonly lines: string[]) {
    super(lines.join('\n'));
  }
}

export function titleOf({ namespace, name }: JobSetName): string {
  return `JobSet ${namespace}/${name}`;
}

export function invalid(message: string, path = ''): JobSetInvalidError {
  return new JobSetInvalidError([{ path, message }]);
}
