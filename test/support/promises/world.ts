/** The cluster as it stood at one point of the stream, with what the promises need of its past. */
import { Label, PREFIX, STATE_ANNOTATION } from '../../../model/api/names.js';
import { parseDuration } from '../../../model/duration.js';
import {
  attemptOf,
  controllerOf,
  hasFailed,
  hasSucceeded,
  holds,
  isDeleting,
  isReady,
  isTracked,
  stateOf,
} from '../objects.js';
import type { Change, Kind } from '../stream.js';

/** A time during which a test held back requests that a worker had decided on: in a proxy, or by freezing it. */
export interface Hold {
  from: number;
  /** Absent while it lasts. */
  until?: number;
  /** The one object that the request was for, if that is known. */
  name?: string;
}

/** A time during which a test failed every request of one kind, such as `list pods`. */
export interface Refusal extends Hold {
  request: string;
  /** How often a worker met it. */
  times: number;
}

/**
 * A hang (`NoProgress`) or a lost node (`NodeLost`) that a test brought on the Job with a UID, or on an attempt; a `node`
 * that it made faulty (`BadNode`) or briefly `NotReady`; or a `pod` that it had fail only for the loss of a peer (`LostPeer`).
 */
export interface Harm {
  reason: string;
  job?: string;
  attempt?: number;
  node?: string;
  pod?: string;
}

/** What the test did that the stream cannot show. */
export interface Context {
  holds?: Hold[];
  refusals?: Refusal[];
  /** What `status` and `doctor` said while a refusal lasted, and the messages of Events. */
  told?: string[];
  /** How long Temporal, the API server or the workers were down in all, which puts off a retry. */
  outageMs?: number;
  /** The number of `restart` signals sent, by JobSet name. */
  manualRestarts?: Record<string, number>;
  harms?: Harm[];
  /** The names of the objects that the test deleted; `*` stands for any. */
  deletedByTest?: string[];
  /** The workers' defaults for options. */
  defaults?: Record<string, string>;
  /** The paths of the workers' deletes that had no UID precondition. */
  unfencedDeletes?: string[];
}

/** An object from its first change to its last. */
export interface Life {
  kind: Kind;
  name: string;
  object: any;
  past: Change[];
  gone: boolean;
  /** The JobSet that it was made for. */
  jobSet?: Life;
  /** For a Job: how it ended, unless it was being deleted by then. */
  outcome?: 'succeeded' | 'failed';
  /** Created after a decision that ruled it out. */
  stray?: boolean;
}

/** A worker reads the JobSet at most 750 ms before it sends a create. The rest allows for a busy machine. */
export const IN_FLIGHT_MS = 2500;

/** The longest wait before a refused request is tried again. */
const RETRY_MS = 30_000 + IN_FLIGHT_MS;

export class World {
  private readonly lives = new Map<string, Life>();

  private now = 0;

  constructor(readonly context: Context) {}

  apply(change: Change): Life {
    this.now = change.at;
    const { kind, object } = change;
    const { uid, name, labels } = object.metadata;
    const owner = kind === 'Pod' ? labels?.[Label.jobSetUid] : controllerOf(object)?.uid;
    const jobSet = this.lives.get(owner)?.kind === 'JobSet' ? this.lives.get(owner) : undefined;
    const life: Life = this.lives.get(uid) ?? { kind, name, object, past: [], gone: false, jobSet };
    this.lives.set(uid, life);
    life.object = object;
    life.past.push(change);
    life.gone = change.type === 'DELETED';
    if (kind === 'Pod') life.stray = this.lives.get(controllerOf(object)?.uid)?.stray ?? life.stray;
    if (kind === 'Job' && !isDeleting(object)) {
      life.outcome ??= hasFailed(object) ? 'failed' : holds(object, 'Complete') ? 'succeeded' : undefined;
    }
    return life;
  }

  all(kind?: Kind, jobSet?: Life) {
    return [...this.lives.values()].filter(
      (life) => (!kind || life.kind === kind) && (!jobSet || life.jobSet === jobSet),
    );
  }

  /** The Jobs whose outcomes may be counted. */
  jobsOf(jobSet: Life) {
    return this.all('Job', jobSet).filter((job) => !job.stray);
  }

  /** The values that an option has had. */
  option(jobSet: Life, key: string) {
    const values = jobSet.past.map(({ object }) => object.metadata.annotations?.[PREFIX + key]);
    return [this.context.defaults?.[key], ...values].filter(Boolean);
  }

  /** Whether a worker has taken the JobSet up. Until then its status may be another controller's. */
  isTakenUp(jobSet: Life) {
    const before = previous(jobSet)?.metadata.annotations?.[STATE_ANNOTATION];
    return before !== undefined || this.all('Job', jobSet).some(isOurMaking);
  }

  /** A Job that is late, hangs or has lost a node fails in the workflow alone, with nothing to show for it on the Job. */
  mayHaveFailed(job: Life) {
    if (job.outcome === 'failed' || failedBeforeDeletion(job.object) || this.wasCutShort(job)) return true;
    if (this.wasEvictedUnattended(job)) return true;
    return this.wasLate(job) || this.harmsTo(job).length > 0;
  }

