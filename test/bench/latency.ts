/** How soon Jobs are made. */
import { jobs, jobSets, services } from '../../model/api/resources.js';
import { jobSet } from '../support/manifests.js';
import { bareObjects } from './floor.js';
import type { Stage } from './stage.js';
import { FOREVER, median, times, type Workload } from './workloads.js';

const LINKS = 7;

/** The median over the links of a chain of roles. */
async function followChain(stage: Stage, onComplete?: (next: string) => Promise<unknown>): Promise<[number, number]> {
  const delays: number[] = [];
  for (let i = 0; i < LINKS; i++) {
    const next = `chain-r${i + 1}-0`;
    const completedAt = await stage.until(() => stage.jobs.get(`chain-r${i}-0`)?.succeeded);
    const [createdAt] = await Promise.all([stage.until(() => stage.jobs.has(next)), onComplete?.(next)]);
    delays.push(createdAt - completedAt);
  }
  return [0, median(delays)];
}

const link = (i: number) => ({
  simulate: { 'run-for': '500ms' },
  dependsOn: i > 0 ? { [`r${i - 1}`]: 'Complete' } : undefined,
});
const CHAIN = jobSet(Object.fromEntries(times(LINKS + 1, (i) => [`r${i}`, link(i)])), { name: 'chain' });

const react: Workload = {
  async run(stage) {
    const { seconds, calls, events } = await stage.measure(['chain'], () =>
      stage.create(jobSets, CHAIN).then(() => followChain(stage)),
    );
    return { react: { seconds, calls: calls && calls / LINKS, events: events && events / LINKS } };
  },
  async floor(stage, worker) {
    const drafts = bareObjects(CHAIN, stage.rig.namespace).jobs;
    const create = (name: string) =>
      stage.create(
        jobs,
        drafts.find(({ metadata }) => metadata.name === name),
      );
    if (worker) worker.createJob = create;
    const relay = await worker?.start('relay', LINKS);
    const next = relay ? (name: string) => relay.signal('next', name) : create;
    return { react: await stage.measure([], () => create('chain-r0-0').then(() => followChain(stage, next))) };
  },
};

const NAMES = times(100, (i) => `js${i}`);

async function submitAll(stage: Stage, counted: string[], submit: (manifest) => Promise<unknown>) {
  const manifests = NAMES.map((name) => jobSet({ w: { replicas: 2, simulate: FOREVER } }, { name }));
  const work = () => Promise.all(manifests.map(submit)).then(() => stage.untilAll(2 * NAMES.length));
  return { burst: await stage.measure(counted, work) };
}

const burst: Workload = {
  run: (stage) => submitAll(stage, NAMES, (manifest) => stage.create(jobSets, manifest)),
  floor: (stage, worker) =>
    submitAll(stage, [], async (manifest) => {
      const { jobs: drafts, service } = bareObjects(manifest, stage.rig.namespace);
      await stage.create(jobSets, { ...manifest, spec: { ...manifest.spec, managedBy: 'example.com/nobody' } });
      await (await worker?.start('empty'))?.result();
      await Promise.all([stage.create(services, service), ...drafts.map((draft) => stage.create(jobs, draft))]);
    }),
};

export const latency = { react, burst };
