/** Why an attempt ended. */
import type { FailureCause } from '../../model/api/report.js';
import { clip } from '../../model/text.js';
import { printable } from '../terminal.js';

const LONGEST_LINE = 300;

/** The root cause in a few words, such as `train-workers-2: exit code 137 (OOMKilled)`. */
export function briefCause({ job, reason, exitCode, podReason }: FailureCause): string {
  const detail = podReason && podReason !== 'Error' ? podReason : undefined;
  if (exitCode === undefined) return `${job}: ${detail ?? reason}`;
  return `${job}: exit code ${exitCode}${detail ? ` (${detail})` : ''}`;
}

export function causeLines(cause: FailureCause): string[] {
  const { pod, container, node, reason, message, action, rule, lastLines = [] } = cause;
  const place = Object.entries({ pod, container, node }).flatMap(([what, name]) => (name ? [`${what} ${name}`] : []));
  return [
    briefCause(cause),
    ...(place.length > 0 ? [place.join(', ')] : []),
    message ? `${reason}: ${message}` : reason,
    `action ${action}${rule ? `, by rule ${rule}` : ''}`,
    ...lastLines.map((line) => `| ${line}`),
  ].map((line) => printable(clip(line, LONGEST_LINE)));
}
