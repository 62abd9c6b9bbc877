/** Starting from what the JobSet object holds: at first, and whenever the workflow finds that it knows less or more. */
import { holdsRefusedEdit, REFUSED_EDIT } from '../api/edits.js';
import { same } from '../digest.js';
import { clip } from '../text.js';
import { describeProblems } from '../validation/problems.js';
import { announce, commit, withDecided, type Decided } from './decided.js';
import { adoptIfReplaced, adoptNewDefaults, adoptSpec, withSignals } from './desired.js';
import { changedUnedited, jobSetWentBack, type JobSetView } from './jobset-view.js';
import type { RoleLedger } from './ledger.js';
import { forgetJobs, observe, withObserved } from './observed.js';
import { withRecorded, type Recorded } from './recorded.js';
import type { Admission, Found } from './replies.js';
import { dropRetries } from './retries.js';
import { isBehind, type Context, type State } from './state.js';

function decidedOn({ ledger, status }: Found, context: Context): Omit<Decided, 'attempts'> {
  // The ledger is stored before the status, so its last decision may be only half recorded.
  const lacksJobRestart = ({ name, jobRestarts }: RoleLedger): boolean =>
    !same(jobRestarts ?? [], status.replicatedJobsStatus.find((role) => role.name === name)?.jobRestarts ?? []);
  const halfRecorded =
    ledger.restarts !== status.restarts ||
    ledger.end?.state !== status.terminalState ||
    (ledger.roles.some(lacksJobRestart) && context.patched());
  return { ledger, unstored: halfRecorded ? 'decision' : undefined, events: [], culprit: undefined };
}

function recordedOn({ view, status }: Found): Recorded {
  return { revision: view.revision, status, statusDigest: view.statusDigest, unrecorded: undefined };
}

export function firstState(admission: Admission, context: Context): State {
  const { ref, ledger, untouched, problems, kubernetesOnly, maxHistoryEvents } = admission;
  const { spec, ...view } = admission.view;
  const { specDigest, generation, options } = view;
  const refusedEdit = holdsRefusedEdit(spec, ledger.accepted) && context.patched() ? [REFUSED_EDIT] : [];
  const settings = { kubernetesOnly, maxHistoryEvents };
  const state: State = {
    ref,
    // Listing Jobs is costly, and an untouched JobSet has none but those that creating them will come upon.
    observed: { view, jobs: new Map(), stale: !untouched, settings, knownSince: context.now },
    desired: { spec, specDigest, generation, refusedEdit, options, signals: {}, judgedWith: view.restartedAt },
    decided: { ...decidedOn(admission, context), attempts: [] },
    recorded: recordedOn(admission),
    retries: [],
  };
  if (problems.length === 0) return adoptIfReplaced(state, context);
  const message = clip(describeProblems(problems), 8000);
  return commit(state, { end: { state: 'Failed', reason: 'InvalidSpec', message } });
}

export type JobSetRead = Readonly<{
  /** What was known when the read began. */
  before: JobSetView;
  found: Found | null;
  /** The Jobs are read next in any case. */
  withJobs: boolean;
}>;

/** A live read is the truth: what the workflow knew before it began gives way. */
export function observeRead(known: State, { before, found, withJobs }: JobSetRead, context: Context): State {
  if (!found) return observe(known, { jobSet: null }, context);
  const restored = jobSetWentBack(before, found.view) && context.patched();
  let state = known;
  if (restored) state = afterRestore(state, found, context);
  else if (changedUnedited(before, found.view) && context.patched()) {
    state = adoptNewDefaults(withObserved(state, { view: found.view }), found.view.spec);
  }
  state = observe(state, { jobSet: found.view }, context);
  if (!restored && !isBehind(state)) return state;
  return withObserved(restored ? state : takeUp(state, found, context), { stale: !withJobs });
}

/** What was decided here and not stored is dropped. It follows again from the Jobs, which still have our finalizer. */
function takeUp(state: State, found: Found, context: Context): State {
  return withDecided(withRecorded(state, recordedOn(found)), decidedOn(found, context));
}

function afterRestore(before: State, found: Found, context: Context): State {
  let state = dropRetries(takeUp(before, found, context), () => true);
  state = withSignals(withObserved(state, { view: found.view, prepared: false }), { restart: undefined });
  state = forgetJobs(adoptSpec(state, found.view.spec, true, context), state.observed.jobs.values());
  const message = 'the cluster has gone back to an earlier state, as after a restore; the JobSet carries on from there';
  return announce(state, { type: 'Warning', reason: 'ClusterRestored', message }, context.now);
}
