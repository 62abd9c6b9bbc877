/** What is asked of the JobSet: the spec and the options that are acted on, and the signals not yet obeyed. */
import { fixedDigest, holdsRefusedEdit, judgeEdit, REFUSED_EDIT } from '../api/edits.js';
import { MENDED_COPY, MENDED_PLACEMENT } from '../api/kueue.js';
import { API_VERSION } from '../api/names.js';
import type { Problem, Spec } from '../api/types.js';
import { same } from '../digest.js';
import { schedulingDigest } from '../render/scheduling.js';
import { clip, printable } from '../text.js';
import { validate } from '../validation/validate.js';
import { note } from './decided.js';
import { specDigest } from './jobset-view.js';
import { withObserved } from './observed.js';
import { dropStep, retryNow } from './retries.js';
import { type Desired, isDismissed, isEdited, isRestartAnnotated, type Signals, stageOf, type State } from './state.js';

export function withDesired(state: State, change: Partial<Desired>): State {
  return { ...state, desired: { ...state.desired, ...change } };
}

export function withSignals(state: State, signals: Signals): State {
  return withDesired(state, { signals: { ...state.desired.signals, ...signals } });
}

export function withHeard(state: State, heardUntil: number | undefined): State {
  return withDesired(state, { heardUntil });
}

/** What a signal asks for. `restarts` is the attempt that a `restart` with no number leaves. */
export function signalsOf(name: string, input: readonly unknown[], restarts: number): Signals | undefined {
  if (name === 'suspend' || name === 'resume') return { suspend: name === 'suspend' };
  if (name !== 'restart') return undefined;
  const reason = input.find((each) => typeof each === 'string');
  return {
    restart: typeof input[0] === 'number' ? input[0] : restarts,
    reason: reason ? printable(clip(reason, 300)) : undefined,
  };
}

export function observeSignal(state: State, signals: Signals): State {
  // Whether a stop or a restart is obeyed depends on whether the namespace is open now, which a read tells.
  const needsRead = signals.stop ?? signals.restart !== undefined;
  return withSignals(needsRead ? withObserved(state, { stale: true }) : state, signals);
}

/** News tells that the spec was edited, but not how. */
export function lacksSpec(state: State): boolean {
  const { view } = state.observed;
  return isEdited(state) && view.specDigest !== state.desired.specDigest && !view.spec && !isDismissed(state);
}

/** Takes over the spec and the options that were last seen. */
export function adoptEdits(before: State): State {
  const { spec, ...view } = before.observed.view;
  const { desired } = before;
  let state = withObserved(dropStep(before, 'spec'), { view });
  if (isEdited(state) && !isDismissed(state)) {
    const written = spec ?? { ...desired.spec, suspend: view.suspend };
    state = adoptSpec(state, written, view.generation > desired.generation + 1);
  }
  if (view.optionProblems) return state;
  if (view.options.forceDeleteAfter !== desired.options.forceDeleteAfter) state = retryNow(state);
  // The watcher and the activities go by the ledger's while an annotation is invalid.
  if (!same(view.options, state.decided.ledger.options)) state = note(state, { options: view.options });
  return withDesired(state, { options: view.options });
}

/** No Job of the present templates is to run again. */
function mayReplaceTemplates(state: State): boolean {
  return stageOf(state).hold !== undefined || isRestartAnnotated(state);
}

function problemsOfSpec({ ref: { name } }: State, spec: Spec): Problem[] {
  return validate({ apiVersion: API_VERSION, kind: 'JobSet', metadata: { name }, spec });
}

/** Kueue takes no notice of an edit of the scheduling that it has set, and the pods would run outside their quota. */
function kueueWouldMind({ desired, observed }: State, written: Spec, skipped: boolean): Problem[] {
  const { underKueue, copy } = observed.view;
  if (copy && digestWithoutBudget(desired.spec) !== digestWithoutBudget(written)) return [MENDED_COPY];
  const staysAdmitted = underKueue && !desired.spec.suspend && !written.suspend && !skipped;
  const [was, is] = [desired.spec, written].map(({ replicatedJobs }) => replicatedJobs.map(schedulingDigest));
  return staysAdmitted && !same(was, is) ? [MENDED_PLACEMENT] : [];
}

function digestWithoutBudget(spec: Spec): string {
  return fixedDigest({ ...spec, failurePolicy: undefined });
}

/** For a workflow that takes the JobSet up, and finds templates that came with a restart or during a hold. */
export function adoptIfReplaced(state: State): State {
  const { spec, refusedEdit } = state.desired;
  return refusedEdit.length > 0 && mayReplaceTemplates(state) ? adoptSpec(state, spec, true) : state;
}

/** `skipped`: two edits may have reached us as one, and the first of them may have suspended the JobSet. */
export function adoptSpec(before: State, written: Spec, skipped: boolean): State {
  const { desired, observed, decided } = before;
  const { accepted } = decided.ledger;
  // After a Reset, the ledger may show that these templates came in long ago.
  const cameIn = holdsRefusedEdit(desired.spec, accepted) && !holdsRefusedEdit(written, accepted);
  const replacing = cameIn || mayReplaceTemplates(before);
  const invalid = replacing ? [...problemsOfSpec(before, written), ...kueueWouldMind(before, written, skipped)] : [];
  const judge = (whole: boolean): ReturnType<typeof judgeEdit> => judgeEdit(desired.spec, written, skipped, whole);
  let { spec, problems } = judge(replacing && invalid.length === 0);
  if (problems.length > 0 && invalid.length > 0) problems = invalid;
  // A workflow that took the JobSet up after a refused edit has never seen the spec that was accepted.
  if (desired.refusedEdit.length > 0 && holdsRefusedEdit(desired.spec, accepted)) {
    if (holdsRefusedEdit(written, accepted) && (!replacing || invalid.length > 0)) problems = [REFUSED_EDIT];
    else [spec, problems] = [written, []];
  }
  // New templates come in whole or not at all, since only a restart brings them to the Jobs.
  if (replacing && problems.length > 0) ({ spec } = judge(false));
  const { generation, restartedAt: judgedWith } = observed.view;
  let state = withDesired(before, {
    spec,
    specDigest: specDigest(spec),
    generation,
    refusedEdit: problems,
    judgedWith,
  });
  if (replacing && problems.length === 0) state = note(state, { accepted: fixedDigest(spec) });
  if (problems.length > 0 && !accepted) state = note(state, { accepted: fixedDigest(spec) });
  // What was stuck may be free now, and a suspension must not wait behind it.
  return withObserved(retryNow(state), { contested: undefined });
}

/** For a spec that reads otherwise although nobody edited it. */
export function adoptNewDefaults(before: State, spec: Spec): State {
  const { desired, observed, decided } = before;
  if (desired.refusedEdit.length > 0 || observed.view.generation !== desired.generation) return before;
  const state = withDesired(before, { spec, specDigest: specDigest(spec) });
  const { accepted = '' } = decided.ledger;
  return holdsRefusedEdit(spec, accepted) ? note(state, { accepted: fixedDigest(spec) }) : state;
}
