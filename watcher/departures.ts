/** Notes the pods that are told to stop or that crash, since they may be gone before the workflow can ask them. */
import { readLog, wordsOf } from '../activities/last-words.js';
import type { JobSetRef } from '../model/api/types.js';
import { errorLinesOf } from '../model/pods/error-lines.js';
import type { PodView } from '../model/pods/pod-view.js';
import type { Witness } from '../model/verdict/witness.js';
import type { Cache, CachedJob } from './cache.js';
import { warner, type Watch } from './context.js';
import { needsWorkflow, type Urgency } from './signals.js';
import { WorkQueue } from './work-queue.js';

const KEPT_OF_A_JOB = 3;
/** A deletion so soon after another pod's trouble may be the Job controller's, or ours. */
const AFTERMATH_MS = 60_000;
const LOG_WAIT_MS = 3000;

type Crash = JobSetRef & Readonly<{ job: CachedJob; pod: PodView; witness: Witness }>;

export class Departures {
  /** By the UID of the Job, so that a crash of all its pods is a few reads. */
  private readonly crashes: WorkQueue<Crash>;

  constructor(
    private readonly watch: Watch,
    private readonly cache: Cache,
    private readonly tell: (jobSet: JobSetRef, job: CachedJob, urgency: Urgency) => void,
  ) {
    this.crashes = new WorkQueue<Crash>(
      (crash) => this.readError(crash),
      warner(watch, 'cannot read the log of a crash'),
      watch.signal,
    );
  }

  /** Pods come in one stream, so this knows which came first even within a second. */
  see(before: PodView | undefined, pod: PodView): void {
    const job = this.cache.jobs.get(pod.job);
    const owner = job?.owner && this.cache.jobSets.get(job.owner.uid);
    if (!owner || !needsWorkflow(owner.view) || (owner.view.suspend && !pod.disruption)) return;
    if (!before) return this.noteReplacement(job, pod);

    const { name, role, index, node, disruption: podReason, crash } = pod;
    const base = { pod: name, job: pod.job, role, jobIndex: job.view.index, index, node };
    const earlier = job.departures?.find((each) => each.pod === name && each.toldAt);
    const told: Witness = earlier ?? {
      ...base,
      fate: 'stopped',
      podReason,
      toldAt: Math.floor(Date.now() / 1000) * 1000 - 1000,
      evicted: podReason ? true : undefined,
    };
    const wasRunning = before.phase === 'Running' || before.phase === 'Pending';
    const isDeleted = wasRunning && pod.deleted === true;
    const stopsAll = owner.view.options.unattended !== undefined && !owner.view.suspend && !job.view.deleting;
    const troubledAt = this.cache.troubledAt.get(owner.ref.uid);
    const isCalm = troubledAt?.attempt !== pod.attempt || performance.now() - troubledAt.at > AFTERMATH_MS;
    const hasCrashed = crash !== undefined && crash.at !== before.crash?.at;
    // A Job fails, and deletes its pods, when a container starts again, which can be minutes after the crash.
    const hasRestarted = pod.containerRestarts !== before.containerRestarts;
    if (isDeleted || hasCrashed || hasRestarted || (pod.phase === 'Failed' && before.phase !== 'Failed')) {
      this.cache.troubledAt.set(owner.ref.uid, { attempt: pod.attempt, at: performance.now() });
    }

    // Its Job has yet to count how it ended, and will count a success.
    const wasTold = before.phase === 'Terminating' || (before.phase === 'Running' && podReason);
    if (wasTold && pod.phase === 'Succeeded' && pod.counts && !job.view.deleting && (podReason ?? !job.stopsOwnPods)) {
      // Without an earlier note, it may have been stopped for another pod's failure.
      const toldAt = (earlier ?? podReason) ? told.toldAt : undefined;
      if (!job.departures?.some(({ cutShort }) => cutShort))
        this.note(job, { ...told, toldAt, at: Date.now(), exitCode: 0, cutShort: true }, 'now');
    } else if (isDeleted && podReason && stopsAll) {
      this.note(job, { ...told, podReason, evicted: true, stopsAll }, 'now');
    } else if (
      (podReason && !before.disruption && wasRunning) ||
      (isDeleted && isCalm && !earlier && !job.view.deleting && !job.view.suspended)
    ) {
      this.note(job, told);
    } else if (hasCrashed && wasRunning && pod.phase === 'Running') {
      const { exitCode, reason, at } = crash;
      const witness = {
        ...base,
        fate: 'crashedEarlier',
        container: pod.container,
        exitCode,
        podReason: reason,
        at,
      } as const;
      this.note(job, witness);
      if (owner.view.options.keepLogs !== 'off') this.crashes.add(pod.job, { ...owner.ref, job, pod, witness });
    }
  }

  private noteReplacement(job: CachedJob, { index }: PodView): void {
    job.departures = job.departures?.map((each) =>
      each.index === index && each.toldAt ? { ...each, fate: 'replaced', at: Date.now() } : each,
    );
  }

  /** It goes along with the next failure. If that has been sent already, it follows at once. */
  private note({ view: { uid } }: CachedJob, witness: Witness, urgency?: Urgency): void {
    const job = this.cache.jobs.get(uid);
    if (!job?.owner) return;
    const others = (job.departures ?? []).filter(({ pod }) => pod !== witness.pod);
    const kept = others.filter(({ cutShort }, i) => cutShort ?? i > others.length - KEPT_OF_A_JOB);
    job.departures = [...kept, witness];
    const hasFailed = this.cache.jobsOf(job.owner.uid).some(({ view }) => view.failure);
    if (urgency ?? hasFailed) this.tell(job.owner, job, urgency ?? 'soon');
  }

  private async readError({ job, pod, witness }: Crash): Promise<void> {
    const address = {
      namespace: job.namespace,
      pod: pod.name,
      container: pod.container,
      previous: pod.crash?.isPrevious,
    };
    const { log } = await readLog(this.watch, address, LOG_WAIT_MS);
    const said = log.length > 0 && errorLinesOf(log);
    // Beside a container that keeps the pod running, no failure is coming.
    const urgency = pod.wait?.reason === 'ContainerExited' ? 'later' : undefined;
    if (said) this.note(job, { ...witness, ...wordsOf(said, Boolean(said.error)) }, urgency);
  }
}
