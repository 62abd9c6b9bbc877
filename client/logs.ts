/** The output of a JobSet's pods, read from the cluster with the caller's own credentials. */
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { Kube } from '../kube/client.js';
import { KubeConfigError } from '../kube/config.js';
import { hasCode, KubeError, unless } from '../kube/errors.js';
import { stampedLines } from '../kube/log.js';
import { follow } from '../kube/watch.js';
import type { Pod } from '../model/api/kubernetes.js';
import { jobSets, pods } from '../model/api/resources.js';
import type { JobSet } from '../model/api/types.js';
import { type Abortable, scopeOf, sleep } from './abort.js';
import { invalid, JobSetConnectionError, JobSetDeletedError, titleOf } from './errors.js';
import { containersOf, type LogFilter, type LogSource, selectorOf } from './log-sources.js';

export interface LogOptions extends LogFilter, Abortable {
  /** Go on, through restarts, until the JobSet has ended. */
  follow?: boolean;
  /** With `attempt`: what was kept of those pods after so many restarts in place. */
  inPlace?: number;
  /** Only so many of the lines that each container has written already. */
  tail?: number;
  /** Default to `KUBECONFIG` and its current context. */
  kubeconfig?: string;
  context?: string;
  /** Called for a container whose log cannot be read, as on a lost node. The others are read all the same. */
  onUnreadable?: (source: LogSource, error: Error) => void;
}

export interface LogLine extends LogSource {
  /** When it was written, in RFC 3339. */
  time: string;
  text: string;
}

/** Each is a connection to the API server. */
const MOST_FOLLOWED = 500;
/** Once the JobSet has ended, a silent stream is given up after this long: its pod may have been orphaned. */
const LAST_WORDS_MS = 3000;
const ANSWER_MS = 30_000;

export async function* readLogs(
  jobSet: JobSet,
  options: LogOptions,
  untilEnd: (signal: AbortSignal) => Promise<unknown>,
): AsyncGenerator<LogLine, void> {
  const labelSelector = selectorOf(jobSet, options);
  const scope = scopeOf(options.signal);
  let kube: Kube | undefined;
  try {
    kube = new Kube({ kubeconfig: options.kubeconfig, context: options.context });
    const reader = new LogReader(kube, jobSet, labelSelector, options, scope.signal);
    await reader.checkCluster();
    yield* options.follow ? reader.follow(untilEnd) : reader.dump();
  } catch (cause) {
    options.signal?.throwIfAborted();
    if (!(cause instanceof KubeError || cause instanceof KubeConfigError)) throw cause;
    throw new JobSetConnectionError(`logs are read from the cluster itself: ${cause.message}`, { cause });
  } finally {
    scope.abort();
    kube?.close();
  }
}

class LogReader {
  constructor(
    private readonly kube: Kube,
    private readonly jobSet: JobSet,
    private readonly labelSelector: string,
    private readonly options: LogOptions,
    private readonly signal: AbortSignal,
  ) {}

  /** The kubeconfig may point elsewhere than the task queue does, which would look like a JobSet with no output. */
  async checkCluster(): Promise<void> {
    const { metadata } = this.jobSet;
    const read = this.kube.get(jobSets, metadata, { signal: this.signal });
    const isThere = read.then((found) => found?.metadata.uid === metadata.uid);
    // Whoever may read pods but not JobSets goes unchecked.
    if ((await unless([403], isThere)) !== false) return;
    const advice = 'check KUBECONFIG and its context';
    throw new JobSetConnectionError(`${titleOf(metadata)} is not in the cluster at ${this.kube.server}; ${advice}`);
  }

  async *dump(): AsyncGenerator<LogLine> {
    for (const { source } of containersOf(await this.listPods(), this.options)) {
      yield* this.read(source, this.options.tail, this.signal);
    }
  }

