/** Every timer, under a worker that is killed and under continue-as-new. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { jobSet, soloScenario } from '../support/harness.js';
import { unlessUnknown } from '../support/histories.js';
import { attemptOf, holds, isDeleting, stateOf } from '../support/objects.js';
import { blocking, type OwnNode, withOwnNode } from '../support/recovery.js';
import type { Run } from '../support/run.js';
import type { Scene } from '../support/scene.js';
import { PATIENCE_MS } from '../support/stream.js';

/** Long enough that all the timers are running at one moment. */
const TIMER_MS = 15_000;
const TIMER = `${TIMER_MS}ms`;

const failedFor = (run: Run, reason: RegExp) =>
  run.changes('JobSet').find(({ object }) => reason.test(JSON.stringify(holds(object, 'Failed') ?? '')));

/** `start` sets the timer off and waits until it runs. `fired` finds the change that shows that it has run out. */
const timers = (node: OwnNode) => [
  {
    name: 'deadline',
    roles: { w: {} },
    spec: { suspend: true, options: { deadline: TIMER } },
    start: (run: Run) => run.resume().then(() => run.until((js) => stateOf(js).runningSince)),
    fired: (run: Run) => failedFor(run, /DeadlineExceeded/),
  },
  {
    name: 'startup-timeout',
    roles: { w: { simulate: { 'ready-after': 'never' } } },
    spec: { suspend: true, options: { 'startup-timeout': TIMER } },
    start: (run: Run) => run.resume().then(() => run.until(() => run.counters('w').active)),
    fired: (run: Run) => failedFor(run, /StartupTimeout/),
  },
  {
    name: 'restart-backoff',
    roles: { w: {} },
    spec: { ...blocking, options: { 'restart-backoff': TIMER } },
    start: (run: Run) => run.fail('w').then(() => run.untilAttempt(1)),
    fired: (run: Run) => run.changes('Job').find(({ object }) => attemptOf(object) === 1),
  },
  {
    name: 'force-delete-after',
    roles: { w: { pod: { ...node.placement, terminationGracePeriodSeconds: 2 } } },
    spec: { ...blocking, options: { 'force-delete-after': TIMER } },
    start: (run: Run) => node.kill().then(() => run.until(() => run.jobs().some(isDeleting))),
    fired: (run: Run) => run.changes('Pod').find(({ type }) => type === 'DELETED'),
  },
  {
    name: 'ttl',
    roles: { w: {} },
    // The end is stamped in whole seconds, rounded down.
    spec: { ttlSecondsAfterFinished: TIMER_MS / 1000 + 1 },
    start: (run: Run) => run.succeed().then(() => run.untilEnded()),
    fired: (run: Run) => run.changes('JobSet').find(({ type, object }) => type === 'DELETED' || isDeleting(object)),
  },
];

/** Starts all the timers, lets `disturb` loose on them, and checks that each then ran out, and not early. */
function withTimersRunning(scene: Scene, nodeName: string, disturb: (runs: Run[], pending: () => string[]) => unknown) {
  return withOwnNode(scene.kube, nodeName, async (node) => {
    const cases = await Promise.all(
      timers(node).map(async (timer) => {
        const run = await scene.submit(jobSet(timer.roles, { name: timer.name, ...timer.spec }));
        await (timer.spec.suspend ? run.untilSuspended() : run.untilReady());
        return { ...timer, run };
      }),
    );
    const begun = Date.now();
    scene.harms.push({ reason: 'NodeLost', attempt: 0 });
    await Promise.all(cases.map(({ start, run }) => start(run)));
    const pending = () => cases.filter(({ fired, run }) => !fired(run)).map(({ name }) => name);
    expect(pending()).toHaveLength(cases.length);

    const runs = cases.map(({ run }) => run);
    await disturb(runs, pending);
    for (const { name, fired, run } of cases) {
      const { at } = await run.until(() => fired(run), `${name} has run out`);
      expect({ name, early: at - begun < TIMER_MS }).toEqual({ name, early: false });
    }
  });
}

soloScenario('each timer survives a worker that is killed while it runs', {}, (scene) =>
  withTimersRunning(scene, 'node-3', async () => {
    await scene.site.killWorkers();
    await scene.site.startWorker();
  }),
);

soloScenario('each timer survives continue-as-new', { flags: ['--max-history-events', '1'] }, (scene) =>
  withTimersRunning(scene, 'node-6', async (runs, pending) => {
    const since = Date.now();
    // Each signal brings a new run, so a timer that began again with each would never run out.
    while (pending().length > 0 && Date.now() < since + TIMER_MS + PATIENCE_MS) {
      await Promise.all(runs.map((run) => unlessUnknown(run.workflow.signal('resume'))));
      await sleep(2000);
    }
    expect(pending()).toEqual([]);
    const histories = await scene.histories();
    for (const { name, workflow } of runs.filter(({ name }) => name !== 'ttl')) {
      const isLater = ({ workflowId, history }) =>
        workflowId === workflow.workflowId && Number(history.events[0].eventTime.seconds) * 1000 > since;
      expect({ name, continued: histories.some(isLater) }).toEqual({ name, continued: true });
    }
  }),
);
