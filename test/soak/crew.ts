/** Does things to the workers that the histories share, one at a time, and times each takeover. */
import { setTimeout as sleep } from 'node:timers/promises';
import { buildAnother } from '../support/release.js';
import type { Run } from '../support/run.js';
import type { Site } from '../support/site.js';
import type { ProcessFault } from './history.js';

/** Past the timeouts of heartbeats and of workflow tasks. */
const FREEZE_MS = 12_000;

/** Between faults, so that the histories get on. */
const RESPITE_MS = 10_000;

export class Crew {
  /** From each SIGKILL until an edit of the probe had been carried out, in seconds. */
  readonly takeovers: number[] = [];
  upgrades = 0;
  private readonly another = buildAnother();
  private fault: Promise<void> = Promise.resolve();
  private freeAt = 0;

  /** `probe` is a JobSet with one Job, which nothing else touches. */
  constructor(
    private readonly site: Site,
    private readonly probe: Run,
  ) {}

  /** Strikes the worker that watches, unless another history has only just done so. */
  suffer(how: ProcessFault) {
    if (Date.now() < this.freeAt) return;
    this.freeAt = Infinity;
    this.fault = this.strike(how).then(() => void (this.freeAt = Date.now() + RESPITE_MS));
    // `recovered` reports the failure.
    this.fault.catch(() => undefined);
  }

  recovered() {
    return this.fault;
  }

  private async strike(how: ProcessFault) {
    const { site, probe } = this;
    // One may have died of its thaw. Its kubelet would have started it again, and a second must take over below.
    if (site.liveWorkers.length < 2) await site.startWorker();
    const worker = await site.watchingWorker();
    if (how === 'freeze') {
      worker.freeze();
      await sleep(FREEZE_MS);
      return worker.thaw();
    }
    const struckAt = Date.now();
    await worker[how === 'upgrade' ? 'terminate' : how]();
    // This takes a new watcher, a workflow task and an activity.
    const suspend = !probe.object.spec.suspend;
    await probe.patch({ spec: { suspend } });
    await probe.until(() => probe.jobs()[0]?.spec.suspend === suspend, 'another worker has taken over');
    if (how === 'kill') this.takeovers.push((Date.now() - struckAt) / 1000);
    // The two workers may then be of one build or of two, and each resets the other's runs as it meets them.
    const other = worker.program === this.another ? undefined : this.another;
    await site.startWorker([], how === 'upgrade' ? other : worker.program);
    this.upgrades += Number(how === 'upgrade');
  }
}
