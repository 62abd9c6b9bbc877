/** Why an attempt ended. */
import type { Attempt, FailureCause } from '../../model/api/report.js';
import { briefCause } from '../../model/api/words.js';
import { clip, listSome } from '../../model/text.js';
import { printable } from '../terminal.js';

const LONGEST_LINE = 520;

export function causeLines(cause: FailureCause): string[] {
  const {
    job,
    container,
    rank,
    node,
    reason,
    message,
    action,
    rule,
    podMessage,
    terminationMessage,
    lastLines = [],
  } = cause;
  const place = Object.entries({ container, rank, node }).flatMap(([what, name]) =>
    name === undefined ? [] : `${what} ${name}`,
  );
  return [
    briefCause(cause),
    place.join(', '),
    podMessage,
    terminationMessage && `termination message: ${terminationMessage}`,
    cause.peerFailed && 'it only noticed that another rank was gone or silent',
    `Job ${job}: ${reason}${message && `: ${message}`}`,
    `action ${action}${rule ? `, by rule ${rule}` : ''}`,
    ...lastLines.map((line) => `| ${line}`),
  ].flatMap((line) => (line ? printable(clip(line, LONGEST_LINE)) : []));
}

/** A pod that does not stop when it is told to is likely the one that hung. */
export function aftermathLines({ killed = [], moreKilled, hook, newPodsFor }: Attempt): string[] {
  const pods = killed.map(({ pod, node }) => `${pod} on ${node}`);
  const more = moreKilled ? `, and ${moreKilled} more` : '';
  const avoid = hook?.avoidNodes && `avoid ${hook.avoidNodes.join(', ')}`;
  const answer = hook?.error ? [`failed: ${hook.error}`] : [hook?.action, avoid, hook?.message].filter(Boolean);
  return [
    newPodsFor && `not restarted in place: ${newPodsFor}`,
    pods.length > 0 && `had to be killed: ${listSome(pods, pods.length)}${more}`,
    hook && `recovery hook ${hook.name}: ${answer.join('; ')}`,
  ].flatMap((line) => (line ? printable(line) : []));
}
