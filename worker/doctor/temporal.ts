import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import { watcherWorkflowId } from '../../model/api/names.js';
import { clip, count, listSome } from '../../model/text.js';
import { connectTemporal, promptly } from '../../temporal/connect.js';
import { codecHint, reasonOf } from '../../temporal/errors.js';
import { backlogOf, runningWorkflows, unlessMissing, whyWedged, workersOf } from '../../temporal/inspect.js';
import { loadTemporalSettings, type TemporalSource } from '../../temporal/settings.js';
import { UNRECORDED_MEMO } from '../../workflows/messages.js';
import { missingSearchAttributes } from '../search-attributes.js';
import { failed, type Finding, ok, type Outcome, runChecks, skipChecks, warning } from './finding.js';

/** Several times what a takeover takes. */
const WATCHER_SILENCE_SECONDS = 30;

const BACKLOG_SECONDS = 10;

const CHECKS = {
  'search attributes': checkSearchAttributes,
  workers: checkWorkers,
  backlog: checkBacklog,
  watcher: checkWatcher,
  workflows: checkWorkflows,
};

/** Settings that do not load are a finding like any other. */
export async function examineTemporal(source: TemporalSource, taskQueue: string): Promise<Finding[]> {
  try {
    const settings = await loadTemporalSettings(source);
    const client = await connectTemporal(settings);
    const findings = await runChecks(CHECKS, client, taskQueue);
    await client.connection.close();
    const outcome = ok(`${settings.connection.address}, namespace ${settings.namespace}`);
    return [{ subject: 'Temporal', ...outcome }, ...findings];
  } catch (error) {
    return [{ subject: 'Temporal', ...failed((error as Error).message) }, ...skipChecks(CHECKS, 'needs Temporal')];
  }
}

async function checkSearchAttributes(client: Client): Promise<Outcome> {
  const missing = await missingSearchAttributes(client);
  return missing.length === 0 ? ok('all present') : failed(`missing: ${missing.join(', ')}`, 'Run `jobset install`.');
}

async function checkWorkers(client: Client, taskQueue: string): Promise<Outcome> {
  const workers = await workersOf(client, taskQueue);
  if (workers.length > 0) return ok(`${workers.length} on the task queue "${taskQueue}": ${workers.join(', ')}`);
  return failed(`none polls the task queue "${taskQueue}"`, 'Start `jobset worker`, or check --task-queue.');
}

async function checkBacklog(client: Client, taskQueue: string): Promise<Outcome> {
  const { tasks, seconds } = await backlogOf(client, taskQueue);
  if (seconds < BACKLOG_SECONDS) return ok(`no workflow task has waited ${BACKLOG_SECONDS} s for a worker`);
  return warning(
    `about ${count(tasks, 'workflow task')} in the queue, the oldest for ${seconds} s; a restart waits as long`,
    'Add workers, or give them more CPU.',
  );
}

async function checkWatcher(client: Client, taskQueue: string): Promise<Outcome> {
  const id = watcherWorkflowId(taskQueue);
  const description = await promptly(client, () => client.workflow.getHandle(id).describe()).catch((error: unknown) => {
    if (!(error instanceof WorkflowNotFoundError)) throw new Error(reasonOf(error) + codecHint(error));
  });
  if (description?.status.name !== 'RUNNING') {
    return failed(
      `the workflow ${id} is not running`,
      'Start `jobset worker`; a running one starts it at its next sweep.',
    );
  }
  const [activity] = description.raw.pendingActivities ?? [];
  const times = [activity?.lastHeartbeatTime, activity?.lastStartedTime].map((time) => Number(time?.seconds ?? 0));
  if (Date.now() / 1000 - Math.max(...times) < WATCHER_SILENCE_SECONDS) {
    return ok(`running on ${activity?.lastWorkerIdentity || 'a worker'}`);
  }
  const lastFailure = activity?.lastFailure?.message;
  return failed(
    `no worker is watching the cluster${lastFailure ? `; the last one ended with: ${lastFailure}` : ''}`,
    "Start `jobset worker`, or read the workers' logs.",
  );
}

const REMEDIES = {
  wedged:
    "Check the workers' codec, and that they may reset workflows. Otherwise terminate the workflow, which is safe.",
  refused: 'Mend the permission, policy or annotations.  Until then only its workflow knows how it stands.',
};

/** Finds the workflows that cannot say on their JobSet what holds them up. */
async function checkWorkflows(client: Client, taskQueue: string): Promise<Outcome> {
  const runs = await promptly(client, () => runningWorkflows(client, taskQueue, `WorkflowType != 'jobSetWatcher'`));
  const found = (await pLimit(16).map([...runs.keys()], (id) => troubleOf(client, id))).filter(
    (each) => each !== undefined,
  );
  if (found.length === 0) return ok(`${runs.size} running, and none is stuck`);
  const texts = found.map(({ detail }) => detail);
  const remedies = new Set(found.map(({ remedy }) => remedy));
  return failed(listSome(texts, 5), [...remedies].join(' '));
}

async function troubleOf(client: Client, id: string): Promise<Outcome | undefined> {
  const run = await unlessMissing(promptly(client, () => client.workflow.getHandle(id).describe()));
  if (run?.status.name !== 'RUNNING') return undefined;
  const wedged = await promptly(client, () => whyWedged(client, run));
  if (wedged !== undefined) return failed(`${id} is wedged: ${wedged}`, REMEDIES.wedged);
  const failing = run.raw.pendingActivities?.find(({ attempt, lastFailure }) => lastFailure && (attempt ?? 0) > 5);
  const why = (run.memo?.[UNRECORDED_MEMO] as string | undefined) ?? failing?.lastFailure?.message;
  return why ? failed(`${id}: ${clip(why, 300)}`, REMEDIES.refused) : undefined;
}
