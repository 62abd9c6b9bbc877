/** How a run begins: with a manifest, with an object to take up, or with the state of the run before it. */
import { allHandlersFinished, ApplicationFailure, condition, setHandler, workflowInfo } from '@temporalio/workflow';
import type { JobSetReport } from '../../model/api/report.js';
import type { Answer, Refusal } from '../../model/api/requests.js';
import type { JobSetManifest, JobSetName, JobSetRef } from '../../model/api/types.js';
import { isObject } from '../../model/json.js';
import { type Carried, fromCarried } from '../../model/state/carried.js';
import { NO_STATUS } from '../../model/state/status.js';
import { firstState } from '../../model/state/take-up.js';
import { clip } from '../../model/text.js';
import { describeProblems, withoutValues } from '../../model/validation/problems.js';
import { runLocally, runUntilDone } from '../activities.js';
import { hasText, wrongInput } from '../input.js';
import { REFUSED, statusQuery, verdictUpdate } from '../messages.js';
import { isContinued } from '../provenance.js';
import { listen, STATUS_HELP } from './signals.js';
import { contextNow, createStore, type Store } from './store.js';

export type Input = { manifest: JobSetManifest } | { takeUp: JobSetRef } | { carried: Carried };

export function refusalFailure(refusal: Refusal): ApplicationFailure {
  const message = refusal.kind === 'invalid' ? withoutValues(describeProblems(refusal.problems)) : refusal.message;
  return ApplicationFailure.nonRetryable(clip(message, 2000), REFUSED, refusal);
}

/** The report of a JobSet of which nothing is known but its name. */
export function blankReport(input: Input, state: 'Pending' | 'Deleted'): JobSetReport {
  return {
    uid: '',
    ...(targetOf(input) ?? { namespace: '', name: '' }),
    state,
    ...NO_STATUS,
    maxRestarts: 0,
    roles: [],
    attempts: [],
  };
}

/** Gives undefined if there is no object to take up. */
export async function admit(input: Input): Promise<Store | undefined> {
  setHandler(statusQuery, () => ({ ...blankReport(input, 'Pending'), waitingFor: 'admission' }), STATUS_HELP);
  // State is taken only from an earlier run, never from whoever starts the workflow.
  if (isContinued() && 'carried' in input) return listen(await carryOn(input.carried));

  const admission = begin(input);
  setHandler(verdictUpdate, () => admission.then(verdictOf), {
    description: 'Tells whether the manifest was accepted.',
  });
  const answer = await admission;
  if (!answer.refusal && answer.output) return listen(answer.output);
  await condition(allHandlersFinished);
  if (answer.refusal) throw refusalFailure(answer.refusal);
  return undefined;
}

/** A workflow on another task queue can continue as one of ours, with any state that it likes. */
async function carryOn(carried: Carried): Promise<Store> {
  const { continuedFromExecutionRunId: runId = '' } = workflowInfo();
  if (
    contextNow().patched('closed-namespaces') &&
    !(await runLocally('wasOurs', 'check the last run', { runId }, runUntilDone))
  ) {
    throw refusalFailure({ kind: 'notAllowed', message: 'state is taken only from a run on this task queue' });
  }
  return createStore(fromCarried(carried));
}

function verdictOf(answer: Answer<Store | undefined>): Answer<JobSetRef> {
  if (answer.refusal) return answer;
  return answer.output
    ? { output: answer.output.state.ref }
    : { refusal: { kind: 'notFound', message: 'the JobSet is gone' } };
}

function targetOf(input: unknown): JobSetName | undefined {
  type Unchecked = { takeUp?: unknown; carried?: { ref?: unknown }; manifest?: { metadata?: unknown } };
  const { takeUp, carried, manifest }: Unchecked = isObject(input) ? input : {};
  const named = takeUp ?? carried?.ref ?? manifest?.metadata;
  if (!hasText(named, 'namespace', 'name')) return undefined;
  const { namespace, name, uid } = named as JobSetRef;
  return { namespace, name, ...(named !== manifest?.metadata && { uid }) };
}

async function begin(input: Input): Promise<Answer<Store | undefined>> {
  const target = targetOf(input);
  if (!target) {
    const message = wrongInput(input, '{ "manifest": <a JobSet with metadata.name and metadata.namespace> }');
    return { refusal: { kind: 'notAllowed', message } };
  }
  // Creating goes through the queue. That ends the first workflow task, so the client's update is safely accepted.
  const answer =
    'manifest' in input
      ? await runUntilDone('admit', 'create the JobSet', {
          ...target,
          create: { manifest: input.manifest, runId: workflowInfo().originalExecutionRunId },
        })
      : await runLocally('admit', 'take up the JobSet', target, runUntilDone);
  if (answer.refusal) return answer;
  return { output: answer.output ? createStore(firstState(answer.output, contextNow())) : undefined };
}
