/** How workflows are addressed from outside. Clients load this file, so it holds no workflow code. */
import type { QueryDefinition, SignalDefinition, UpdateDefinition } from '@temporalio/common';
import { workflowId } from '../model/api/names.js';
import type { JobSetReport } from '../model/api/report.js';
import type { Answer } from '../model/api/requests.js';
import type { JobSetManifest, JobSetName, JobSetRef } from '../model/api/types.js';
import type { KeptLogs } from '../model/state/evidence.js';
import type { News } from '../model/state/news.js';
import { escapeMarkdown } from '../model/text.js';

/** Takes `{ manifest }`, with `metadata.name` and `metadata.namespace` set, to create the JobSet. */
export type JobSetWorkflow = (input: { manifest: JobSetManifest }) => Promise<JobSetReport>;

/** The options with which everyone starts it. */
export function jobSetOptions(
  taskQueue: string,
  { namespace, name }: JobSetName,
): { taskQueue: string; workflowId: string; staticSummary: string; staticDetails: string } {
  return {
    taskQueue,
    workflowId: workflowId(taskQueue, namespace, name),
    staticSummary: `JobSet ${escapeMarkdown(`${namespace}/${name}`)}`,
    staticDetails:
      'Signals: `suspend`, `resume`, `restart`. Cancel stops the JobSet. After Terminate a new run takes it up.',
  };
}

/** The type of the `ApplicationFailure` of a manifest that was not accepted. Its one detail is the `Refusal`. */
export const REFUSED = 'JobSetRefused';

/** The key in a workflow's memo that says why the cluster does not take its JobSet's status. */
export const UNRECORDED_MEMO = 'unrecorded';

/** Answers one request. Its id is `<task queue>/request-<random>`. */
export const REQUEST_WORKFLOW = 'jobSetRequest';

/** What a Schedule starts: it names a JobSet after the manifest and the time, and runs it as a child. */
export const SCHEDULED_WORKFLOW = 'scheduledJobSet';

/** The length of what a scheduled run appends to the manifest's name. */
export const SCHEDULED_SUFFIX_LENGTH = 7;

/** Waits until the JobSet of a name has ended, and ends as its own workflow did. Null if there is none, or once it has deleted it. */
export const END_WORKFLOW = 'jobSetEnd';
export type EndInput = JobSetName & { delete?: boolean };
export type EndWorkflow = (input: EndInput) => Promise<JobSetReport | null>;

/** Kubernetes' own alphabet for generated names: with no vowels, it spells no words. */
const ALPHABET = 'bcdfghjklmnpqrstvwxz2456789';

/** A workflow's id holds the JobSet's name, so that cannot be left to the API server. A replay draws the same. */
export function generatedName(prefix: string, length = 5): string {
  return prefix + Array.from({ length }, () => ALPHABET[Math.floor(Math.random() * ALPHABET.length)]).join('');
}

function signal<Args extends unknown[] = []>(name: string): SignalDefinition<Args> {
  return { type: 'signal', name } as SignalDefinition<Args>;
}

export const suspendSignal = signal('suspend');
export const resumeSignal = signal('resume');
/** Takes the attempt to leave, so that it is met once however often it is delivered. The default is the present one. */
export const restartSignal = signal<[attempt?: number, reason?: string]>('restart');

export const statusQuery = { type: 'query', name: 'status' } as QueryDefinition<JobSetReport>;

/** In the message of a query's failure, if it may be asked again at once. */
export const ASK_AGAIN = 'the workflow is about to take up new events; ask again';

/** In the message of a query's failure. An open run is being reset; a closed one can only be read from its history. */
export const OTHER_BUILD = 'the run is of another release, and is not replayed; if it is open, ask again';

/** What was kept of the logs of an attempt's failed pods. */
export const logsQuery = { type: 'query', name: 'logs' } as QueryDefinition<
  KeptLogs,
  [attempt: number, inPlace?: number]
>;

/** Resolves once the manifest that the workflow started with is accepted or refused. */
export const verdictUpdate = { type: 'update', name: 'verdict' } as UpdateDefinition<Verdict>;
export type Verdict = Answer<JobSetRef>;

/** From the watcher. Without an argument it says that the watcher knows no JobSet of this name. */
export const newsSignal = signal<[News?]>('news');

/** From the watcher to the workflow that waits out a TTL. */
export const ttlChangedSignal = signal('changed');
