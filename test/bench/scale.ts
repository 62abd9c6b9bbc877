/** How our worker bears size, number and time. Each gives lines of what was measured and its target. */
import { setTimeout as sleep } from 'node:timers/promises';
import { STATE_ANNOTATION } from '../../model/api/names.js';
import { jobSets } from '../../model/api/resources.js';
import { jobSet } from '../support/manifests.js';
import { LATEST_RELEASE } from '../support/release.js';
import type { Ours } from './rig.js';
import { onStage, type Stage } from './stage.js';
import { FOREVER, median, times } from './workloads.js';

export interface Finding {
  what: string;
  measured: string;
  target?: string;
  holds?: boolean;
}

export type Scale = (stage: Stage, ours: Ours) => Promise<Finding[]>;

export function atMost(what: string, value: number, limit: number, unit = '', detail = ''): Finding {
  const measured = `${Number(value.toFixed(2))}${unit}${detail && ` (${detail})`}`;
  return { what, measured, target: `at most ${limit}${unit}`, holds: value <= limit };
}

export const noWorse = (subject: string, present: number, released: number, unit: string) =>
  atMost(
    `${subject}, against ${LATEST_RELEASE}`,
    present / released,
    1,
    ' x',
    `${present.toFixed(0)} against ${released.toFixed(0)} ${unit}`,
  );

/** The resident memory of a worker of the latest release, once `fill` is done. */
const memoryOfRelease = (fill: (stage: Stage) => Promise<unknown>) =>
  onStage(async (stage) => {
    const ours = stage.rig.ours!;
    await ours.switchTo(LATEST_RELEASE);
    await fill(stage);
    await untilNoCalls(ours);
    await sleep(IDLE_SECONDS * 1000);
    return ours.residentMiB();
  });

/** Suspended, so that the time is the JobSet's and not that of their pods on a small machine. */
const idleJobs = (name: string, replicas: number) => jobSet({ w: { replicas } }, { name, suspend: true });

const MOST_JOBS = 20_000;

const huge: Scale = async (stage, ours) => {
  const create = async (replicas: number) => {
    const name = `of${replicas}`;
    const { seconds } = await stage.measure([], () =>
      stage.create(jobSets, idleJobs(name, replicas)).then(() => stage.untilAll(replicas)),
    );
    await stage.settle();
    return { seconds, runs: await ours.runs(name) };
  };
  const small = await create(500);
  await stage.clear();
  const big = await create(MOST_JOBS);
  // The largest payload is the state that crosses a continue-as-new, so signals fill the history until one happens.
  const workflow = ours.temporal.workflow.getHandle(`${ours.taskQueue}/${stage.rig.namespace}/of${MOST_JOBS}`);
  const { runId } = await workflow.describe();
  for (let i = 0; i < 100 && (await workflow.describe()).runId === runId; i++) {
    await Promise.all(times(50, () => workflow.signal('suspend')));
  }
  const largest = Math.max(...(await ours.runs(`of${MOST_JOBS}`)).map((run) => run.largestPayload));
  const events = ({ runs }: typeof big) => runs.reduce((sum, run) => sum + run.events, 0);
  const detail = `${big.seconds.toFixed(1)} s against ${small.seconds.toFixed(1)} s`;
  return [
    atMost(
      '20,000 Jobs: time per Job, against 500',
      big.seconds / MOST_JOBS / (small.seconds / 500),
      1.3,
      ' x',
      detail,
    ),
    atMost('20,000 Jobs: largest payload', largest / 1024, 1024, ' KiB'),
    atMost(
      '20,000 Jobs: history events per Job',
      events(big) / MOST_JOBS,
      0.25,
      '',
      `${events(big)} events; ${events(small)} for 500`,
    ),
  ];
};

const FLEET = 1000;
const IDLE_SECONDS = 40;
/** Each watch that has been silent for 30 s checks whether etcd was restored. */
const IDLE_CALLS = 10;

const submitRunning = (stage: Stage, name: string) =>
  stage.create(jobSets, jobSet({ w: { simulate: FOREVER } }, { name, failurePolicy: { maxRestarts: 99 } }));

/** From a failure of `js0` until its new Job, in milliseconds. */
async function timeFailures(stage: Stage) {
  const delays: number[] = [];
  for (let i = 0; i < 5; i++) {
    await stage.settle();
    const job = () => stage.jobs.get('js0-w-0');
    const { attempt } = job()!;
    await stage.failPod('js0-w-0');
    const failedAt = await stage.until(() => job()?.failure);
    delays.push((await stage.until(() => job()?.attempt === attempt + 1)) - failedAt);
    await stage.until(() => job()?.ready);
  }
  return median(delays);
}

async function untilNoCalls(ours: Ours) {
  for (let before = -1, i = 0; i < 60 && before !== (before = await ours.calls()); i++) await sleep(3000);
}

const slowdown = (subject: string, among: number, alone: number) =>
  atMost(
    `${subject}: a failure until its new Job, against alone`,
    among / alone,
    2,
    ' x',
    `${among.toFixed(0)} ms against ${alone.toFixed(0)} ms`,
  );

