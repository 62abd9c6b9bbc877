/** Holds a run that a restart would only bring to the same place: its loss is NaN, or it makes no new steps. */
import { jobName } from '../api/names.js';
import type { Attempt } from '../api/report.js';
import { DISRUPTIONS } from '../api/unattended.js';
import { openAttempt, withCause, withOutcome } from '../state/attempts.js';
import { liveJobsOf } from '../state/child-jobs.js';
import { note, withDecided } from '../state/decided.js';
import { stageOf, type State } from '../state/state.js';
import { failOrHold } from './hold.js';

const FUTILE_ATTEMPTS = 3;

/** A JobSet that is not unattended asks for it with that group in its `progress-pattern`. */
function actsOn({ desired: { options, spec } }: State, group: 'step' | 'loss'): boolean {
  return !spec.suspend && Boolean(options.unattended ?? options.progressPattern?.includes(`<${group}>`));
}

export function holdIfDiverged(before: State, now: number): State {
  const { diverged } = before.observed.health ?? {};
  const job = diverged && actsOn(before, 'loss') && liveJobsOf(before).find(({ uid }) => uid === diverged.job);
  if (!job || stageOf(before).name === 'inPlace') return before;
  const why = { reason: 'Diverged', message: diverged.message };
  const cause = {
    job: jobName(before.ref.name, job.role, job.index),
    ...why,
    action: 'FailJobSet',
    kind: 'program',
  } as const;
  const explained = withDecided(before, { attempts: withCause(before.decided.attempts, cause) });
  return failOrHold(note(explained, { lastFailure: cause }), why, now, now);
}

export function holdIfNoNewSteps(before: State, now: number): State {
  const { attempts, culprit } = before.decided;
  // The verdict comes first, since a disruption says nothing of the next attempt.
  if (!actsOn(before, 'step') || culprit || stageOf(before).hold) return before;
  const { step, since = 0, until = 0 } = before.observed.health?.stuck ?? {};
  const madeNoStep = ({ startedAt, cause, readyAt }: Attempt): boolean =>
    (Date.parse(startedAt) > since && Date.parse(startedAt) < until) ||
    (cause?.reason === 'StartupTimeout' && !readyAt);
  // A run that fills its node's memory or disk is evicted each time.
  const isDisrupted = ({ cause }: Attempt): boolean =>
    !['Evicted', 'TerminationByKubelet'].includes(cause?.podReason ?? '') &&
    (!cause || cause.kind === 'node' || [...DISRUPTIONS, 'NoRoom', 'PodsJoined'].includes(cause.reason));
  // One that runs has made no new step if the watcher still says so. Whoever restarts by hand may have mended the run.
  const endsRow = (each: Attempt): boolean =>
    each.endedAt
      ? !madeNoStep(each) || each.outcome === 'Held' || each.restartReason !== undefined
      : each.readyAt !== undefined && step === undefined;
  const row = attempts.slice(attempts.findLastIndex(endsRow) + 1);
  const futile = row.filter((each) => each.outcome === 'Restarted' && !isDisrupted(each));
  if (futile.length < FUTILE_ATTEMPTS) return before;

  const what = step === undefined ? 'never started' : `did not get past step ${step}`;
  const why = {
    reason: 'NoNewSteps',
    message: `${futile.length} attempts in a row ${what}; the last ended with ${futile.at(-1)?.cause?.reason}`,
  };
  const outcome = before.desired.options.holdOnFailure === undefined ? 'Failed' : 'Held';
  return failOrHold(
    openAttempt(attempts) ? before : withDecided(before, { attempts: withOutcome(attempts, outcome) }),
    why,
    now,
    now,
  );
}
