/** The detectors, and how a symptom becomes the failure of a Job. */
import { decide } from '../policy/decide.js';
import { hear } from '../policy/inquiry.js';
import { liveJobsOf } from '../state/child-jobs.js';
import { refOf } from '../state/job-view.js';
import type { State } from '../state/state.js';
import type { Detector, Finding } from './detector.js';
import { hang } from './hang.js';
import { lateStart } from './late-start.js';
import { lostNode } from './lost-node.js';
import { nodeWarning } from './node-warning.js';
import type { Reason, Symptom } from './symptom.js';

/** In the order in which they are consulted. */
const DETECTORS: { [R in Reason]: Detector<R> } = {
  StartupTimeout: lateStart,
  NodeLost: lostNode,
  NodeWarning: nodeWarning,
  NoProgress: hang,
};

export const detectors = Object.entries(DETECTORS) as [Reason, Detector<Reason>][];

/** Only a Job that should be running has a symptom. */
export function symptomOf(state: State, detector: Detector<Reason>, now: number): Symptom | undefined {
  const symptom = state.desired.spec.suspend ? undefined : detector.suspect(state, now);
  return symptom && liveJobsOf(state).some(({ uid }) => uid === symptom.job) ? symptom : undefined;
}

/** Does nothing if the symptom has passed while it was being confirmed. */
export function failForSymptom(
  before: State,
  detector: Detector<Reason>,
  symptom: Symptom,
  finding: Finding,
  now: number,
): State {
  const job = liveJobsOf(before).find(({ uid }) => uid === symptom.job);
  const present = symptomOf(before, detector, now);
  if (!job || present?.job !== symptom.job || present.since !== symptom.since) return before;
  const message = detector.describe(symptom, finding);
  const began = symptom.reason === 'StartupTimeout' ? undefined : symptom.since;
  const state = decide(detector.prepare?.(before, symptom, now) ?? before, now, {
    ...refOf(job),
    reason: symptom.reason,
    message,
    at: now,
    began,
  });
  // Another Job may have failed meanwhile, and be the one to explain.
  const { witnesses } = finding;
  return witnesses && state.decided.culprit?.uid === job.uid ? hear(state, { witnesses }, now) : state;
}
