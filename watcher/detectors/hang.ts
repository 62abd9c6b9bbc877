/** Reads the logs of the JobSets that have a `progress-timeout`, and concludes when one has made no progress. */
import { finishedJobs, podsToRead } from '../../model/detectors/hang.js';
import type { Health } from '../../model/detectors/symptom.js';
import { digest } from '../../model/digest.js';
import type { PodView } from '../../model/pods/pod-view.js';
import { fromRanges } from '../../model/ranges.js';
import type { JobView } from '../../model/state/job-view.js';
import { isCurrent, roleLedger } from '../../model/state/ledger.js';
import type { Watch } from '../context.js';
import type { Observer, Subject } from './observer.js';
import { Silence } from './silence.js';
import { isUnwritten } from '../../model/api/options.js';
import { expectsProgress, hangsAfter } from '../../model/training/sickness.js';
import type { Trainings } from '../training/index.js';

type Watched = { key: string; processes: string; silence: Silence; dueAt: number; health: Health };

const NO_STEPS = {
  reason: 'NoStepsExpected',
  message:
    'the logs are silent, but have shown too few steps, or the last of all, so that is not taken for a hang. Set ' +
    'progress-pattern if the steps have another form, or set progress-timeout',
};

export function hangObserver(watch: Watch, trainings: Trainings): Observer {
  const known = new Map<string, Watched>();
  return {
    isOn: ({ progressTimeout }) => progressTimeout !== undefined,
    forget(uid) {
      known.get(uid)?.silence.end();
      known.delete(uid);
    },
    async look(subject) {
      const { ref, ledger, status: { currentInPlaceRestartAttempt: current } = {} } = subject;
      const { options } = subject.view;
      const { progressGrace, progressPattern, progressRole } = options;
      const series = trainings.seriesOf(ref.uid);
      const progressTimeout = hangsAfter(options, series);
      const pods = shouldProgress(subject) ? podsToRead(subject.pods, progressRole) : [];
      const done = finishedJobs(subject.jobs, subject.pods);
      const finished = done.length > 0 ? done : undefined;
      if (!progressTimeout || pods.length === 0) return finished && { health: { finished }, againInMs: Infinity };

      const processes = digest([pods.map(({ uid, containerRestarts }) => [uid, containerRestarts]), current]);
      const sought = digest([progressPattern, progressRole]);
      const key = digest([processes, sought, progressTimeout, progressGrace]);
      let entry = known.get(ref.uid);
      if (entry?.key !== key) {
        // Where a process has started again, the logs still end with the progress from before that.
        const hasRestarted =
          (entry?.processes ?? processes) !== processes ||
          pods.some((pod) => pod.inPlaceAttempt || pod.containerRestarts);
        const settings = {
          progressTimeout,
          progressGrace,
          progressPattern,
          hasRestarted,
          sought,
          hasProgressed: ledger?.progressed === sought,
        };
        entry?.silence.end();
        known.set(
          ref.uid,
          (entry = { key, processes, silence: new Silence(watch, ref, pods, settings), dueAt: 0, health: {} }),
        );
      }
      if (entry.dueAt <= performance.now() + 1) {
        const { health, againInMs } = await entry.silence.look();
        Object.assign(entry, { health, dueAt: performance.now() + againInMs });
      }
      const isSure =
        !isUnwritten(options, 'progressTimeout') ||
        progressGrace !== undefined ||
        (series && expectsProgress(series) && pods.some(({ role }) => series.writer?.startsWith(`${role}/`)));
      const doubt = entry.health.symptom && !isSure && { symptom: undefined, paused: NO_STEPS };
      return { health: { ...entry.health, ...doubt, finished }, againInMs: entry.dueAt - performance.now() };
    },
  };
}

/** Not until all Jobs have been ready, which is the start-up timeout's matter, and not at the agents' barrier. */
function shouldProgress({ status = {}, ledger, jobs, pods }: Subject): boolean {
  const isNoted = (job: JobView): boolean =>
    ledger !== undefined &&
    isCurrent(ledger, job) &&
    fromRanges(roleLedger(ledger, job.role).ready, job.index + 1).has(job.index);
  const { currentInPlaceRestartAttempt: current, previousInPlaceRestartAttempt: previous = -1 } = status;
  const atBarrier =
    previous >= (current ?? 0) ||
    pods.some(({ phase, inPlaceAttempt = current }) => phase === 'Running' && inPlaceAttempt !== current);
  return !atBarrier && jobs.every((job) => job.wasReady ?? (isNoted(job) || showsReadiness(job, pods)));
}

/** For a Job that was ready only while no worker watched. */
function showsReadiness({ uid, parallelism }: JobView, pods: PodView[]): boolean {
  const own = pods.filter(({ job, phase }) => job === uid && (phase === 'Running' || phase === 'Pending'));
  return own.length >= Math.max(1, parallelism) && own.every(({ phase, wasReady }) => phase === 'Running' && wasReady);
}
