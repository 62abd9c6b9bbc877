/** Brings the workflow's picture of its JobSet up to date, before anything is decided from it. */
import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import { judgeEdit } from '../model/edits.js';
import { refOf } from '../model/job-view.js';
import { specDigest } from '../model/jobset-view.js';
import type { Input } from './admit.js';
import { quick } from './calls.js';
import { announce } from './record.js';
import type { Run } from './run.js';
import { booksOf } from './state.js';
import { tryStep } from './step.js';

const MAX_HISTORY_BYTES = 2 * 2 ** 20;

/** Begins a pass. Gives false once there is no JobSet left to run. */
export async function catchUp(run: Run): Promise<boolean> {
  if (!run.over && shouldContinueAsNew(run))
    await continueAsNew<(input: Input) => Promise<never>>({ carried: run.carry() });
  run.stirred = false;
  run.rested = false;
  if (!run.over && (run.state.stale || run.behind)) await readCluster(run);
  if (!run.over) await adoptEdits(run);
  if (!run.over) await obeySignals(run);
  return !run.over;
}

function shouldContinueAsNew({ state, failureSeen, rested }: Run): boolean {
  const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
  // A request to cancel does not cross over to the next run, and failures are small only once they are judged.
  if (state.wishes.stop || failureSeen) return false;
  // A signal that arrives just then has the whole task run again, local activities too. So wait for a rest if we can.
  return (
    continueAsNewSuggested || (rested && (historyLength > state.maxHistoryEvents || historySize > MAX_HISTORY_BYTES))
  );
}

export async function readCluster(run: Run): Promise<void> {
  run.state.stale = false;
  if (await readJobSet(run)) run.state.stale = false;
  if (!run.dismissed) await readJobs(run);
}

/** Gives true if the workflow was behind, and has taken the JobSet up again. Its Jobs must then be read too. */
async function readJobSet(run: Run): Promise<boolean> {
  const found = await quick('readJobSet', 'read the JobSet', run.state.ref);
  run.absorb({ jobSet: found && found.view });
  if (!found || !run.behind) return false;
  // What was decided here and not stored is dropped. It follows again from the Jobs, which still have our finalizer.
  Object.assign(run.state, booksOf(found));
  run.state.stale = true;
  return true;
}

export async function readJobs(run: Run): Promise<void> {
  const found = new Set<string>();
  for (let next: string | undefined; ;) {
    const page = await quick('readJobs', 'read the Jobs', { ...run.state.ref, next });
    next = page?.next;
    if (!page) continue;
    for (const job of page.jobs) found.add(job.uid);
    run.absorb({ jobs: page.jobs });
    if (next) continue;
    const missing = [...run.jobs.values()].filter((job) => job.version <= page.version && !found.has(job.uid));
    return run.absorb({ vanished: missing.map(refOf) });
  }
}

export async function adoptEdits(run: Run): Promise<void> {
  const { state } = run;
  const isEdited = (): boolean => state.view.generation > state.generation;
  const lacksSpec = (): boolean => isEdited() && state.view.specDigest !== state.specDigest && !state.view.spec;
  while (lacksSpec() && !run.dismissed) await readJobSet(run);

  const { spec: written, ...view } = state.view;
  if (isEdited() && !run.dismissed) {
    // Two edits may have reached us as one, and the first of them may have suspended the JobSet.
    const skipped = view.generation > state.generation + 1;
    const { spec, problems } = judgeEdit(state.spec, written ?? { ...state.spec, suspend: view.suspend }, skipped);
    Object.assign(state, { spec, specDigest: specDigest(spec), generation: view.generation, refusedEdit: problems });
    // What was stuck may be free now, and a suspension must not wait behind it.
    state.holds = state.holds.map((hold) => ({ ...hold, retryAt: 0 }));
    state.contested = undefined;
  }
  state.view = view;
  if (view.optionProblems) return;
  if (view.options.forceDeleteAfter !== state.options.forceDeleteAfter) {
    state.holds = state.holds.map((hold) => ({ ...hold, retryAt: 0 }));
  }
  state.options = view.options;
}

async function obeySignals(run: Run): Promise<void> {
  const { wishes } = run.state;
  if (wishes.restart !== undefined && run.state.kubernetesOnly) {
    wishes.restart = undefined;
    refuse(run, 'the workers run with --kubernetes-only, so nothing is restarted through Temporal');
  }
  const { suspend } = wishes;
  if (suspend === undefined) return;
  const reply = await tryStep(run, 'signal', () =>
    quick('obeySignal', suspend ? 'suspend the JobSet' : 'resume the JobSet', { ...run.basis, suspend }),
  );
  if (reply?.refused) refuse(run, reply.refused);
  const done = reply?.refused !== undefined || reply?.jobSet?.suspend === suspend;
  if (done && wishes.suspend === suspend) wishes.suspend = undefined;
  await adoptEdits(run);
}

function refuse(run: Run, message: string): void {
  announce(run, { type: 'Warning', reason: 'SignalRefused', message });
}
