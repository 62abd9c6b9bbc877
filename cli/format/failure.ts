/** Why an attempt ended. */
import type { Attempt, FailureCause, StackGroup } from '../../model/api/report.js';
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
  const [verdict, ...seen] = cause.evidence ?? [];
  const place = Object.entries({ container, rank, node }).flatMap(([what, name]) =>
    name === undefined ? [] : `${what} ${name}`,
  );
  return [
    briefCause(cause),
    place.join(', '),
    podMessage,
    terminationMessage && `termination message: ${terminationMessage}`,
    cause.line && `at ${cause.line}`,
    verdict && `${cause.kind}${cause.likely ? ', most likely' : ''}: ${verdict}`,
    ...seen.map((line) => `  ${line}`),
    // An attempt from before there were verdicts names such a pod.
    cause.peerFailed && cause.pod && 'it only noticed that another rank was gone or silent',
    `Job ${job}: ${reason}${message && `: ${message}`}`,
    `action ${action}${rule ? `, by rule ${rule}` : ''}${action.endsWith('IgnoreMaxRestarts') ? ' (it spends no restart)' : ''}`,
    ...(cause.stacks ?? []).flatMap(stackLines),
    ...lastLines.map((line) => `| ${line}`),
  ].flatMap((line) => (line ? printable(clip(line, LONGEST_LINE)) : []));
}

function stackLines({ ranks, state, collective, frames }: StackGroup): string[] {
  const doing = { stopped: 'stopped by a signal', silent: 'no answer', answered: collective && `in ${collective}` }[
    state
  ];
  return [
    `${/\D/.test(ranks) ? 'ranks' : 'rank'} ${ranks}${doing ? `, ${doing}` : ''}`,
    ...frames.map((frame) => `    ${frame}`),
  ];
}

/** A pod that does not stop when it is told to is likely the one that hung. */
export function aftermathLines({ killed = [], moreKilled, hook, newPodsFor, outcome }: Attempt): string[] {
  const pods = killed.map(({ pod, node }) => `${pod} on ${node}`);
  const more = moreKilled ? `, and ${moreKilled} more` : '';
  const avoid = hook?.avoidNodes && `avoid ${hook.avoidNodes.join(', ')}`;
  const answer = hook?.error ? [`failed: ${hook.error}`] : [hook?.action, avoid, hook?.message].filter(Boolean);
  return [
    outcome === 'Held' && 'the JobSet was held, and not restarted',
    newPodsFor && `not restarted in place: ${newPodsFor}`,
    pods.length > 0 && `had to be killed: ${listSome(pods, pods.length)}${more}`,
    hook && `recovery hook ${hook.name}: ${answer.join('; ')}`,
  ].flatMap((line) => (line ? printable(line) : []));
}
