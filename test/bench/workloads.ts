/** Each workload, and beside it its floor. */
import { Label } from '../../model/api/names.js';
import { jobs, jobSets } from '../../model/api/resources.js';
import { jobSet } from '../support/manifests.js';
import { bareObjects, type Floor } from './floor.js';
import type { Cost, Stage } from './stage.js';

export type Costs = Record<string, Cost>;

export interface Workload {
  run(stage: Stage): Promise<Costs>;
  /** The same work by a bare script. It leaves Temporal out if it is given no worker. */
  floor(stage: Stage, worker?: Floor): Promise<Costs>;
}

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

const recover: Workload = {
  async run(stage) {
    const workers = { replicas: 8, pods: 4, simulate: { ...FOREVER, 'stop-after': `${STOP_SECONDS}s` } };
    await stage.create(
      jobSets,
      jobSet({ workers }, { failurePolicy: { maxRestarts: 1, restartStrategy: 'BlockingRecreate' } }),
    );
    await stage.untilAll(8, (job) => job.ready);
    const cost = await stage.measure(['js'], async () => {
      return (await Promise.all([stage.untilPodsRun(32, `${Label.attempt}=1`), stage.failPod('js-workers-0')]))[0];
    });
    return { recover: cost };
  },
  floor: () => Promise.resolve({ recover: { seconds: STOP_SECONDS } }),
};

const LARGE = 500;
/** It names no `restartStrategy`, so each controller restarts as it does by default. */
const MANY_JOBS = jobSet({ w: { replicas: LARGE, simulate: FOREVER } }, { failurePolicy: { maxRestarts: 1 } });

/** Creates, restarts and suspends 500 running Jobs. */
async function cycle(
  stage: Stage,
  names: string[],
  act: Record<'create' | 'restart' | 'suspend', () => Promise<unknown>>,
): Promise<Costs> {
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
  return { create, restart, suspend };
}

const large: Workload = {
  run: (stage) =>
    cycle(stage, ['js'], {
      create: () => stage.create(jobSets, MANY_JOBS),
      restart: () => Promise.resolve(),
      suspend: () => stage.patch(jobSets, 'js', { spec: { suspend: true } }),
    }),
  floor(stage) {
    const { kube, namespace } = stage.rig;
    const each = (attempt: number, act: (draft) => Promise<unknown>) =>
      Promise.all(bareObjects(MANY_JOBS, namespace, attempt).jobs.map(act));
    const remove = async ({ metadata: { name } }) => {
      await kube.delete(jobs, { namespace, name, uid: stage.jobs.get(name)!.uid }, { propagationPolicy: 'Foreground' });
    };
    const create = (attempt: number) => each(attempt, (draft) => stage.create(jobs, draft));
    return cycle(stage, [], {
      create: () => create(0),
      restart: () =>
        each(0, remove)
          .then(() => stage.untilAll(0))
          .then(() => create(1)),
      suspend: () => each(1, ({ metadata }) => stage.patch(jobs, metadata.name, { spec: { suspend: true } })),
    });
  },
};

export const workloads = { recover, large };