  async *follow(untilEnd: (signal: AbortSignal) => Promise<unknown>): AsyncGenerator<LogLine> {
    const lines = new PassThrough({ objectMode: true, signal: this.signal }).setMaxListeners(0);
    const [watching, reading] = [scopeOf(this.signal), scopeOf(this.signal)];
    const fail = (error: unknown): void => void (reading.signal.aborted || lines.destroy(error as Error));
    const seen = new Set<string>();
    let open = 0;
    let heardAt = 0;

    const copy = async (source: LogSource, tail?: number): Promise<void> => {
      if (open > MOST_FOLLOWED)
        throw invalid(`cannot follow over ${MOST_FOLLOWED} containers; pick a role or an index`);
      for await (const line of this.read(source, tail, reading.signal)) {
        if (!lines.write(line)) await once(lines, 'drain', { signal: reading.signal });
        heardAt = performance.now();
      }
    };
    const meet = (found: Pod[], tail?: number): void => {
      for (const { key, source } of containersOf(found, this.options)) {
        if (seen.has(key)) continue;
        seen.add(key);
        open++;
        void copy(source, tail)
          .catch(fail)
          .finally(() => open--);
      }
    };
    const finish = async (): Promise<void> => {
      await untilEnd(this.signal).catch((error: unknown) => {
        if (!(error instanceof JobSetDeletedError)) throw error;
      });
      watching.abort();
      meet(await this.listPods());
      heardAt = performance.now();
      while (open > 0 && (lines.writableNeedDrain || performance.now() - heardAt < LAST_WORDS_MS)) {
        await sleep(50, this.signal);
      }
      reading.abort();
      lines.end();
    };

    meet(await this.listPods(), this.options.tail);
    // A watch that is forbidden would otherwise be tried for ever, in silence.
    const failed = (error: Error): void => void (hasCode(error, 401, 403) && fail(error));
    const follower = { listed: (all: Pod[]) => meet(all), changed: (pod: Pod) => meet([pod]), failed };
    const watch = { query: { labelSelector: this.labelSelector }, signal: watching.signal };
    follow(this.kube, pods, this.jobSet.metadata, follower, watch).catch(fail);
    finish().catch(fail);
    yield* lines as AsyncIterable<LogLine>;
  }

  private async listPods(): Promise<Pod[]> {
    const options = { query: { labelSelector: this.labelSelector }, signal: this.signal };
    return (await this.kube.list(pods, this.jobSet.metadata, options)).items;
  }

  /** One container's lines. When following, a stream that breaks is taken up again after its last line. */
  private async *read(source: LogSource, tailLines: number | undefined, signal: AbortSignal): AsyncGenerator<LogLine> {
    const { follow = false } = this.options;
    const address = { namespace: this.jobSet.metadata.namespace, name: source.pod, subresource: 'log' };
    let last = { time: '', lines: 0 };
    for (let failures = 0; ; failures++) {
      const told = { ...last };
      try {
        const from = last.time ? { sinceTime: last.time } : { tailLines };
        const query = { container: source.container, timestamps: true, follow, ...from };
        const stream = await this.kube.stream(pods, address, { query, signal, timeoutMs: follow ? 0 : ANSWER_MS });
        for await (const { time, text } of stampedLines(stream.setEncoding('utf8'))) {
          // `sinceTime` counts in whole seconds, so it brings some lines again.
          if (time < told.time || (time === told.time && told.lines-- > 0)) continue;
          last = { time, lines: time === last.time ? last.lines + 1 : 1 };
          failures = 0;
          yield { ...source, time, text };
        }
        // A kubelet also ends a stream that has been open for hours.
        if (!follow || !(await this.stillRuns(source, signal))) return;
      } catch (error) {
        signal.throwIfAborted();
        if (hasCode(error, 404)) return;
        if (hasCode(error, 401, 403)) throw error;
        if (failures === 0) this.options.onUnreadable?.(source, error as Error);
        if (!follow || hasCode(error, 400)) return;
      }
      await sleep(Math.min(250 * 2 ** failures, 5000), signal);
    }
  }

  private async stillRuns({ pod: name, container, restartCount }: LogSource, signal: AbortSignal): Promise<boolean> {
    const pod = await this.kube.get(pods, { namespace: this.jobSet.metadata.namespace, name }, { signal });
    return containersOf(pod ? [pod] : [], { container }).some(
      ({ source, running }) => running && source.restartCount === restartCount,
    );
  }
}