const fleet: Scale = async (stage, ours) => {
  const names = times(FLEET, (i) => `js${i}`);
  const fill = async (on: Stage, some = names) => {
    await Promise.all(some.map((name) => submitRunning(on, name)));
    await on.untilAll(FLEET, (job) => job.ready);
  };
  const released = await memoryOfRelease(fill);
  await submitRunning(stage, 'js0');
  await stage.untilAll(1, (job) => job.ready);
  const alone = await timeFailures(stage);
  await fill(stage, names.slice(1));
  await untilNoCalls(ours);
  const idle = await stage.measure(names, () => sleep(IDLE_SECONDS * 1000).then(() => performance.now()));
  const memory = ours.residentMiB();
  const among = await timeFailures(stage);

  await untilNoCalls(ours);
  const before = await ours.events(names);
  await ours.restartWorker();
  // Every workflow is told how things stand, which takes four events.
  for (let i = 0; i < 60 && (await ours.events(names)) < before + 4 * FLEET; i++) await sleep(3000);
  await untilNoCalls(ours);
  return [
    atMost(`1,000 JobSets: history events in ${IDLE_SECONDS} s of idling`, idle.events!, 0),
    atMost(`1,000 JobSets: API calls in ${IDLE_SECONDS} s of idling`, idle.calls!, IDLE_CALLS),
    atMost('1,000 JobSets: resident memory of the worker', memory, 1024, ' MiB'),
    noWorse('1,000 JobSets: that memory', memory, released, 'MiB'),
    slowdown('1,000 JobSets', among, alone),
    atMost(
      '1,000 JobSets: writes after the worker restarts',
      await ours.calls(/POST|PUT|PATCH|DELETE/),
      10,
      '',
      `${await ours.calls()} calls in all`,
    ),
  ];
};

const QUEUED = 10_000;

export const queue: Scale = async (stage, ours) => {
  const names = times(QUEUED, (i) => `q${i}`);
  // As a queue fills: by degrees.
  const fill = async (on: Stage) => {
    const others = on.jobs.size;
    for (let from = 0; from < QUEUED; from += 250) {
      await Promise.all(names.slice(from, from + 250).map((name) => on.create(jobSets, idleJobs(name, 1))));
      await on.until(() => on.jobs.size >= others + from + 250);
    }
  };
  const released = await memoryOfRelease(fill);
  await submitRunning(stage, 'js0');
  await stage.untilAll(1, (job) => job.ready);
  const alone = await timeFailures(stage);
  await fill(stage);
  await untilNoCalls(ours);
  const idle = await stage.measure(names, () => sleep(IDLE_SECONDS * 1000).then(() => performance.now()));
  const memory = ours.residentMiB();
  const subject = '10,000 suspended JobSets';
  return [
    atMost(`${subject}: history events in ${IDLE_SECONDS} s of idling`, idle.events!, 0),
    atMost(`${subject}: API calls in ${IDLE_SECONDS} s of idling`, idle.calls!, IDLE_CALLS),
    slowdown(subject, await timeFailures(stage), alone),
    atMost(`${subject}: resident memory of the worker`, memory, 1024, ' MiB'),
    noWorse(`${subject}: that memory`, memory, released, 'MiB'),
  ];
};

const RESTARTS = 200;

const longLife: Scale = async (stage, ours) => {
  const simulate = { 'run-for': '0s', 'exit-code': 1, 'fail-attempts': RESTARTS, log: 'x'.repeat(200) };
  await stage.create(jobSets, jobSet({ w: { simulate } }, { name: 'old', failurePolicy: { maxRestarts: RESTARTS } }));
  await stage.untilAll(1, (job) => job.attempt === RESTARTS && job.succeeded);
  const runs = await ours.runs('old');
  const object = await stage.rig.kube.get(jobSets, { namespace: stage.rig.namespace, name: 'old' });
  return [
    atMost(
      '200 restarts: longest history',
      Math.max(...runs.map((run) => run.events)),
      4096,
      ' events',
      `${runs.length} runs`,
    ),
    atMost('200 restarts: largest payload', Math.max(...runs.map((run) => run.largestPayload)) / 1024, 64, ' KiB'),
    atMost('200 restarts: state annotation', object!.metadata.annotations![STATE_ANNOTATION]!.length, 2048, ' bytes'),
  ];
};

const RATE = 50;

const fairness: Scale = async (stage, ours) => {
  await ours.restartWorker(RATE);
  const startSmall = async (label: string) => {
    const delays: number[] = [];
    for (const name of times(5, (i) => `${label}${i}`)) {
      const from = performance.now();
      await stage.create(jobSets, idleJobs(name, 1));
      delays.push((await stage.until(() => stage.jobs.has(`${name}-w-0`))) - from);
    }
    return median(delays);
  };
  const alone = await startSmall('alone');
  let beside = 0;
  const { seconds, calls } = await stage.measure(['huge'], async () => {
    await stage.create(jobSets, idleJobs('huge', 500));
    await stage.until(() => stage.jobs.has('huge-w-0'));
    beside = await startSmall('beside');
    return stage.untilAll(510);
  });
  return [
    atMost(`--kube-rate ${RATE}: requests a second`, calls! / seconds, RATE * 1.05),
    atMost(
      `--kube-rate ${RATE}: a small JobSet starts beside one of 500 Jobs, against alone`,
      beside / alone,
      3,
      ' x',
      `${beside.toFixed(0)} ms against ${alone.toFixed(0)} ms`,
    ),
  ];
};

export const scales = { fairness, 'long-life': longLife, huge, fleet };
