/** How a run begins: with a manifest or an object to take up, and with whatever an earlier run has left it. */
import { allHandlersFinished, ApplicationFailure, condition, setHandler, workflowInfo } from '@temporalio/workflow';
import type { JobSetReport } from '../../model/api/report.js';
import { type Answer, notAllowed, type Refusal } from '../../model/api/requests.js';
import type { JobSetManifest, JobSetName, JobSetRef } from '../../model/api/types.js';
import { carryOn, type Handover } from '../../model/handover/carry-on.js';
import { finalReportOf } from '../../model/handover/checkpoint.js';
import { isObject } from '../../model/json.js';
import { withDeletion } from '../../model/state/attempts.js';
import { type Carried, fromCarried } from '../../model/state/carried.js';
import { NO_STATUS } from '../../model/state/status.js';
import { firstState } from '../../model/state/take-up.js';
import { clip } from '../../model/text.js';
import { describeProblems, withoutValues } from '../../model/validation/problems.js';
import { type Output, runLocally, runUntilDone } from '../activities.js';
import { BUILD } from '../build.js';
import { hasText, wrongInput } from '../input.js';
import { REFUSED, statusQuery, verdictUpdate } from '../messages.js';
import { isContinued, PLAIN_START, wasReset } from '../provenance.js';
import { clock } from '../clock.js';
import { listen, noteCancel, STATUS_HELP } from './signals.js';
import { createStore, type Store } from './store.js';

/** `after` is the id of a run that was terminated. The last form is that of a continue-as-new. */
export type Input =
  | { manifest: JobSetManifest }
  | { takeUp: JobSetRef; after?: string }
  | ({ takeUp: JobSetRef; build: string } & Carried);

/** If there is no object to take up, the run ends at once with `report`. */
type Admitted = { store: Store } | { store?: undefined; report: JobSetReport; isCancelled?: boolean };

export function refusalFailure(refusal: Refusal): ApplicationFailure {
  const message = refusal.kind === 'invalid' ? withoutValues(describeProblems(refusal.problems)) : refusal.message;
  return ApplicationFailure.nonRetryable(clip(message, 2000), REFUSED, refusal);
}

/** The report of a JobSet of which nothing is known but its name. */
function blankReport(input: Input, state: 'Pending' | 'Deleted'): JobSetReport {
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

export async function admit(input: Input): Promise<Admitted> {
  setHandler(statusQuery, () => ({ ...blankReport(input, 'Pending'), waitingFor: 'admission' }), STATUS_HELP);
  const admission = begin(input);
  setHandler(verdictUpdate, () => admission.then(verdictOf), {
    description: 'Tells whether the manifest was accepted.',
  });
  const answer = await admission;
  if (answer.refusal ?? !answer.output.store) await condition(allHandlersFinished);
  if (answer.refusal) throw refusalFailure(answer.refusal);
  const admitted = answer.output;
  if (!admitted.store) setHandler(statusQuery, () => admitted.report, STATUS_HELP);
  return admitted;
}

function verdictOf(answer: Answer<Admitted>): Answer<JobSetRef> {
  if (answer.refusal) return answer;
  const { store } = answer.output;
  return store ? { output: store.state.ref } : { refusal: { kind: 'notFound', message: 'the JobSet is gone' } };
}

function targetOf(input: unknown): JobSetName | undefined {
  type Unchecked = { takeUp?: unknown; carried?: { ref?: unknown }; manifest?: { metadata?: unknown } };
  const { takeUp, carried, manifest }: Unchecked = isObject(input) ? input : {};
  const named = takeUp ?? carried?.ref ?? manifest?.metadata;
  if (!hasText(named, 'namespace', 'name')) return undefined;
  const { namespace, name, uid } = named as JobSetRef;
  return { namespace, name, ...(named !== manifest?.metadata && { uid }) };
}

async function begin(input: Input): Promise<Answer<Admitted>> {
  const target = targetOf(input);
  if (!target) {
    const message = wrongInput(input, '{ "manifest": <a JobSet with metadata.name and metadata.namespace> }');
    return { refusal: { kind: 'notAllowed', message } };
  }
  const isReset = wasReset();
  const readHandover = (): Promise<Output<'readHandover'>> =>
    runLocally('readHandover', 'read what the last run knew', {}, runUntilDone);
  let handover = isReset ? await readHandover() : {};
  const refusal = handover.admitted ? undefined : await checkSender(input);
  if (refusal) return { refusal };
  if (!isReset && isContinued() && 'build' in input && input.build === BUILD) {
    return { output: { store: listen(createStore(fromCarried(input), input.checkpoint)) } };
  }
  if (!isReset && (isContinued() || 'after' in input)) handover = await readHandover();

  // Creating goes through the queue. That ends the first workflow task, so the client's update is safely accepted.
  const { runId } = workflowInfo();
  const answer =
    'manifest' in input && !handover.admitted
      ? await runUntilDone('admit', 'create the JobSet', { ...target, create: { manifest: input.manifest, runId } })
      : await runLocally('admit', 'take up the JobSet', target, runUntilDone);
  if (answer.refusal) return answer;

  // The earlier run may have been that of another JobSet of this name.
  const uid = answer.output?.ref.uid ?? (target as Partial<JobSetRef>).uid;
  const own: Handover = uid && uid !== (handover.checkpoint?.uid ?? uid) ? {} : handover;
  // Only a run that Temporal has been asked to cancel can end as cancelled.
  if (own.cancelled ?? own.checkpoint?.signals.stop)
    await runLocally('requestCancel', 'cancel this run too', {}, runUntilDone);
  if (!answer.output) return { output: withoutObject(input, own) };
  const store = listen(createStore(carryOn(firstState(answer.output, clock()), own, clock())), handover.copied);
  // Temporal would tell this run of that only after its first steps.
  if (own.cancelled) noteCancel(store);
  return { output: { store } };
}

async function checkSender(input: Input): Promise<Refusal | undefined> {
  if ('plain' in input) return PLAIN_START;
  // A workflow on another task queue can continue as one of ours, with any state that it likes.
  const { continuedFromExecutionRunId: runId = '' } = workflowInfo();
  if (!isContinued() || (await runLocally('wasOurs', 'check the last run', { runId }, runUntilDone))) return undefined;
  return notAllowed('state is taken only from a run on this task queue');
}

/** The object may have been deleted for its TTL after the end was recorded. */
function withoutObject(input: Input, { checkpoint }: Handover): Admitted {
  const deleted = blankReport(input, 'Deleted');
  if (!checkpoint) return { report: deleted };
  const { uid, restarts, attempts, signals } = checkpoint;
  const report = finalReportOf(checkpoint) ?? {
    ...deleted,
    uid,
    restarts,
    attempts: [...withDeletion(attempts, clock())],
  };
  return { report, isCancelled: signals.stop };
}
