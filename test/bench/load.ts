/** A failure among many JobSets: after a takeover by a slow worker, during an upgrade, and when all fail at once. */
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { jobSets } from '../../model/api/resources.js';
import { jobSet, SANDBOX } from '../support/manifests.js';
import { LATEST_RELEASE } from '../support/release.js';
import type { Ours } from './rig.js';
import { atMost, type Scale } from './scale.js';
import type { Stage } from './stage.js';
import { FOREVER, times } from './workloads.js';

const FLEET = Number(process.env.JOBSET_BENCH_FLEET ?? 500);
const FEW = 50;

const namesOf = (count: number) => times(count, (i) => `js${i}`);

async function start(stage: Stage, count: number) {
  const failurePolicy = { maxRestarts: 99, restartStrategy: 'BlockingRecreate' };
  await pLimit(8).map(namesOf(count), (name) =>
    stage.create(jobSets, jobSet({ w: { simulate: FOREVER } }, { name, failurePolicy })),
  );
  await stage.untilAll(count, (job) => job.ready);
  await stage.settle(3000);
}

/** Gives the seconds from the first failure until every JobSet has its new Job. */
async function failAll(stage: Stage, count: number, attempt: number) {
  const from = performance.now();
  const annotations = { [`${SANDBOX}run-for`]: '0s', [`${SANDBOX}exit-code`]: '1' };
  await stage.annotatePods(annotations);
  const seconds = ((await stage.untilAll(count, (job) => job.attempt === attempt)) - from) / 1000;
  await stage.untilAll(count, (job) => job.ready);
  await stage.settle(3000);
  return seconds;
}

/** From the failure of a pod of the JobSet that is listed last, until its new Job. */
async function failLast(stage: Stage) {
  const name = `${namesOf(FLEET).sort().at(-1)}-w-0`;
  const { attempt } = stage.jobs.get(name)!;
  const from = performance.now();
  await stage.failPod(name);
  return ((await stage.until(() => stage.jobs.get(name)?.attempt === attempt + 1)) - from) / 1000;
}

const noTimeouts = async (what: string, ours: Ours, since: number) =>
  atMost(`${what}: workflow tasks that timed out`, await ours.timeouts(namesOf(FLEET), since), 0);

export const load: Scale = async (stage, ours) => {
  await start(stage, FEW);
  const few = (await failAll(stage, FEW, 1)) / FEW;
  await stage.clear();
  await start(stage, FLEET);
  const failedAt = Date.now();
  const many = (await failAll(stage, FLEET, 1)) / FLEET;
  const subject = `${FLEET} JobSets fail at once`;
  const detail = `${(many * 1000).toFixed(0)} ms against ${(few * 1000).toFixed(0)} ms`;
  const findings = [
    atMost(`${subject}: time for each, against ${FEW}`, many / few, 1.3, ' x', detail),
    await noTimeouts(subject, ours, failedAt),
  ];

  await failAll(stage, FLEET, 2);
  const replacedAt = Date.now();
  await ours.restartWorker();
  const release = ours.holdToHalfACore();
  await ours.untilWatching();
  await sleep(5000);
  const slow = `${FLEET} JobSets, and a new worker on half a core`;
  findings.push(atMost(`${slow}: a failure until its new Job`, await failLast(stage), 10, ' s'));
  await sleep(20_000);
  release();
  return [...findings, await noTimeouts(slow, ours, replacedAt)];
};

export const upgrade: Scale = async (stage, ours) => {
  await ours.switchTo(LATEST_RELEASE);
  await start(stage, FLEET);
  const upgraded = ours.restartWorker();
  const seconds = await failLast(stage);
  await upgraded;
  return [
    atMost(`An upgrade from ${LATEST_RELEASE} with ${FLEET} JobSets: a failure until its new Job`, seconds, 30, ' s'),
  ];
};
