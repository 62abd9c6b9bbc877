/** Follows the log of the one pod of a JobSet that prints its steps, from attempt to attempt. */
import type { Options } from '../../model/api/options.js';
import { pods as podResource } from '../../model/api/resources.js';
import type { PodView } from '../../model/pods/pod-view.js';
import { timestamp } from '../../model/state/status.js';
import type { StepCounter } from './counter.js';
import type { Watch } from '../context.js';
import { entriesIn, type Entry } from './log.js';

/** `place` is the same for the pods that follow one another in a rank. */
export type Source = PodView & Readonly<{ place: string }>;

type Followed = {
  pod: Source;
  since: number;
  stream?: AbortController;
  retryAt: number;
  failures: number;
  /** The last read came to the log's end. */
  isWhole?: boolean;
  overAt?: number;
};

/** A silent connection may be a dead one, so it is opened again after this long. */
const SILENCE_MS = 30_000;
const LONGEST_RETRY_MS = 30_000;
/** What a pod that is gone wrote last may still be on its way. */
const DRAIN_MS = 2000;
const PROBE = { firstMs: 3000, longestMs: 300_000, lines: 200, bytes: 256 * 1024 };
/** A container that is older when we first read it may have rotated its first steps away. */
const LATE_MS = 60_000;

const idOf = ({ uid, containerRestarts = 0 }: PodView): string => `${uid}/${containerRestarts}`;
const hasEnded = ({ phase, finished }: PodView): boolean =>
  phase === 'Succeeded' || phase === 'Failed' || finished === true;

export class StepReader {
  private followed?: Followed;
  /** The containers of the present attempt that have been read and are over. */
  private readonly done = new Set<string>();
  private probes = { count: 0, dueAt: 0 };
  /** When the followed log last showed progress, or else was first followed, by `performance.now()`. */
  quietSince = performance.now();
  /** Whether that log is open now. */
  isReadable = false;

  constructor(
    private readonly watch: Watch,
    private readonly namespace: string,
    private readonly counter: StepCounter,
    private readonly pattern: Options['progressPattern'],
    /** Called when a line of progress comes after none, and when a log ends. */
    private readonly changed: () => void,
  ) {}

  get pod(): Source | undefined {
    return this.followed?.pod;
  }

  /** `all` are the pods that have started, the lowest ranks first. Gives when to look again. */
  async look(all: readonly Source[], attempt: number): Promise<number> {
    const draining = this.settle(all);
    if (draining < Infinity) return draining;
    const candidates = all.filter((pod) => pod.attempt === attempt);
    for (const id of this.done) if (!candidates.some((pod) => idOf(pod) === id)) this.done.delete(id);
    if (!this.followed) this.follow(this.choose(candidates));
    const { followed } = this;
    if (!followed) return Infinity;
    if (!followed.stream && followed.retryAt <= performance.now()) void this.read(followed);
    const retryMs = followed.stream ? Infinity : followed.retryAt - performance.now();
    return Math.min(retryMs, await this.probe(followed, candidates));
  }

  stop(): void {
    this.followed?.stream?.abort();
    [this.followed, this.isReadable] = [undefined, false];
  }

  /** Lets go of a container that is over. Gives how long to wait for that first. */
  private settle(all: readonly Source[]): number {
    const { followed } = this;
    if (!followed) return Infinity;
    const live = all.find((pod) => idOf(pod) === idOf(followed.pod));
    if (live) followed.pod = live;
    if (live && !hasEnded(live)) return Infinity;
    followed.overAt ??= performance.now();
    const leftMs = followed.overAt + DRAIN_MS - performance.now();
    if (followed.stream && leftMs > 0) return leftMs;
    if (followed.isWhole) this.counter.end(Date.now());
    this.done.add(idOf(followed.pod));
    this.stop();
    return Infinity;
  }

  /** Once a role has printed steps, its other ranks have nothing to add. */
  private choose(candidates: readonly Source[]): Source | undefined {
    const { writer, process } = this.counter.current;
    const unread = candidates.filter(
      (pod) => !this.done.has(idOf(pod)) && !(process?.ended && process.id === idOf(pod)),
    );
    const isPeer = ({ role, attempt }: Source): boolean =>
      writer?.startsWith(`${role}/`) === true && attempt === process?.attempt;
    return (
      unread.find((pod) => idOf(pod) === process?.id) ??
      unread.findLast(({ place }) => place === writer) ??
      unread.find((pod) => !hasEnded(pod) && !isPeer(pod) && pod.phase !== 'Terminating') ??
      // A short program may be over before it is seen to run.
      unread.find(({ place }) => !writer && place.endsWith('/0/0'))
    );
  }

