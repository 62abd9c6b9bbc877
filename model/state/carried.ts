/** The state as it crosses a continue-as-new. Only the build that wrote it reads it; others take the checkpoint. */
import { type Checkpoint, checkpointOf } from '../handover/checkpoint.js';
import { withDecided } from './decided.js';
import { withDesired, withHeard, withSignals } from './desired.js';
import { type JobView, keyOf } from './job-view.js';
import { isCurrent } from './ledger.js';
import { withJobs } from './observed.js';
import { type JobGroup, packJobs, unpackJobs } from './packing.js';
import { statusOf } from './recorded.js';
import type { State } from './state.js';

/** The state is without its large parts, which are in the other two. */
export type Carried = Readonly<{ checkpoint: Checkpoint; state: State; jobs: JobGroup[] }>;

/** Temporal takes no payload over 2 MiB. */
const MOST_CARRIED = 1_700_000;

export function toCarried(before: State, now: number): Carried {
  const state = withHeard(withSignals(before, { cancelSpent: undefined }), undefined);
  const { logs = [], ...checkpoint } = checkpointOf(state, statusOf(state), now);
  // Thousands of old Jobs may each have failed with a message of its own, which no policy will read again.
  const brief = (job: JobView): JobView =>
    job.failure && !isCurrent(state.decided.ledger, job)
      ? { ...job, failure: { reason: '', message: '', at: 0 } }
      : job;
  const jobs = packJobs([...state.observed.jobs.values()].map(brief));
  const emptied = withJobs(withDecided(state, { attempts: [], logs: undefined, results: undefined }), new Map());
  const rest = checkpoint.spec ? withDesired(emptied, { spec: undefined }) : emptied;
  // Beside the largest JobSets, the oldest logs have to give way.
  let room = MOST_CARRIED - (logs.length > 0 ? JSON.stringify([rest, jobs, checkpoint]).length : 0);
  const kept = logs.toReversed().filter((each) => (room -= each.logs.length) > 0);
  const refusals = state.retries.filter(({ refused }) => refused);
  return {
    state: rest,
    jobs,
    checkpoint: { ...checkpoint, logs: kept.reverse(), ...(refusals.length > 0 && { refusals }) },
  };
}

export function fromCarried({ state, jobs, checkpoint }: Carried): State {
  const { attempts, logs, results, spec = state.desired.spec } = checkpoint;
  const filled = withDesired(withDecided(state, { attempts, logs, results }), { spec });
  return withJobs(filled, new Map(unpackJobs(jobs).map((job) => [keyOf(job), job])));
}