  wasEvictedUnattended({ object: job, jobSet }: Life) {
    const isEvicted = ({ object }: Life) =>
      controllerOf(object)?.uid === job.metadata.uid && isDeleting(object) && holds(object, 'DisruptionTarget');
    return Boolean(jobSet && stateOf(jobSet.object).options?.unattended) && this.all('Pod', jobSet).some(isEvicted);
  }

  /** Whether it has counted, or is about to count, the success of a pod that had been told to stop. */
  wasCutShort({ object: job, jobSet }: Life) {
    const isCounted = ({ metadata, status }) => status?.phase === 'Succeeded' && metadata.finalizers?.length > 0;
    return this.all('Pod', jobSet).some(({ object, past }) => {
      if (controllerOf(object)?.uid !== job.metadata.uid) return false;
      const toldAt = past.findIndex(({ object }) => isDeleting(object) && object.status?.phase === 'Running');
      return toldAt >= 0 && past.slice(toldAt).some(({ object }) => isCounted(object));
    });
  }

  hasFinishedBesideProxy({ object: job, jobSet }: Life) {
    const hasFinished = ({ object: { status } }: Change) =>
      status?.phase === 'Running' &&
      status.containerStatuses?.every(({ name, state }) => name.endsWith('proxy') || state.terminated?.exitCode === 0);
    const pods = this.all('Pod', jobSet).filter(({ object }) => controllerOf(object)?.uid === job.metadata.uid);
    return pods.length > 0 && pods.every(({ past }) => past.some(hasFinished));
  }

  harmsTo({ object }: Life) {
    const isMeant = ({ job, attempt }: Harm) => (job ? job === object.metadata.uid : attempt === attemptOf(object));
    return (this.context.harms ?? []).filter(isMeant).map(({ reason }) => reason);
  }

  /** Whether it went without being ready, from its creation or a resume, for as long as a start-up timeout. */
  wasLate({ jobSet, past }: Life) {
    const timeoutMs = Math.min(
      ...this.option(jobSet!, 'startup-timeout').map((text) => parseDuration(text) ?? Infinity),
    );
    return past.some(({ object, at }, i) => {
      if (object.spec.suspend || (i > 0 && !past[i - 1]!.object.spec.suspend)) return false;
      const over = past.slice(i).find(({ object }) => object.spec.suspend || isReady(object) || hasSucceeded(object));
      return (over?.at ?? this.now) - at >= timeoutMs;
    });
  }

  /** While the JobSet cannot be written, decisions are acted on before it shows them. */
  wasUnrecorded({ at }: Change) {
    return (this.context.refusals ?? []).some(
      ({ request, from, until = Infinity }) =>
        request.startsWith('patch jobsets') && at >= from && at <= until + RETRY_MS + (this.context.outageMs ?? 0),
    );
  }

  /** Whether the request behind `landing` can have been on its way when `decision` was stored. */
  wasInFlight(decision: Change, landing: Change) {
    return landing.at - decision.at <= IN_FLIGHT_MS || this.wasHeld(decision, landing);
  }

  wasHeld(decision: Change, landing: Change) {
    return (this.context.holds ?? []).some(
      ({ from, until = Infinity, name }) =>
        (name === undefined || name === landing.object.metadata.name) &&
        from <= decision.at + IN_FLIGHT_MS &&
        landing.at >= from &&
        landing.at <= until + IN_FLIGHT_MS,
    );
  }

  /**
   * Marks a create that came after `decision` as a stray, and says whether it is the kind that cannot be fenced.
   * If the name was still taken when the decision was stored, the worker chose to create afterwards.
   */
  excuseLateCreate(created: Life, decision: Change) {
    created.stray = true;
    const landing = created.past[0]!;
    const nameWasTaken = this.all(created.kind).some(
      (other) =>
        other !== created &&
        other.name === created.name &&
        other.jobSet === created.jobSet &&
        other.past[0]!.version <= decision.version &&
        other.past.at(-1)!.version >= decision.version,
    );
    return nameWasTaken ? this.wasHeld(decision, landing) : this.wasInFlight(decision, landing);
  }
}

/** The object as it was before its latest change. */
export const previous = (life: Life) => life.past.at(-2)?.object;

export const firstChange = (life: Life, test: (object) => unknown) => life.past.find(({ object }) => test(object));

export const deletionOf = (life: Life) => life.past.find((c) => c.type === 'DELETED' || isDeleting(c.object));

export const isOurMaking = (job: Life) => isTracked(job.past[0]!.object);

export const isLive = (jobSet: Life) => !deletionOf(jobSet) && !jobSet.object.status?.terminalState;

function failedBeforeDeletion(job) {
  const failure = holds(job, 'FailureTarget') ?? holds(job, 'Failed');
  return failure !== undefined && failure.lastTransitionTime < job.metadata.deletionTimestamp;
}

/** One promise. Each function yields a sentence for each breach that it sees. */
export interface Rule {
  promise: number;
  onChange?(world: World, life: Life, change: Change): Iterable<string>;
  /** For what must hold once the workers have had their time. */
  atRest?(world: World): Iterable<string>;
}
