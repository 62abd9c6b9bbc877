/** A message, as Slack's incoming webhooks take it. They pass over the fields that are for programs. */
import type { FailureCause, FaultKind, JobSetReport } from '../api/report.js';
import { briefCause, fatalCause, FIRST_FAILED_JOB } from '../api/words.js';
import { digest } from '../digest.js';
import { reportOf } from '../state/progress.js';
import type { State } from '../state/state.js';
import { clip, count, percent, printable } from '../text.js';
import type { MessageKind, Occasion } from './due.js';

export type Message = Readonly<{
  text: string;
  unfurl_links: false;
  /** The same for a repeat. */
  id: string;
  event: MessageKind;
  namespace: string;
  name: string;
  uid: string;
  since: string;
  reason: string;
  restarts: number;
  step?: number;
  goodput?: number;
  cause?: Readonly<{ kind?: FaultKind; reason: string; pod?: string; rank?: number; node?: string; exitCode?: number }>;
}>;

const HEADLINES: Record<MessageKind, string> = {
  held: 'is held, and needs a person',
  stalled: 'has stalled',
  slow: 'is slow',
  stuck: 'is stuck',
  failed: 'has failed',
  completed: 'has completed',
};

/** Slack acts on what is between angle brackets, and other receivers on a bare @. Neither formats code. */
function asCode(text: string): string {
  const line = printable(clip(text.trim(), 500)).replaceAll('`', "'").replaceAll('@', '@\u200b');
  return `\`${line.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')}\``;
}

function causeOf(report: JobSetReport, { kind, condition }: Occasion): FailureCause | undefined {
  if (kind === 'failed') return fatalCause(report);
  const isForFailure = kind === 'held' && !['DeadlineExceeded', 'Diverged'].includes(condition.reason);
  return isForFailure ? (report.attempts.findLast(({ cause }) => cause)?.cause ?? report.lastFailure) : undefined;
}

export function compose(state: State, occasion: Occasion, now: number): Message {
  const report = reportOf(state, now);
  const { namespace, name, uid, restarts, progress, time } = report;
  const { kind, condition, since } = occasion;
  const { closed, asksToNotify } = state.observed.view;
  // A condition's message can quote the manifest, or what a pod wrote.
  const quotes = !closed || asksToNotify;
  const cause = causeOf(report, occasion);
  const goodput = time?.goodput === undefined ? '' : `, with a goodput of ${percent(time.goodput)}`;
  // The cause says more than the Job's reason does.
  const message = cause?.pod ? condition.message.split(`; ${FIRST_FAILED_JOB}`)[0] : condition.message;
  const why =
    kind === 'completed'
      ? ` after ${count(restarts + (report.inPlaceRestarts ?? 0), 'restart')}${goodput}`
      : `: ${asCode(quotes ? `${condition.reason}: ${message}` : condition.reason)}`;
  const target = `${name} -n ${namespace}`;
  const next = { completed: `jobset report ${target}`, failed: `jobset history ${target}` }[kind as string];
  const text = [
    `JobSet ${asCode(`${namespace}/${name}`)} ${HEADLINES[kind]}${why}.`,
    cause?.pod && `The cause was ${asCode(`${briefCause(cause)}${cause.node ? ` on ${cause.node}` : ''}`)}.`,
    quotes && cause?.error && `It said ${asCode(cause.error)}.`,
    `Next: ${asCode(next ?? `jobset describe ${target}`)}${kind === 'held' ? `, then ${asCode(`jobset restart ${target}`)}` : ''}`,
  ];
  return {
    text: text.filter(Boolean).join('\n'),
    unfurl_links: false,
    id: digest([uid, kind, since]),
    event: kind,
    ...{ namespace, name, uid, since: new Date(since).toISOString(), reason: condition.reason, restarts },
    step: progress?.step,
    goodput: time?.goodput,
    cause: cause && {
      kind: cause.kind,
      reason: cause.reason,
      pod: cause.pod,
      rank: cause.rank,
      node: cause.node,
      exitCode: cause.exitCode,
    },
  };
}
