/** `startup-timeout`: a Job has not become ready. The workflow's own timer notices that, and not the watcher. */
import { formatDuration } from '../duration.js';
import { childJobsOf, podsNewsOf } from '../state/child-jobs.js';
import { refOf } from '../state/job-view.js';
import type { State } from '../state/state.js';
import type { Detector } from './detector.js';
import type { SymptomOf } from './symptom.js';
import { isUnwritten } from '../api/options.js';
import { isFault } from '../pods/waits.js';

function startsOf(state: State): SymptomOf<'StartupTimeout'>[] {
  const { startupTimeout: forMs } = state.desired.options;
  if (forMs === undefined) return [];
  const isPatient = isUnwritten(state.desired.options, 'startupTimeout');
  if (isPatient && !podsNewsOf(state)?.waits.some(isFault)) return [];
  const { knownSince, faultSince = 0 } = state.observed;
  return childJobsOf(state).slots.flatMap(({ live, wasReady }) => {
    if (live?.startedAt === undefined || live.suspended || wasReady) return [];
    // The start is rounded down to a whole second. Nor does time count before we followed the Job, or before an outage.
    const since = Math.max(live.startedAt + 1000, knownSince, isPatient ? faultSince : 0);
    return { reason: 'StartupTimeout', job: live.uid, position: refOf(live), forMs, since };
  });
}

export const lateStart: Detector<'StartupTimeout'> = {
  suspect: (state, now) => startsOf(state).find(({ since, forMs }) => since + forMs <= now),
  dueAt: (state) => startsOf(state).map(({ since, forMs }) => since + forMs),
  summary: 'find out why a Job is not ready',
  standsUnconfirmed: true,
  describe: ({ forMs }, { why }) => `not ready within ${formatDuration(forMs)}: ${why}`,
};
