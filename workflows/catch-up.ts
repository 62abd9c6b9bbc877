/** Brings the workflow's picture of its JobSet up to date, before anything is decided from it. */
import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { Input } from './admit.js';
import { quick } from './calls.js';
import { adoptSpec } from './edits.js';
import { isUnread, readCluster, readJobSet } from './read.js';
import { announce } from './record.js';
import type { Run } from './run.js';
import { forget, tryStep } from './step.js';

const MAX_HISTORY_BYTES = 2 * 2 ** 20;

/** Begins a pass. Gives false once there is no JobSet left to run. */
export async function catchUp(run: Run): Promise<boolean> {
  if (!run.over && shouldContinueAsNew(run))
    await continueAsNew<(input: Input) => Promise<never>>({ carried: run.carry() });
  run.stirred = false;
  run.rested = false;
  if (!run.over && (run.state.stale || run.behind || isUnread(run))) await readCluster(run);
  if (!run.over) await adoptEdits(run);
  if (!run.over) await obeySignals(run);
  return !run.over;
}

function shouldContinueAsNew({ state, failureSeen, rested }: Run): boolean {
  const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
  // A request to cancel does not cross over to the next run, and failures are small only once they are judged.
  if ((state.wishes.stop && !state.unrecorded?.status.terminalState) || failureSeen) return false;
  // A signal that arrives just then has the whole task run again, local activities too. So wait for a rest if we can.
  return (
    continueAsNewSuggested || (rested && (historyLength > state.maxHistoryEvents || historySize > MAX_HISTORY_BYTES))
  );
}

export async function adoptEdits(run: Run): Promise<void> {
  const { state } = run;
  const isEdited = (): boolean => state.view.generation > state.generation;
  const lacksSpec = (): boolean => isEdited() && state.view.specDigest !== state.specDigest && !state.view.spec;
  while (lacksSpec() && !run.dismissed) {
    if (!(await tryStep(run, 'spec', () => readJobSet(run).then(() => ({}))))) return;
  }
  forget(run, 'spec');

  const { spec: written, ...view } = state.view;
  if (isEdited() && !run.dismissed) {
    adoptSpec(run, written ?? { ...state.spec, suspend: view.suspend }, view.generation > state.generation + 1);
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
