/** What it costs to watch pods and logs, and how soon a hang or a lost node is acted on. */
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { Label } from '../../model/api/names.js';
import { jobSets, nodes, pods } from '../../model/api/resources.js';
import { jobSet, prefixed, SANDBOX } from '../support/manifests.js';
import { atMost, type Scale } from './scale.js';
import { FOREVER, times } from './workloads.js';

const TIMEOUT_SECONDS = 10;
const failurePolicy = { maxRestarts: 1 };
const printing = (every: string) => ({ ...FOREVER, log: 'step', 'log-every': every });

const notice: Scale = async (stage) => {
  const { kube } = stage.rig;
  const lateness = async (option: string, harm: (pod) => Promise<unknown>) => {
    const w = { simulate: printing('100ms'), pod: { tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] } };
    const options = { [option]: `${TIMEOUT_SECONDS}s`, 'force-delete-after': '1ms' };
    await stage.create(
      jobSets,
      jobSet({ w: { ...w, pod: { ...w.pod, terminationGracePeriodSeconds: 1 } } }, { options, failurePolicy }),
    );
    await stage.untilAll(1, (job) => job.ready);
    // At any point between two reads.
    await sleep(3000 + Math.random() * 4000);
    await harm((await kube.list(pods, stage.rig)).items[0]);
    const harmedAt = performance.now();
    const actedAt = await stage.until(() => stage.jobs.get('js-w-0')?.deleting);
    await stage.untilAll(1, (job) => job.attempt === 1);
    await stage.clear();
    return (actedAt - harmedAt) / 1000 - TIMEOUT_SECONDS;
  };
  const annotating = (values: object) => ({ metadata: { annotations: prefixed(SANDBOX, values) } });
  const hang = ({ metadata }) => stage.patch(pods, metadata.name, annotating({ 'log-every': 'never' }));
  const setDown = (name: string, down: boolean) => kube.patch(nodes, { name }, 'merge', annotating({ down }));
  const [hangs, losses, lost]: [number[], number[], string[]] = [[], [], []];
  for (let run = 0; run < 3; run++) {
    hangs.push(await lateness('progress-timeout', hang));
    losses.push(await lateness('node-failure-timeout', ({ spec }) => setDown((lost[run] = spec.nodeName), true)));
    await setDown(lost[run]!, false);
  }
  return Object.entries({ 'a hang': hangs, 'a lost node': losses }).map(([what, all]) =>
    atMost(
      `${what}: from a timeout of ${TIMEOUT_SECONDS} s until its Job is deleted`,
      Math.max(...all),
      3,
      ' s',
      all.map((s) => s.toFixed(1)).join(', '),
    ),
  );
};

const [WATCHED, RATE, IDLE_SECONDS] = [200, 50, 30];

const logs: Scale = async (stage, ours) => {
  const names = times(WATCHED, (i) => `js${i}`);
  const options = { 'progress-timeout': `${TIMEOUT_SECONDS}s`, 'node-failure-timeout': '1m' };
  await Promise.all(
    names.map((name) => stage.create(jobSets, jobSet({ w: { simulate: printing('2s') } }, { name, options }))),
  );
  await stage.untilAll(WATCHED, (job) => job.ready);
  // They would read at more than twice this rate.
  await ours.restartWorker(RATE);
  for (let before = -1; before !== (before = await ours.events(names));) await sleep(8000);
  const [eventsBefore, callsBefore, from] = [await ours.events(names), await ours.calls(), performance.now()];
  await sleep(IDLE_SECONDS * 1000);
  const rate = ((await ours.calls()) - callsBefore) / ((performance.now() - from) / 1000);
  const events = (await ours.events(names)) - eventsBefore;
  const running = [...stage.jobs.values()].filter(({ ready }) => ready).length;
  const subject = `${WATCHED} JobSets with hang detection`;
  return [
    atMost(`${subject}: history events in ${IDLE_SECONDS} s`, events, 0),
    atMost(`${subject}: taken for hung`, WATCHED - running, 0),
    atMost(`${subject}: requests a second at --kube-rate ${RATE}`, rate, RATE * 1.05),
  ];
};

const PODS = 20_000;

/** A gate keeps them from the scheduler and the nodes, which two cores could not bear. */
const manyPods: Scale = async (stage, ours) => {
  const settled = async () => {
    for (let before = 0; Math.abs(before - (before = ours.residentMiB())) > 2;) await sleep(5000);
    return ours.residentMiB();
  };
  await ours.restartWorker();
  const without = await settled();
  const env = times(30, (i) => ({ name: `SETTING_${i}`, value: 'x'.repeat(40) }));
  const spec = {
    containers: [{ name: 'main', image: 'busybox', env }],
    schedulingGates: [{ name: 'example.com/gate' }],
  };
  await pLimit(50).map(times(PODS, String), (i) =>
    stage.create(pods, {
      metadata: { name: `pod-${i}`, labels: { [Label.jobSetUid]: `uid-${Number(i) % 100}` } },
      spec,
    }),
  );
  const watched = (await settled()) - without;
  await ours.restartWorker();
  const listed = (await settled()) - without;
  const detail = `${watched.toFixed(0)} as they come, ${listed.toFixed(0)} after listing them`;
  return [
    atMost('20,000 pods: resident memory of the worker, over none', Math.max(watched, listed), 200, ' MiB', detail),
  ];
};

export const watching = { notice, logs, pods: manyPods };
