/** How a run begins: with a manifest, with an object to take up, or with the state of the run before it. */
import { allHandlersFinished, ApplicationFailure, condition, setHandler, workflowInfo } from '@temporalio/workflow';
import type { Admission } from '../activities/admit.js';
import { holdsRefusedEdit, REFUSED_EDIT } from '../model/edits.js';
import { isObject } from '../model/json.js';
import { describeProblems } from '../model/problems.js';
import type { Answer, Refusal } from '../model/requests.js';
import type { JobSetReport } from '../model/report.js';
import { NO_STATUS } from '../model/status.js';
import { clip } from '../model/text.js';
import type { JobSetManifest, JobSetName, JobSetRef } from '../model/types.js';
import { quick, untilDone } from './calls.js';
import { listen, STATUS_HELP } from './handlers.js';
import { hasText, wrongInput } from './input.js';
import { REFUSED, statusQuery, verdictUpdate } from './messages.js';
import { afterFormat1 } from './patches.js';
import { Run } from './run.js';
import { type Carried, firstState } from './state.js';

export type Input = { manifest: JobSetManifest } | { takeUp: JobSetRef } | { carried: Carried };

export function refusalFailure(refusal: Refusal): ApplicationFailure {
  const message = refusal.kind === 'invalid' ? describeProblems(refusal.problems) : refusal.message;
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
export async function admit(input: Input): Promise<Run | undefined> {
  setHandler(statusQuery, () => ({ ...blankReport(input, 'Pending'), waitingFor: 'admission' }), STATUS_HELP);
  // State is taken only from an earlier run, never from whoever starts the workflow.
  if (isContinued() && 'carried' in input) return listen(new Run(input.carried));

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

function verdictOf(answer: Answer<Run | undefined>): Answer<JobSetRef> {
  if (answer.refusal) return answer;
  return answer.output
    ? { output: answer.output.state.ref }
    : { refusal: { kind: 'notFound', message: 'the JobSet is gone' } };
}

/** A retry and a cron run continue a run too, but with its own input. */
function isContinued(): boolean {
  const { continuedFromExecutionRunId, attempt, cronSchedule } = workflowInfo();
  return continuedFromExecutionRunId !== undefined && attempt === 1 && !cronSchedule;
}

function targetOf(input: unknown): JobSetName | undefined {
  type Unchecked = { takeUp?: unknown; carried?: { ref?: unknown }; manifest?: { metadata?: unknown } };
  const { takeUp, carried, manifest }: Unchecked = isObject(input) ? input : {};
  const named = takeUp ?? carried?.ref ?? manifest?.metadata;
  if (!hasText(named, 'namespace', 'name')) return undefined;
  const { namespace, name, uid } = named as JobSetRef;
  return { namespace, name, ...(named !== manifest?.metadata && { uid }) };
}

async function begin(input: Input): Promise<Answer<Run | undefined>> {
  const target = targetOf(input);
  if (!target) {
    const message = wrongInput(input, '{ "manifest": <a JobSet with metadata.name and metadata.namespace> }');
    return { refusal: { kind: 'notAllowed', message } };
  }
  // Creating goes through the queue. That ends the first workflow task, so the client's update is safely accepted.
  const answer =
    'manifest' in input
      ? await untilDone('admit', 'create the JobSet', {
          ...target,
          create: { manifest: input.manifest, runId: workflowInfo().originalExecutionRunId },
        })
      : await quick('admit', 'take up the JobSet', target, untilDone);
  return answer.refusal ? answer : { output: answer.output ? runOf(answer.output) : undefined };
}

function runOf(admission: Admission): Run {
  const run = new Run({ ...firstState(admission), jobs: [] });
  if (holdsRefusedEdit(run.state.spec, run.ledger.accepted) && afterFormat1()) run.state.refusedEdit = [REFUSED_EDIT];
  if (admission.problems.length > 0) {
    const message = clip(describeProblems(admission.problems), 8000);
    run.decide({ ...run.ledger, end: { state: 'Failed', reason: 'InvalidSpec', message } });
  }
  return run;
}
