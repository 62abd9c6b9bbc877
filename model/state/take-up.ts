/** Starting from what the JobSet object holds: at first, and whenever the workflow finds that it knows less or more. */
import { holdsRefusedEdit, REFUSED_EDIT } from '../api/edits.js';
import { same } from '../digest.js';
import { clip } from '../text.js';
import { describeProblems } from '../validation/problems.js';
import { openLedger } from './annotation.js';
import { announce, commit, withDecided } from './decided.js';
import { adoptIfReplaced, adoptNewDefaults, adoptSpec, withSignals } from './desired.js';
import { changedUnedited, type JobSetView, jobSetWentBack } from './jobset-view.js';
import type { RoleLedger } from './ledger.js';
import { forgetJobs, observe, withObserved } from './observed.js';
import { withRecorded } from './recorded.js';
import type { Admission, Found } from './replies.js';
import { dropRetries } from './retries.js';
import { type Decided, isBehind, type Recorded, type State } from './state.js';

function decidedOn({ ledger: stored, status }: Found): Omit<Decided, 'attempts'> {
  const ledger = openLedger(stored);
  // The ledger is stored before the status, so its last decision may be only half recorded.
  const lacksJobRestart = ({ name, jobRestarts }: RoleLedger): boolean =>
    !same(jobRestarts ?? [], status.replicatedJobsStatus.find((role) => role.name === name)?.jobRestarts ?? []);
  const halfRecorded =
    ledger.restarts !== status.restarts ||
    ledger.stage.end?.state !== status.terminalState ||
    ledger.roles.some(lacksJobRestart);
  return {
    ledger,
    unstored: halfRecorded ? 'decision' : undefined,
    events: [],
    culprit: undefined,
    inquiry: undefined,
  };
}

function recordedOn({ view, status }: Found): Recorded {
  return { revision: view.revision, status, statusDigest: view.statusDigest, unrecorded: undefined };
}

export function firstState(admission: Admission, now: number): State {
  const { ref, ledger, untouched, problems } = admission;
  const { spec, ...view } = admission.view;
  const { specDigest, generation, options } = view;
  const refusedEdit = holdsRefusedEdit(spec, ledger.accepted) ? [REFUSED_EDIT] : [];
  const state: State = {
    ref,
    // Listing Jobs is costly. If an untouched JobSet has any, the attempt to create them finds them.
    observed: { view, jobs: new Map(), stale: !untouched, knownSince: now },
    desired: { spec, specDigest, generation, refusedEdit, options, signals: {}, judgedWith: view.restartedAt },
    decided: { ...decidedOn(admission), attempts: [] },
    recorded: recordedOn(admission),
    retries: [],
  };
  if (problems.length === 0) return adoptIfReplaced(state);
  const message = clip(describeProblems(problems), 8000);
  return commit(state, { stage: { name: 'ended', end: { state: 'Failed', reason: 'InvalidSpec', message } } });
}

export type JobSetRead = Readonly<{
  /** What was known when the read began. */
  before: JobSetView;
  found: Found | null;
  /** The Jobs are read next in any case. */
  withJobs: boolean;
}>;

/** A live read is the truth: what the workflow knew before it began gives way. */
export function observeRead(known: State, { before, found, withJobs }: JobSetRead, now: number): State {
  if (!found) return observe(known, { jobSet: null }, now);
  const restored = jobSetWentBack(before, found.view);
  let state = known;
  if (restored) state = afterRestore(state, found, now);
  else if (changedUnedited(before, found.view)) {
    state = adoptNewDefaults(withObserved(state, { view: found.view }), found.view.spec);
  }
  state = observe(state, { jobSet: found.view }, now);
  if (!restored && !isBehind(state)) return state;
  return withObserved(restored ? state : takeUp(state, found), { stale: !withJobs });
}

/** What was decided here and not stored is dropped. It follows again from the Jobs, which still have our finalizer. */
function takeUp(state: State, found: Found): State {
  return withDecided(withRecorded(state, recordedOn(found)), decidedOn(found));
}

function afterRestore(before: State, found: Found, now: number): State {
  let state = dropRetries(takeUp(before, found), () => true);
  state = withSignals(withObserved(state, { view: found.view, prepared: false }), { restart: undefined });
  state = forgetJobs(adoptSpec(state, found.view.spec, true), state.observed.jobs.values());
  const message = 'the cluster has gone back to an earlier state, as after a restore; the JobSet carries on from there';
  return announce(state, { type: 'Warning', reason: 'ClusterRestored', message }, now);
}
