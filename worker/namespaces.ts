/** Opens namespaces to Temporal for `jobset install`, and finds those that rely on Temporal and are closed to it. */
import type { Client } from '@temporalio/client';
import { otherTaskQueue } from '../activities/assignment.js';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { neverOpens, openCommand } from '../model/api/access.js';
import { cameThroughTemporal } from '../model/api/apply.js';
import type { Namespace } from '../model/api/kubernetes.js';
import { namespaceOfWorkflow, OPEN_LABEL, PREFIX, taskQueueLabel } from '../model/api/names.js';
import { jobSets, namespaces } from '../model/api/resources.js';
import type { JobSet } from '../model/api/types.js';
import { SetupError } from '../model/setup-error.js';
import { count } from '../model/text.js';
import { promptly } from '../temporal/connect.js';
import { SettingsError } from '../temporal/settings.js';
import { SCHEDULED_WORKFLOW } from '../workflows/messages.js';

export interface Scope {
  taskQueue: string;
  ownNamespace: string;
  namespaces?: string[];
}

/** On a namespace that `--open` has opened, and so may close again. */
const OPENED_BY = `${PREFIX}opened-by-install`;

async function openTo(kube: Kube, taskQueue: string): Promise<Namespace[]> {
  const query = { labelSelector: `${OPEN_LABEL}=${taskQueueLabel(taskQueue)}` };
  return (await kube.list(namespaces, {}, { query, metadataOnly: true })).items;
}

export function checkOpenable(names: string[], { ownNamespace }: Scope): void {
  const barred = names.find((name) => neverOpens(name, ownNamespace));
  if (barred) throw new SettingsError(`--open: the namespace ${barred} never opens to Temporal`);
}

/** Yields a line for each that it opens or closes. One that was opened by hand stays open. */
export async function* openNamespaces(kube: Kube, wanted: string[], { taskQueue }: Scope): AsyncGenerator<string> {
  const open = await openTo(kube, taskQueue);
  const label = (name: string, value: string | null): Promise<Namespace | undefined> => {
    const metadata = { labels: { [OPEN_LABEL]: value }, annotations: { [OPENED_BY]: value && 'true' } };
    return unless([404], kube.patch(namespaces, { name }, 'merge', { metadata }));
  };
  for (const { name, annotations } of open.map(({ metadata }) => metadata)) {
    if (wanted.includes(name) || !annotations?.[OPENED_BY]) continue;
    await label(name, null);
    yield `namespace ${name} closed to Temporal`;
  }
  for (const name of wanted.filter((each) => !open.some(({ metadata }) => metadata.name === each))) {
    if (!(await label(name, taskQueueLabel(taskQueue)))) throw new SetupError(`--open: there is no namespace ${name}`);
    yield `namespace ${name} opened to Temporal`;
  }
}

export async function listJobSets(kube: Kube, { namespaces: served }: Pick<Scope, 'namespaces'>): Promise<JobSet[]> {
  const lists = (served ?? [undefined]).map((namespace) => unless([404], kube.list(jobSets, { namespace })));
  return (await Promise.all(lists)).flatMap((list) => list?.items ?? []);
}

/** `what` says what of the namespace came through Temporal, and `command` opens it. */
export async function closedButUsed(
  kube: Kube,
  temporal: Client,
  scope: Scope,
): Promise<{ what: string; command?: string }[]> {
  const { taskQueue, ownNamespace } = scope;
  const ofJobSets = (await listJobSets(kube, scope))
    .filter((jobSet) => cameThroughTemporal(jobSet) && !otherTaskQueue(jobSet.metadata, taskQueue))
    .map(({ metadata }) => metadata.namespace);
  const ofSchedules: string[] = [];
  await promptly(temporal, async () => {
    for await (const { scheduleId, action } of temporal.schedule.list()) {
      const namespace = namespaceOfWorkflow(taskQueue, scheduleId);
      if (namespace && action?.workflowType === SCHEDULED_WORKFLOW) ofSchedules.push(namespace);
    }
  });
  const used = [...new Set([...ofJobSets, ...ofSchedules])].sort();
  const open = used.length > 0 ? (await openTo(kube, taskQueue)).map(({ metadata }) => metadata.name) : [];
  return used.flatMap((name) => {
    const barred = neverOpens(name, ownNamespace);
    const users = Object.entries({ JobSet: ofJobSets, Schedule: ofSchedules }).flatMap(([kind, all]) =>
      all.includes(name) ? count(all.filter((each) => each === name).length, kind) : [],
    );
    const what = `the namespace ${name} ${barred ? 'never opens' : 'is closed'} to Temporal, through which ${users.join(' and ')} came`;
    return open.includes(name) && !barred ? [] : { what, command: barred ? undefined : openCommand(name, taskQueue) };
  });
}
