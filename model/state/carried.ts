/** The state as it crosses a continue-as-new: plain JSON, under the names of format 1. See docs/upgrades.md. */
import { childJobsOf } from './child-jobs.js';
import type { Decided } from './decided.js';
import type { Desired, Signals } from './desired.js';
import { type JobView, keyOf } from './job-view.js';
import type { WorkflowSettings } from './jobset-view.js';
import type { Observed } from './observed.js';
import { type JobGroup, packJobs, unpackJobs } from './packing.js';
import type { Recorded } from './recorded.js';
import type { State } from './state.js';

export type Carried = Omit<Observed, 'jobs' | 'settings' | 'newFailure' | 'oldJobs'> &
  Omit<Desired, 'signals'> &
  Omit<Decided, 'events'> &
  Recorded &
  WorkflowSettings & {
    ref: State['ref'];
    jobs: JobGroup[];
    wishes: Signals;
    milestones: Decided['events'];
    holds: State['retries'];
  };

/** Temporal takes no payload over 2 MiB. */
const MOST_CARRIED = 1_700_000;

export function toCarried(state: State): Carried {
  const { jobs, settings, newFailure, oldJobs, ...observed } = state.observed;
  const {
    signals: { cancelSpent, ...signals },
    ...desired
  } = state.desired;
  const { events, logs = [], timeline, stoppingPods, ...decided } = state.decided;
  // Thousands of old Jobs may each have failed with a message of its own, which no policy will read again.
  const current = new Set(childJobsOf(state).slots.map((slot) => slot.job));
  const brief = (job: JobView): JobView =>
    job.failure && !current.has(job) ? { ...job, failure: { reason: '', message: '', at: 0 } } : job;
  const renamed = {
    jobs: packJobs([...jobs.values()].map(brief)),
    wishes: signals,
    milestones: events,
    holds: state.retries,
  };
  const carried = { ref: state.ref, ...observed, ...settings, ...desired, ...decided, ...state.recorded, ...renamed };
  // Beside the largest JobSets, the oldest logs have to give way.
  let room = MOST_CARRIED - (logs.length > 0 ? JSON.stringify(carried).length : 0);
  return {
    ...carried,
    logs: logs
      .toReversed()
      .filter((each) => (room -= each.logs.length) > 0)
      .reverse(),
  };
}

export function fromCarried(carried: Carried): State {
  const { view, knownSince, gone, stale, watchFailure, prepared, contested, kubernetesOnly, maxHistoryEvents } =
    carried;
  const { spec, specDigest, generation, refusedEdit, options, wishes, judgedWith } = carried;
  const { ledger, unstored, attempts, milestones, culprit, revision, status, statusDigest, unrecorded } = carried;
  const { pods, health, inPlace, time, logs, results, refusedSignal } = carried;
  const jobs = new Map(unpackJobs(carried.jobs).map((job) => [keyOf(job), job]));
  const settings = { kubernetesOnly, maxHistoryEvents };
  return {
    ref: carried.ref,
    observed: {
      view,
      jobs,
      settings,
      knownSince,
      gone,
      stale,
      watchFailure,
      prepared,
      contested,
      pods,
      health,
      inPlace,
    },
    desired: { spec, specDigest, generation, refusedEdit, options, signals: wishes, judgedWith },
    decided: { ledger, unstored, attempts, events: milestones, culprit, time, logs, results, refusedSignal },
    recorded: { revision, status, statusDigest, unrecorded },
    retries: carried.holds,
  };
}
