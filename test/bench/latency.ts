/** How soon Jobs are made: beside a floor with Temporal in it, one of API calls alone, and the first release. */
import { jobs, jobSets, services } from '../../model/api/resources.js';
import { jobSet } from '../support/manifests.js';
import { buildRelease } from '../support/release.js';
import { bareObjects, type Floor } from './floor.js';
import type { Cost, Stage } from './stage.js';
import { FOREVER, inTurn, median, type Samples, times, type Workload } from './workloads.js';

export const RELEASE = 'e918cad';

/** `bare` leaves Temporal out if it is given no floor. */
async function compare(
  name: string,
  [stage, floor, run]: Parameters<Workload>,
  ours: () => Promise<Cost>,
  bare: (floor?: Floor) => Promise<Cost>,
): Promise<Samples> {
  const alone = async (work: () => Promise<Cost>) => work().finally(() => stage.clear());
  const worker = stage.rig.ours;
  // A new worker is slow at first, so it warms up on the chain.
  const under = (program?: string) => async () => {
    await worker!.untilNoWorkflows();
    await worker!.restartWorker(undefined, program);
    await worker!.untilWatching();
    await alone(() => chain(stage));
    const cost = await alone(ours);
    await worker!.untilNoWorkflows();
    return cost;
  };
  const [released, cost] = worker
    ? await inTurn(run, under(buildRelease(RELEASE)), under())
    : [undefined, await alone(ours)];
  await worker?.restartWorker();
  await worker?.untilWatching();
  return {
    [name]: { cost, floor: floor && (await alone(() => bare(floor))).seconds },
    [`${name}, against API calls alone`]: { cost, floor: (await alone(() => bare())).seconds },
    [`${name}, against ${RELEASE}`]: { cost, floor: released?.seconds },
  };
}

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

async function chain(stage: Stage): Promise<Cost> {
  const { seconds, calls, events } = await stage.measure(['chain'], () =>
    stage.create(jobSets, CHAIN).then(() => followChain(stage)),
  );
  return { seconds, calls: calls && calls / LINKS, events: events && events / LINKS };
}

const react: Workload = (...given) => {
  const [stage] = given;
  const drafts = bareObjects(CHAIN, stage.rig.namespace).jobs;
  const create = (name: string) =>
    stage.create(
      jobs,
      drafts.find(({ metadata }) => metadata.name === name),
    );

  const bare = async (floor?: Floor) => {
    if (floor) floor.createJob = create;
    const relay = await floor?.start('relay', LINKS);
    const next = relay ? (name: string) => relay.signal('next', name) : create;
    return stage.measure([], () => create('chain-r0-0').then(() => followChain(stage, next)));
  };
  return compare('react', given, () => chain(stage), bare);
};

const BURST = 100;

const burst: Workload = (...given) => {
  const [stage] = given;
  const names = times(BURST, (i) => `js${i}`);
  const manifests = names.map((name) => jobSet({ w: { replicas: 2, simulate: FOREVER } }, { name }));
  const timed = (counted: string[], submit: (manifest) => Promise<unknown>) =>
    stage.measure(counted, () => Promise.all(manifests.map(submit)).then(() => stage.untilAll(2 * BURST)));
  const bare = (floor?: Floor) =>
    timed([], async (manifest) => {
      const { jobs: drafts, service } = bareObjects(manifest, stage.rig.namespace);
      await stage.create(jobSets, { ...manifest, spec: { ...manifest.spec, managedBy: 'example.com/nobody' } });
      await (await floor?.start('empty'))?.result();
      await Promise.all([stage.create(services, service), ...drafts.map((draft) => stage.create(jobs, draft))]);
    });
  return compare('burst', given, () => timed(names, (manifest) => stage.create(jobSets, manifest)), bare);
};

export const latency = { react, burst };
