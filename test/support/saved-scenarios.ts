/** The scenarios behind test/histories/. Each gives the run whose history is saved under its name. */
import { historiesOf, type RecordedRun } from './histories.js';
import { jobSet } from './manifests.js';
import { blocking, createdAt, setOptions, STUCK } from './recovery.js';
import type { Run } from './run.js';
import type { Scene } from './scene.js';

interface Scenario {
  name: string;
  play: (scene: Scene) => Promise<RecordedRun>;
}

const instant = { simulate: { 'run-for': '0s' } };

async function ended(run: Run) {
  await run.result();
  return (await run.scene.histories()).at(-1)!;
}

/** The history of a workflow of that type on the scene's task queue, once there is one in that state. */
async function helper({ site, until }: Scene, type: string, status = 'Completed') {
  const kind = type === 'jobSetRequest' ? 'TemporalNamespaceDivision = "JobSetRequest"' : `WorkflowType = "${type}"`;
  const query = `TaskQueue = "${site.taskQueue}" AND ${kind} AND ExecutionStatus = "${status}"`;
  const { workflowId } = await until(`a ${type} is ${status}`, async () => {
    for await (const found of site.temporal.workflow.list({ query })) return found;
  });
  return (await historiesOf(site.temporal, [workflowId])).at(-1)!;
}

const plays: Record<string, Scenario['play']> = {
  'client-door': async ({ submit }) => ended(await submit(jobSet({ w: instant }), 'client')),

  'kubectl-door': async ({ submit }) =>
    ended(await submit(jobSet({ first: instant, second: { ...instant, dependsOn: { first: 'Complete' } } }))),

  'invalid-spec': async ({ submit }) => ended(await submit(jobSet({ w: {} }, { options: { deadline: 'soon' } }))),

  'blocking-restart': async ({ submit }) => {
    const run = await submit(jobSet({ w: {}, stuck: STUCK }, blocking));
    await run.untilReady();
    await run.fail('w', { reason: 'OOMKilled', exitCode: 137, log: 'out of memory' });
    await run.untilCondition('Blocked');
    await run.simulate('stuck', { 'stop-after': '0s' });
    await run.succeed();
    return ended(run);
  },

  'restart-job': async ({ submit }) => {
    const failurePolicy = { maxRestarts: 1, rules: [{ name: 'alone', action: 'RestartJob' }] };
    const run = await submit(jobSet({ w: { replicas: 2 } }, { failurePolicy }));
    await run.fail('w-1');
    await run.until(() => run.timesCreated('w-1') === 2);
    await run.succeed();
    return ended(run);
  },

  'suspend-resume': async ({ submit }) => {
    const run = await submit(jobSet({ w: {} }));
    await run.untilReady();
    await run.workflow.signal('suspend');
    await run.untilSuspended();
    await run.resume();
    await run.untilReady();
    await setOptions(run, { 'suspend-strategy': 'Recreate' });
    await run.suspend();
    await run.untilGone();
    await run.workflow.signal('resume');
    await run.succeed();
    return ended(run);
  },

  'stuck-step': async ({ submit, kubectl }) => {
    await kubectl(['create', 'job', 'js-w-0', '--image', 'busybox']);
    const run = await submit(jobSet({ w: instant }));
    await run.untilCondition('Blocked');
    await kubectl(['delete', 'job', 'js-w-0']);
    return ended(run);
  },

  timers: async ({ submit }) => {
    const options = { 'startup-timeout': '1s', 'restart-backoff': '2s', deadline: '1h' };
    const run = await submit(
      jobSet({ w: { simulate: { 'ready-after': 'never' } } }, { options, failurePolicy: { maxRestarts: 5 } }),
    );
    await createdAt(run, 1);
    await setOptions(run, { 'startup-timeout': 'off', deadline: '10s' });
    return ended(run);
  },

  'restart-and-stop': async ({ submit }) => {
    const run = await submit(jobSet({ w: {} }));
    await run.untilReady();
    await run.handle.restart();
    await createdAt(run, 1);
    await run.handle.stop();
    return ended(run);
  },

  deletion: async ({ submit }) => {
    const run = await submit(jobSet({ w: {} }));
    await run.untilReady();
    await run.delete('foreground');
    return ended(run);
  },

  request: async (scene) => {
    const run = await scene.submit(jobSet({ w: {} }));
    await run.handle.get();
    return helper(scene, 'jobSetRequest');
  },

  ttl: async (scene) => {
    await scene.submit(jobSet({ w: instant }, { ttlSecondsAfterFinished: 5 }));
    return helper(scene, 'jobSetTtl');
  },

  scheduled: async (scene) => {
    const { client, temporal } = scene.site;
    const { scheduleId } = await client.schedule(scene.place(jobSet({ w: instant })), { cron: '0 0 29 2 *' });
    const schedule = temporal.schedule.getHandle(scheduleId);
    try {
      await schedule.trigger();
      return await helper(scene, 'scheduledJobSet');
    } finally {
      await schedule.delete();
    }
  },

  watcher: async (scene) => {
    await scene.site.watchingWorker();
    return helper(scene, 'jobSetWatcher', 'Running');
  },
};

export const SCENARIOS: Scenario[] = Object.entries(plays).map(([name, play]) => ({ name, play }));

/** For workers that continue as new at every chance. */
export const CONTINUED: Scenario[] = [
  {
    // Its input is the carried state in the midst of a restart, and it ends by carrying that on.
    name: 'continued',
    play: async ({ submit, histories }) => {
      const run = await submit(jobSet({ w: {}, stuck: STUCK }, { ...blocking, options: { deadline: '1h' } }));
      await run.untilReady();
      await run.fail('w');
      await run.untilCondition('Blocked');
      await run.simulate('stuck', { 'stop-after': '0s' });
      await run.succeed();
      await run.result();
      const inputOf = ({ history }) => history.events[0].workflowExecutionStartedEventAttributes.input.payloads[0];
      const isRestarting = (run) => JSON.parse(Buffer.from(inputOf(run).data).toString()).carried?.ledger.teardown;
      return (await histories()).findLast(isRestarting)!;
    },
  },
];
