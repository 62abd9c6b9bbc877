/** Each workload, and beside it its floor. */
import { Label } from '../../model/api/names.js';
import { jobs, jobSets } from '../../model/api/resources.js';
import { jobSet } from '../support/manifests.js';
import { bareObjects, type Floor } from './floor.js';
import type { Cost, Stage } from './stage.js';

export type Samples = Record<string, { cost: Cost; floor?: number }>;
export type Workload = (stage: Stage, floor: Floor | undefined, run: number) => Promise<Samples>;

/** What goes second finds the servers warmer and fuller, so the two take turns at going first. */
export async function inTurn<A, B>(run: number, a: () => Promise<A>, b: () => Promise<B>): Promise<[A, B]> {
  if (run % 2 === 0) return [await a(), await b()];
  const second = await b();
  return [await a(), second];
}

export const FOREVER = { 'run-for': 'forever' };
export const STOP_SECONDS = 10;

export const median = (values: number[]) => [...values].sort((a, b) => a - b)[Math.floor(values.length / 2)]!;
export const times = <T>(length: number, make: (i: number) => T) => Array.from({ length }, (_, i) => make(i));

const recover: Workload = async (stage) => {
  const workers = { replicas: 8, pods: 4, simulate: { ...FOREVER, 'stop-after': `${STOP_SECONDS}s` } };
  await stage.create(
    jobSets,
    jobSet({ workers }, { failurePolicy: { maxRestarts: 1, restartStrategy: 'BlockingRecreate' } }),
  );
  await stage.untilAll(8, (job) => job.ready);
  const cost = await stage.measure(['js'], async () => {
    return (await Promise.all([stage.untilPodsRun(32, `${Label.attempt}=1`), stage.failPod('js-workers-0')]))[0];
  });
  return { recover: { cost, floor: STOP_SECONDS } };
};

const LARGE = 500;

/** Creates, restarts and suspends 500 running Jobs. */
const large: Workload = async (stage, _, run) => {
  const { kube, namespace } = stage.rig;
  const manifest = jobSet({ w: { replicas: LARGE, simulate: FOREVER } }, { failurePolicy: { maxRestarts: 1 } });
  const script = async (names: string[], act: Record<'create' | 'restart' | 'suspend', () => Promise<unknown>>) => {
    const timed = async (work: () => Promise<unknown>, holds?: (job) => unknown) =>
      (await Promise.all([stage.untilAll(LARGE, holds), work()]))[0];
    const create = await stage.measure(names, () => timed(act.create));
    await stage.untilAll(LARGE, (job) => job.ready);
    const restart = await stage.measure(names, async () => {
      await stage.failPod('js-w-0');
      const failedAt = await stage.until(() => stage.jobs.get('js-w-0')?.failure);
      return [failedAt, await timed(act.restart, (job) => job.attempt === 1)];
    });
    await stage.untilAll(LARGE, (job) => job.ready);
    const suspend = await stage.measure(names, () => timed(act.suspend, (job) => job.suspended));
    await stage.clear();
    return { create, restart, suspend };
  };

  const first = bareObjects(manifest, namespace).jobs;
  const replace = async (draft) => {
    const { name } = draft.metadata;
    await kube.delete(jobs, { namespace, name, uid: stage.jobs.get(name)!.uid }, { propagationPolicy: 'Foreground' });
    await stage.until(() => !stage.jobs.has(name));
    await stage.create(jobs, draft);
  };
  const bare = () =>
    script([], {
      create: () => Promise.all(first.map((draft) => stage.create(jobs, draft))),
      restart: () => Promise.all(bareObjects(manifest, namespace, 1).jobs.map(replace)),
      suspend: () =>
        Promise.all(first.map(({ metadata }) => stage.patch(jobs, metadata.name, { spec: { suspend: true } }))),
    });
  const ours = () =>
    script(['js'], {
      create: () => stage.create(jobSets, manifest),
      restart: () => Promise.resolve(),
      suspend: () => stage.patch(jobSets, 'js', { spec: { suspend: true } }),
    });
  const [floor, costs] = await inTurn(run, bare, ours);
  return Object.fromEntries(Object.entries(costs).map(([name, cost]) => [name, { cost, floor: floor[name].seconds }]));
};

export const workloads = { recover, large };
