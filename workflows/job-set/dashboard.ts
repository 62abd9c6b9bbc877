/** What the Temporal UI shows of a JobSet. */
import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import { setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { SearchAttribute, SUMMARY_MEMO } from '../../model/api/names.js';
import type { Attempt, FailureCause, JobSetReport } from '../../model/api/report.js';
import { howItEnded } from '../../model/api/words.js';
import { describeWait } from '../../model/pods/waits.js';
import { reportOf } from '../../model/state/progress.js';
import type { State } from '../../model/state/state.js';
import { clip, count, escapeMarkdown } from '../../model/text.js';
import { clock } from '../clock.js';
import { isOutdated, summaryOf } from '../../model/summary/run.js';

const ROLES_SHOWN = 30;
const ATTEMPTS_SHOWN = 5;

export function show(state: State): JobSetReport {
  const report = reportOf(state, clock());
  setCurrentDetails(details(report));
  const attributes: SearchAttributePair[] = [
    { key: defineSearchAttributeKey(SearchAttribute.namespace, 'KEYWORD'), value: report.namespace },
    { key: defineSearchAttributeKey(SearchAttribute.name, 'KEYWORD'), value: report.name },
    { key: defineSearchAttributeKey(SearchAttribute.state, 'KEYWORD'), value: report.state },
    { key: defineSearchAttributeKey(SearchAttribute.restarts, 'INT'), value: report.restarts },
  ];
  const present = workflowInfo().typedSearchAttributes;
  const changed = attributes.filter(({ key, value }) => present.get(key) !== value);
  if (changed.length > 0) upsertSearchAttributes(changed);
  const summary = summaryOf(state, report);
  if (summary && isOutdated(workflowInfo().memo?.[SUMMARY_MEMO], summary)) upsertMemo({ [SUMMARY_MEMO]: summary });
  return report;
}

function details(report: JobSetReport): string {
  const { state, restarts, restartsUsed: used = 0, maxRestarts, waitingFor, attempts } = report;
  const ending = report.conditions.find(({ type }) => type === (report.terminalState ?? state) && type !== 'Suspended');
  return [
    `**${state}**, attempt ${restarts}, ${used} of ${maxRestarts} restarts used`,
    waitingFor && `Waiting for ${escapeMarkdown(waitingFor)}`,
    section(
      'Not ready',
      (report.notReady ?? []).map((wait) => escapeMarkdown(describeWait(wait))),
    ),
    report.avoidedNodes && `Avoiding ${escapeMarkdown(report.avoidedNodes.join(', '))}`,
    report.refusedSignal && `**Warning:** ${escapeMarkdown(report.refusedSignal)}`,
    report.unrecorded && `The cluster does not take the status: ${escapeMarkdown(report.unrecorded)}`,
    ending && escapeMarkdown(clip(`${ending.reason}: ${ending.message}`, 1000)),
    section('Roles', roleLines(report)),
    section('Attempts', attempts.slice(-ATTEMPTS_SHOWN).reverse().map(attemptLine)),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** A list, since the UI draws a table's cells with no room between them. */
function section(title: string, items: string[]): string | undefined {
  return items.length > 0 ? [`**${title}**`, '', ...items.map((item) => `- ${item}`)].join('\n') : undefined;
}

function roleLines({ roles, replicatedJobsStatus }: JobSetReport): string[] {
  const lines = roles.slice(0, ROLES_SHOWN).map(({ name, replicas }, i) => {
    const { active = 0, ready = 0, suspended = 0, succeeded = 0, failed = 0 } = replicatedJobsStatus[i] ?? {};
    const counters = Object.entries({ active, ready, suspended, succeeded, failed }).filter(([, n]) => n > 0);
    const parts = [count(replicas, 'Job'), ...counters.map(([state, n]) => `${n} ${state}`)];
    return `${escapeMarkdown(name)}: ${parts.join(', ')}`;
  });
  return roles.length > ROLES_SHOWN ? [...lines, `and ${roles.length - ROLES_SHOWN} more`] : lines;
}

function attemptLine({
  attempt,
  outcome,
  cause,
  secondsLost,
  restartReason,
  killed,
  restartedInPlace,
}: Attempt): string {
  const parts = [
    restartedInPlace ? 'restarted in place' : (outcome?.toLowerCase() ?? 'under way'),
    cause && causeText(cause),
    restartReason,
    killed && `had to be killed: ${killed.map(({ pod, node }) => `${pod} on ${node}`).join(', ')}`,
    secondsLost !== undefined && `${secondsLost.toFixed(1)} s lost`,
  ];
  return `Attempt ${attempt}: ${escapeMarkdown(parts.filter(Boolean).join('; '))}`;
}

function causeText(cause: FailureCause): string {
  const { job, reason, pod, node, podMessage, error } = cause;
  const culprit = pod && `pod ${pod} on ${node ?? 'no node'}: ${howItEnded(cause)}`;
  return [`${job} failed (${reason})`, culprit, podMessage, error].filter(Boolean).join('; ');
}
