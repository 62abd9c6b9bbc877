/** Hangs and lost nodes. The watcher's conclusion may be old news, so a Job fails only once a live read bears it out. */
import { formatDuration } from '../duration.js';
import type { Symptom } from '../pods/health.js';
import { childJobsOf } from '../state/child-jobs.js';
import { explainFailure, type Explanation } from '../state/evidence.js';
import { refOf } from '../state/job-view.js';
import type { Context, State } from '../state/state.js';
import { listSome } from '../text.js';
import { blameNode } from './bad-nodes.js';
import { decide } from './decide.js';

/** The watcher's conclusion, if it is about a Job that runs and the options still call for it. */
export function symptomOf(state: State): Symptom | undefined {
  const { symptom } = state.observed.health ?? {};
  const { spec, options } = state.desired;
  if (!symptom || spec.suspend) return undefined;
  const { current, restart } = state.decided.ledger.inPlace ?? {};
  // The pods are the same after a restart in place, and their silence is over.
  if (symptom.reason === 'NoProgress' && (restart || (symptom.inPlaceAttempt ?? current) !== current)) return undefined;
  const { progressTimeout = Infinity, progressGrace = Infinity, nodeFailureTimeout = Infinity } = options;
  const hangsAfter = progressTimeout < Infinity ? Math.min(progressTimeout, progressGrace) : Infinity;
  const isDue = symptom.forMs >= (symptom.reason === 'NodeLost' ? nodeFailureTimeout : hangsAfter);
  return isDue && childJobsOf(state).slots.some(({ live }) => live?.uid === symptom.job) ? symptom : undefined;
}

function describe(symptom: Symptom): string {
  const time = formatDuration(symptom.forMs);
  if (symptom.reason === 'NodeLost') return `the node ${symptom.node} has not been Ready for ${time}`;
  const pods = symptom.logs.map(({ pod }) => pod);
  return `no progress for ${time} in the log of ${listSome(pods, 3)}`;
}

export function failForSymptom(before: State, symptom: Symptom, explanation: Explanation, context: Context): State {
  const job = childJobsOf(before).slots.find(({ live }) => live?.uid === symptom.job)?.live;
  if (!job || symptomOf(before)?.since !== symptom.since) return before;
  const { now } = context;
  const state = decide(before, context, { ...refOf(job), reason: symptom.reason, message: describe(symptom), at: now });
  // Another Job may have failed meanwhile, and be the one to explain.
  if (state.decided.culprit?.uid !== job.uid) return state;
  const cause = { ...explanation.cause, at: new Date(Math.min(symptom.since, now)).toISOString() };
  return blameNode(explainFailure(state, { ...explanation, cause }, now), now);
}
