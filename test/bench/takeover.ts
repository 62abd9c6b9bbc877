/** How long work stands still when the worker that watches, and has the workflow in its cache, is lost. */
import { setTimeout as sleep } from 'node:timers/promises';
import { jobSets } from '../../model/api/resources.js';
import { jobSet } from '../support/manifests.js';
import { atMost, type Scale } from './scale.js';
import { FOREVER, median } from './workloads.js';

export const takeover: Scale = async (stage, ours) => {
  const lose = async (how: 'kill' | 'freeze') => {
    await ours.untilWatching();
    await stage.create(jobSets, jobSet({ w: { simulate: FOREVER } }));
    await stage.untilAll(1, (job) => job.ready);
    const first = await ours.addWorker();
    // At any point between two heartbeats.
    await sleep(1000 + Math.random() * 2000);
    const lostAt = performance.now();
    await first[how]();
    await stage.patch(jobSets, 'js', { spec: { suspend: true } });
    const doneAt = await stage.untilAll(1, (job) => job.suspended).finally(() => first.kill());
    await stage.clear();
    return (doneAt - lostAt) / 1000;
  };
  const finding = async (what: string, how: 'kill' | 'freeze', runs: number, limit: number) => {
    const all: number[] = [];
    while (all.length < runs) all.push(await lose(how));
    return atMost(
      `From ${what} until an edit reaches its Job`,
      median(all),
      limit,
      ' s',
      all.map((s) => s.toFixed(1)).join(', '),
    );
  };
  return [await finding("a worker's SIGKILL", 'kill', 5, 5), await finding("a worker's freezing", 'freeze', 3, 15)];
};
