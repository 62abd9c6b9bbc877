/** The agent's two dealings with the API server: it follows its JobSet, and annotates its own pod. */
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Kube } from '../kube/client.js';
import { hasCode, KubeError } from '../kube/errors.js';
import { follow, type WatchOptions } from '../kube/watch.js';
import type { Pod } from '../model/api/kubernetes.js';
import { EXIT_ANNOTATION } from '../model/api/names.js';
import { jobSets, pods } from '../model/api/resources.js';
import type { JobSet } from '../model/api/types.js';
import { without } from '../model/json.js';

/** All the agents of a JobSet together make about so many requests a second, in a restart and after an outage. */
const RATE = 1000;
/** An API server that is starting refuses requests too, but not for so long. */
const REFUSED_MS = 30_000;

export interface Place {
  namespace: string;
  jobSet: string;
  pod: string;
}

export class Cluster {
  private jobSet?: JobSet;
  private readonly kube = new Kube();
  private readonly changes = new EventEmitter();
  private readonly watch: WatchOptions;
  private trouble?: { message: string; refusedSince?: number };

  /** `refused` is called while a request is refused for good. */
  constructor(
    private readonly place: Place,
    private readonly refused: (why: string) => void,
  ) {
    this.watch = { query: { fieldSelector: `metadata.name=${place.jobSet}` }, signal: new AbortController().signal };
    void follow(
      this.kube,
      jobSets,
      place,
      {
        listed: ([jobSet]) =>
          jobSet ? this.see(jobSet) : this.report(new Error(`there is no JobSet ${place.jobSet}`)),
        changed: (jobSet) => this.see(jobSet),
        failed: (error) => this.report(error),
      },
      this.watch,
    );
  }

  /** Gives the JobSet once it is so. */
  async until(holds: (jobSet: JobSet) => boolean, signal?: AbortSignal): Promise<JobSet> {
    while (!this.jobSet || !holds(this.jobSet)) await once(this.changes, 'change', { signal });
    return this.jobSet;
  }

  /** For what all the agents are about to do at once. */
  waitForTurn(): Promise<void> {
    return sleep(Math.random() * (this.watch.spreadMs ?? 0));
  }

  /** Tries until it is done. Null removes an annotation. */
  async annotate(wanted: Record<string, string | null>): Promise<Pod> {
    const address = { namespace: this.place.namespace, name: this.place.pod };
    for (let tries = 0, annotations = wanted; ; tries++) {
      try {
        const pod = await this.kube.patch(pods, address, 'merge', { metadata: { annotations } }, { tries: 1 });
        this.trouble = undefined;
        return pod;
      } catch (error) {
        if (!(error instanceof KubeError)) throw error;
        // Upstream's admission policy allows the attempt's number alone, and a restart can do without the exit code.
        if (hasCode(error, 403, 422) && EXIT_ANNOTATION in annotations) {
          annotations = without(annotations, [EXIT_ANNOTATION]);
          continue;
        }
        this.report(error);
        await sleep(error.retryAfterMs || Math.random() * Math.min(100 * 2 ** tries, 4000));
        await this.waitForTurn();
      }
    }
  }

  private see(jobSet: JobSet): void {
    const { replicatedJobs = [] } = jobSet.spec;
    const agents = replicatedJobs.reduce(
      (sum, { replicas = 1, template }) => sum + replicas * (template.spec.parallelism ?? 1),
      0,
    );
    // A watch is renewed when it runs out, and that is how a dead connection shows.
    this.watch.seconds = Math.round((30 + agents / 50) * (1 + Math.random()));
    this.watch.spreadMs = (agents / RATE) * 1000;
    this.jobSet = jobSet;
    this.changes.emit('change');
  }

  private report(error: Error): void {
    const message = error instanceof KubeError ? error.explanation : error.message;
    const known = this.trouble?.message === message ? this.trouble : undefined;
    if (!known) console.error(`jobset agent: ${message}`);
    this.trouble = known ?? {
      message,
      refusedSince: hasCode(error, 401, 403, 404, 422) ? performance.now() : undefined,
    };
    if (performance.now() - (this.trouble.refusedSince ?? Infinity) > REFUSED_MS) this.refused(message);
  }
}
