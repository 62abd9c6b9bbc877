/** What it costs to read the logs of unattended JobSets. */
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { jobSets } from '../../model/api/resources.js';
import { seriesOn } from '../../model/training/series.js';
import { jobSet } from '../support/manifests.js';
import { atMost, type Scale } from './scale.js';
import { FOREVER, times } from './workloads.js';

const FLEET = 200;
const SECONDS = 120;
const DEFAULT_RATE = 500;

export const steps: Scale = async (stage, ours) => {
  await ours.restartWorker(DEFAULT_RATE);
  const simulate = { ...FOREVER, log: 'step {n} loss 0.5', 'log-every': '1s' };
  await pLimit(8).map(
    times(FLEET, (i) => `js${i}`),
    (name) => stage.create(jobSets, jobSet({ w: { simulate } }, { name, options: { unattended: true } })),
  );
  await stage.untilAll(FLEET, (job) => job.ready);
  await sleep(30_000);
  const [cpuMs, calls] = [ours.cpuMs(), await ours.calls()];
  await sleep(SECONDS * 1000);
  const [cores, rate] = [(ours.cpuMs() - cpuMs) / 1000 / SECONDS, ((await ours.calls()) - calls) / SECONDS];
  const { items } = await stage.rig.kube.list(jobSets, stage.rig);
  const behind = items.filter((each) => (seriesOn(each)?.step ?? 0) < SECONDS / 3).length;
  const subject = `${FLEET} unattended JobSets, each with a step a second`;
  return [
    atMost(`${subject}: share of a core`, 100 * cores, 10, '%'),
    atMost(`${subject}: requests a second`, rate, DEFAULT_RATE),
    atMost(`${subject}: those whose steps are not read`, behind, 0),
  ];
};
