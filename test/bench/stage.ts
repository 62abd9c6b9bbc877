/** The benchmark's own watch of the Jobs in its namespace, from which every time is taken. */
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { follow } from '../../kube/watch.js';
import type { Job, Pod } from '../../model/api/kubernetes.js';
import { jobs, jobSets, pods, services } from '../../model/api/resources.js';
import { type JobView, viewJob } from '../../model/state/job-view.js';
import { openRig, type Rig } from './rig.js';

const PATIENCE_MS = 600_000;

export interface Cost {
  seconds: number;
  calls?: number;
  events?: number;
}

export class Stage extends EventEmitter {
  readonly jobs = new Map<string, JobView>();
  private readonly ending = new AbortController();

  constructor(readonly rig: Rig) {
    super();
    this.setMaxListeners(0);
    const changed = (job: Job, deleted: boolean) => {
      if (deleted) this.jobs.delete(job.metadata.name);
      else this.jobs.set(job.metadata.name, viewJob(job));

      this.emit('change');
    };
    const listed = (all: Job[]) => {
      this.jobs.clear();
      for (const job of all) changed(job, false);
      this.emit('change');
    };
    void follow(rig.kube, jobs, rig, { listed, changed }, { signal: this.ending.signal });
  }

  /** Gives the time at which the condition came to hold. */
  until(holds: () => unknown) {
    return new Promise<number>((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`gave up waiting for ${String(holds)}`)), PATIENCE_MS).unref();
      const check = () => {
        if (!holds()) return;
        clearTimeout(timer);
        this.off('change', check);
        resolve(performance.now());
      };
      this.on('change', check);
      check();
    });
  }

  untilAll(count: number, holds: (job: JobView) => unknown = () => true) {
    return this.until(() => this.jobs.size === count && [...this.jobs.values()].every(holds));
  }

  async untilPodsRun(count: number, labelSelector: string) {
    const running = new Set<string>();
    const changed = ({ metadata, status }: Pod) => {
      if (status?.phase === 'Running') running.add(metadata.uid);
      this.emit('change');
    };
    const done = new AbortController();
    const follower = { listed: (all: Pod[]) => all.forEach(changed), changed };
    void follow(this.rig.kube, pods, this.rig, follower, { signal: done.signal, query: { labelSelector } });
    return this.until(() => running.size >= count).finally(() => done.abort());
  }

  create(resource, object) {
    return this.rig.kube.create<any>(resource, { namespace: this.rig.namespace }, object);
  }

  patch(resource, name: string, patch: object) {
    return this.rig.kube.patch(resource, { namespace: this.rig.namespace, name }, 'merge', patch);
  }

  /** Makes a running pod of this Job exit with an error. */
  async failPod(job: string) {
    const query = { labelSelector: `job-name=${job}` };
    const { items } = await this.rig.kube.list(pods, this.rig, { query });
    const annotations = { 'sandbox.temporal-jobset.dev/run-for': '0s', 'sandbox.temporal-jobset.dev/exit-code': '1' };
    await this.patch(pods, items.find((pod) => pod.status?.phase === 'Running')!.metadata.name, {
      metadata: { annotations },
    });
  }

  async annotatePods(annotations: object) {
    const { items } = await this.rig.kube.list(pods, this.rig, { metadataOnly: true });
    await Promise.all(items.map(({ metadata }) => this.patch(pods, metadata.name, { metadata: { annotations } })));
  }

  /** `work` gives the time at which it was done, and may give the time at which it began. */
  async measure(names: string[], work: () => Promise<number | [number, number]>): Promise<Cost> {
    const ours = names.length > 0 ? this.rig.ours : undefined;
    await this.settle();
    const before = ours && { calls: await ours.calls(), events: await ours.events(names) };
    const startedAt = performance.now();
    const done = await work();
    const [from, to] = typeof done === 'number' ? [startedAt, done] : done;
    const seconds = (to - from) / 1000;
    if (!ours || !before) return { seconds };
    return { seconds, calls: (await ours.calls()) - before.calls, events: (await ours.events(names)) - before.events };
  }

  /** Waits until no Job has changed for a while, so that one measurement does not pay for another. */
  async settle(quietMs = 1500) {
    let changedAt = performance.now();
    const note = () => (changedAt = performance.now());
    this.on('change', note);
    while (performance.now() - changedAt < quietMs) await sleep(100);
    this.off('change', note);
  }

  async clear() {
    const { kube, namespace } = this.rig;
    for (const resource of [jobSets, jobs, services, pods]) {
      const { items } = await kube.list<any>(resource, { namespace }, { metadataOnly: true });
      const unowned = items.filter(({ metadata }) => !metadata.ownerReferences);
      await Promise.all(
        unowned.map(({ metadata }) => kube.delete<any>(resource, metadata, { propagationPolicy: 'Background' })),
      );
    }
    await this.untilAll(0);
    const giveUpAt = performance.now() + PATIENCE_MS;
    while ((await kube.page(pods, { namespace }, { query: { limit: 1 } })).items.length > 0) {
      if (performance.now() > giveUpAt) throw new Error('the pods of the last workload do not go');
      await sleep(250);
    }
  }

  close() {
    this.ending.abort();
  }
}

/** Each use has a sandbox of its own, so that none pays for what another left in etcd and Temporal. */
export async function onStage<T>(work: (stage: Stage) => Promise<T>, context?: string) {
  const rig = await openRig(context);
  const stage = new Stage(rig);
  try {
    return await work(stage);
  } finally {
    // A sandbox of our own is about to go as a whole.
    if (context ?? process.env.JOBSET_TEST_SANDBOX) await stage.clear();
    stage.close();
    await rig.close();
  }
}
