/** How a run carries on from an earlier one that it does not replay: after an upgrade, a rollback or a Terminate. */
import { hear } from '../policy/inquiry.js';
import { openLedger } from '../state/annotation.js';
import { note, withDecided } from '../state/decided.js';
import { withDesired, withSignals } from '../state/desired.js';
import { specDigest } from '../state/jobset-view.js';
import { type RoleLedger, roleLedger, withRole } from '../state/ledger.js';
import type { News } from '../state/news.js';
import { observe, withObserved } from '../state/observed.js';
import { withRefusals } from '../state/retries.js';
import type { Signals, State } from '../state/state.js';
import type { Testimony } from '../verdict/inquiry.js';
import { type Checkpoint, recordsOf } from './checkpoint.js';

export type Handover = Readonly<{
  checkpoint?: Checkpoint;
  /** What an activity has learned of the culprit since the checkpoint. */
  testimony?: Testimony;
  /** What the watcher has concluded. It would not say so again until its next sweep. */
  news?: Pick<News, 'pods' | 'health' | 'inPlace' | 'killed' | 'departures'>;
  /** For a run of format 1, whose ledger does not have it. */
  ready?: Pick<RoleLedger, 'name' | 'ready'>[];
  /** What signals have asked for since the checkpoint, and whether a cancellation has come. */
  signals?: Signals;
  cancelled?: boolean;
  /** The run's input has been judged. So its manifest is not applied again, and its sender is not checked again. */
  admitted?: boolean;
}>;

/** Adds what the earlier run knew to the state that a new run has taken from the cluster. */
export function carryOn(fresh: State, handover: Handover, now: number): State {
  const { checkpoint, testimony, news, ready = [] } = handover;
  if (!checkpoint) return withSignals(fresh, handover.signals ?? {});
  const { knownSince, signals, unstored, spec, refused } = checkpoint;
  let state = withObserved(withDecided(fresh, recordsOf(checkpoint)), { knownSince });
  state = observe(withSignals(state, { ...signals, ...handover.signals }), news ?? {}, now);
  state = withRefusals(state, checkpoint.refusals ?? []);
  if (unstored?.revision === fresh.recorded.revision && !fresh.recorded.status.terminalState) {
    state = withDecided(state, { ledger: openLedger(unstored.ledger), unstored: 'decision', events: unstored.events });
  }
  if (spec && refused) {
    state = withObserved(state, { view: { ...state.observed.view, spec: fresh.desired.spec } });
    state = withDesired(state, { spec, specDigest: specDigest(spec), ...refused });
  }
  // After a restore of etcd, or under another installation, the JobSet may have come to another attempt.
  if (checkpoint.restarts !== state.decided.ledger.restarts) return withSignals(state, { restart: undefined });
  const { ledger } = state.decided;
  state = note(
    state,
    ready.reduce((all, role) => withRole(all, { ...roleLedger(all, role.name), ...role }), ledger),
  );
  state = withDecided(state, { culprit: checkpoint.culprit, inquiry: checkpoint.inquiry });
  return checkpoint.culprit && testimony ? hear(state, testimony, now) : state;
}
