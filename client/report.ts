/** Lists the summaries of runs from Temporal's visibility store, which also has those of deleted JobSets. */
import type { WorkflowExecutionInfo } from '@temporalio/client';
import pLimit from 'p-limit';
import * as v from 'valibot';
import { JOB_SET_WORKFLOW, SearchAttribute, SUMMARY_MEMO } from '../model/api/names.js';
import type { JobSetState, RunSummary } from '../model/api/report.js';
import type { Selection } from '../model/api/requests.js';
import { type FleetReport, fleetReportOf } from '../model/summary/fleet.js';
import { SUMMARY, upToDate } from '../model/summary/run.js';
import { parseSelector } from '../model/summary/selector.js';
import { quote } from '../model/validation/problems.js';
import { quoted } from '../temporal/inspect.js';
import type { Abortable } from './abort.js';
import { invalid, JobSetNotAllowedError, JobSetNotFoundError } from './errors.js';
import { request } from './request.js';
import type { Temporal } from './temporal.js';

export interface Period {
  /** A run counts, with all its figures, if any part of it was within these times. */
  since?: Date;
  until?: Date;
  /** Called with the number of runs that have been read. */
  onProgress?: (runs: number) => void;
}

export type Report = FleetReport & {
  /** How many more namespaces have runs, which the caller may not see. */
  hiddenNamespaces: number;
  /** How many runs have labels and costs that the caller lacks the key to. No selector matches them. */
  sealedRuns: number;
};

const PAGE_SIZE = 500;
const LISTING_MS = 600_000;

function queryOf(taskQueue: string, { namespace, name, since }: Selection & Period): string {
  return [
    `TaskQueue = ${quoted(taskQueue)} AND WorkflowType = '${JOB_SET_WORKFLOW}' AND ExecutionStatus != 'ContinuedAsNew'`,
    namespace && `${SearchAttribute.namespace} = ${quoted(namespace)}`,
    name && `${SearchAttribute.name} = ${quoted(name)}`,
    since && `(ExecutionStatus = 'Running' OR CloseTime >= '${since.toISOString()}')`,
  ]
    .filter(Boolean)
    .join(' AND ');
}

/** The workflow's id says whose it is, whatever its memo claims. Undefined for one that never held a JobSet. */
function summaryIn(taskQueue: string, run: WorkflowExecutionInfo, now: number): RunSummary | undefined {
  const [namespace = '', name = ''] = run.workflowId.slice(taskQueue.length + 1).split('/');
  const stored = run.memo?.[SUMMARY_MEMO];
  if (!run.workflowId.startsWith(`${taskQueue}/`) || !/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(namespace) || !name)
    return undefined;
  if (v.is(SUMMARY, stored)) {
    const { closeTime } = run;
    const endedAt = stored.endedAt ?? closeTime?.toISOString();
    return upToDate({ ...(stored as RunSummary), namespace, name, endedAt }, closeTime?.getTime() ?? now);
  }

  const attribute = (key: string): unknown =>
    run.typedSearchAttributes.getAll().find((each) => each.key.name === key)?.value;
  const state = attribute(SearchAttribute.state) as JobSetState | undefined;
  // A run that was terminated, as by an upgrade, has a successor.
  if (!state || run.status.name === 'TERMINATED') return undefined;
  const times = { startedAt: run.startTime.toISOString(), endedAt: run.closeTime?.toISOString() };
  return { namespace, name, state, restarts: Number(attribute(SearchAttribute.restarts) ?? 0), ...times };
}

/** Asks as `describe` does. That a name is not found shows that it could have been. */
async function requireAllowed(temporal: Temporal, namespace: string, signal?: AbortSignal): Promise<void> {
  await request(temporal, 'get', { namespace, name: 'any', uid: '' }, signal).catch((error: unknown) => {
    if (!(error instanceof JobSetNotFoundError)) throw error;
  });
}

export async function report(temporal: Temporal, wanted: Selection & Period & Abortable): Promise<Report> {
  const { labelSelector = '', since, until, signal, onProgress } = wanted;
  const matches = parseSelector(labelSelector);
  if (!matches) throw invalid(`${quote(labelSelector)} is not a label selector, such as team=vision,tier!=test`);
  if ([since, until].some((time) => time && Number.isNaN(time.getTime())))
    throw invalid('since and until must be valid dates');
  if (since && until && since > until) throw invalid('since must not be later than until');
  if (wanted.namespace !== undefined) await requireAllowed(temporal, wanted.namespace, signal);

  const runs = new Map<string, { summary: RunSummary; endsAt: number }>();
  const now = Date.now();
  const list = async (client: Temporal['client']): Promise<void> => {
    let read = 0;
    for await (const run of client.workflow.list({ query: queryOf(temporal.taskQueue, wanted), pageSize: PAGE_SIZE })) {
      const summary = summaryIn(temporal.taskQueue, run, now);
      // Of the runs that one JobSet has had, the last knows most.
      const key = `${run.workflowId}/${summary?.uid ?? run.runId}`;
      const endsAt = run.closeTime?.getTime() ?? Infinity;
      if (summary && endsAt > (runs.get(key)?.endsAt ?? 0)) runs.set(key, { summary, endsAt });
      if (++read % PAGE_SIZE === 0) onProgress?.(read);
    }
  };
  await temporal.call(list, { signal, timeoutMs: LISTING_MS });

  const isSealed = ({ time, costs }: RunSummary): boolean => time !== undefined && !costs;
  const chosen = [...runs.values()]
    .map(({ summary }) => summary)
    .filter(
      (run) => (isSealed(run) || matches(run.labels ?? {})) && !(until && Date.parse(run.startedAt) > until.getTime()),
    );
  const hidden = new Set<string>();
  const unasked = chosen.map(({ namespace }) => namespace).filter((namespace) => namespace !== wanted.namespace);
  await pLimit(8).map(new Set(unasked), (namespace) =>
    requireAllowed(temporal, namespace, signal).catch((error: unknown) => {
      if (!(error instanceof JobSetNotAllowedError)) throw error;
      hidden.add(namespace);
    }),
  );
  const shown = chosen.filter(({ namespace }) => !hidden.has(namespace));
  const counted = labelSelector ? shown.filter((run) => !isSealed(run)) : shown;
  return { ...fleetReportOf(counted), hiddenNamespaces: hidden.size, sealedRuns: shown.filter(isSealed).length };
}