  private follow(pod: Source | undefined): void {
    if (!pod) return;
    const { startedAt = Date.now(), attempt } = pod;
    const joinedLate = Date.now() - startedAt > LATE_MS || undefined;
    if (this.counter.current.process?.id !== idOf(pod))
      this.counter.begin({ id: idOf(pod), attempt, startedAt, joinedLate });
    this.quietSince = performance.now();
    this.followed = { pod, since: performance.now(), retryAt: 0, failures: 0 };
    this.probes.dueAt = performance.now() + PROBE.firstMs;
  }

  private async open(
    { name, container }: PodView,
    query: object,
    after: number,
    signal: AbortSignal,
  ): Promise<AsyncGenerator<Entry[]>> {
    const options = { signal, lane: 'steps', timeoutMs: SILENCE_MS, query: { container, timestamps: true, ...query } };
    const stream = await this.watch.kube.stream(
      podResource,
      { namespace: this.namespace, name, subresource: 'log' },
      options,
    );
    const { total, hasLosses } = this.counter.current;
    return entriesIn(stream.setEncoding('utf8'), {
      pattern: this.pattern,
      trainerTotal: hasLosses ? undefined : total,
      after,
    });
  }

  private async read(followed: Followed): Promise<void> {
    const stream = (followed.stream = new AbortController());
    const { readUntil = 0 } = this.counter.current.process ?? {};
    const query = { follow: true, sinceTime: readUntil ? timestamp(readUntil) : undefined };
    const openedAt = performance.now();
    let wasOpen = false;
    try {
      const batches = await this.open(
        followed.pod,
        query,
        readUntil,
        AbortSignal.any([this.watch.signal, stream.signal]),
      );
      this.isReadable = wasOpen = true;
      for await (const batch of batches) if (!stream.signal.aborted) this.take(followed.pod, batch);
      followed.isWhole = true;
    } catch {
      // A log that cannot be read says nothing of the run, and is tried again.
      followed.isWhole &&= !wasOpen;
    }
    if (stream.signal.aborted) return;
    followed.failures = wasOpen && performance.now() - openedAt > SILENCE_MS / 2 ? 0 : followed.failures + 1;
    followed.retryAt = performance.now() + Math.min(LONGEST_RETRY_MS, 250 * 2 ** followed.failures);
    [followed.stream, this.isReadable] = [undefined, followed.failures === 0];
    this.changed();
  }

  private take(pod: Source, batch: Entry[]): void {
    const { counter } = this;
    const hadProgress = counter.current.process?.progressed;
    for (const { at, readings, restarts } of batch) {
      if (restarts) {
        counter.end(Date.now());
        counter.begin({ id: idOf(pod), attempt: pod.attempt, startedAt: at });
        this.quietSince = performance.now();
        this.changed();
      }
      for (const reading of readings)
        if (counter.see(pod.place, reading, at, Date.now())) this.quietSince = performance.now();
      counter.readUntil(at);
    }
    if (!hadProgress && counter.current.process?.progressed) this.changed();
  }

  /** While the followed log shows no progress, looks at the end of the others in turn. Megatron prints from the last rank. */
  private async probe(followed: Followed, candidates: readonly Source[]): Promise<number> {
    const others = candidates.filter((pod) => pod.uid !== followed.pod.uid && pod.phase === 'Running');
    const { process } = this.counter.current;
    if (others.length === 0 || process?.firstStep !== undefined) return Infinity;
    if (this.probes.dueAt > performance.now()) return this.probes.dueAt - performance.now();
    const turn = this.probes.count++;
    const pod = turn % 2 === 0 ? others.at(-1)! : others[((turn - 1) / 2) % others.length]!;
    const pauseMs = Math.min(PROBE.longestMs, PROBE.firstMs + (performance.now() - followed.since) / 5);
    this.probes.dueAt = performance.now() + pauseMs;
    if (!(await this.showsProgress(pod, process?.progressed)) || this.counter.current.process?.firstStep !== undefined)
      return pauseMs;
    this.stop();
    this.follow(pod);
    return 0;
  }

  /** With `wantsStep`, a loss alone is not enough. */
  private async showsProgress(pod: Source, wantsStep?: boolean): Promise<boolean> {
    const signal = AbortSignal.any([this.watch.signal, AbortSignal.timeout(PROBE.firstMs)]);
    try {
      for await (const batch of await this.open(pod, { tailLines: PROBE.lines, limitBytes: PROBE.bytes }, 0, signal)) {
        if (batch.some(({ readings }) => readings.some(({ step }) => !wantsStep || step !== undefined))) return true;
      }
    } catch {
      // Its turn comes again.
    }
    return false;
  }
}
