/** No input wedges a workflow, and one that is wedged is told from a missing worker. */
import { expect } from '@jest/globals';
import fc from 'fast-check';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { failedTasks, historiesOf } from '../support/histories.js';
import { blocking } from '../support/recovery.js';

const { scenario } = sharedSite();

const SEED = 20_260_101;
const KEYS = `manifest takeUp carried ref metadata name namespace spec uid kind input taskQueue jobSet jobs vanished
  census failure options version`.split(/\s+/);

/** Any JSON, and often with the keys that mean something to a workflow. */
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 4 },
    fc.jsonValue({ maxDepth: 1 }),
    fc.array(tie('json'), { maxLength: 2 }),
    fc.dictionary(fc.constantFrom(...KEYS), tie('json'), { maxKeys: 4 }),
    fc.dictionary(fc.constantFrom(...KEYS.slice(0, 7)), tie('json'), { maxKeys: 2 }),
  ),
}));
const sample = (count: number, offset: number) => fc.sample(json, { seed: SEED + offset, numRuns: count });

const payloadOf = (encoding: string, data: string) => ({
  payloads: [{ metadata: { encoding: Buffer.from(encoding) }, data: Buffer.from(data) }],
});
const UNDECODABLE = [payloadOf('binary/unknown', 'x'), payloadOf('json/plain', '{"unclosed":')];

for (const [i, type] of ['jobSet', 'jobSetRequest', 'jobSetTtl', 'scheduledJobSet'].entries()) {
  scenario(`${type} ends with a reason, whatever its input`, async ({ site, workflowId, namespace }) => {
    const { taskQueue, temporal } = site;
    const named = { namespace, name: 'x' };
    const typed = [[], [null], [5], [{ carried: {} }], [{ manifest: { metadata: { name: 5, namespace: [] } } }]];
    const inputs = [
      ...typed,
      [{ kind: 'get', input: null }],
      [{ carried: { ref: named } }],
      ...sample(25, i).map((each) => [each]),
    ];
    const ids = [...inputs, ...UNDECODABLE].map((_, n) => workflowId(`n${n}`));
    for (const [n, args] of inputs.entries())
      await temporal.workflow.start(type, { taskQueue, workflowId: ids[n]!, args });
    for (const [n, input] of UNDECODABLE.entries()) {
      const start = {
        workflowId: ids[inputs.length + n],
        workflowType: { name: type },
        taskQueue: { name: taskQueue },
      };
      await temporal.workflowService.startWorkflowExecution({
        namespace: 'default',
        requestId: start.workflowId,
        ...start,
        input,
      });
    }
    const endings = await Promise.all(
      ids.map((id) =>
        temporal.workflow.result(id).then(
          (answer) => answer.refusal.message,
          ({ cause }) => cause.message,
        ),
      ),
    );
    expect(endings).toEqual(ids.map(() => expect.stringMatching(/the input must be|the workflow id must be/)));
    expect(endings.slice(0, 3).map((text) => text.replace(/.*, but /, ''))).toEqual([
      'there is none',
      'it is null',
      'it is 5',
    ]);
    expect(endings.at(-1)).toContain('cannot be decoded');
    expect(failedTasks(await historiesOf(temporal, ids))).toEqual([]);
  });
}

scenario('a JobSet runs on through any signal and any update', async ({ submit, site, until }) => {
  const run = await submit(jobSet({ a: {} }, blocking), 'client');
  await run.untilReady();
  const { workflow, uid } = run;
  for (const [i, value] of sample(150, 9).entries()) {
    const news = { uid, [['jobSet', 'jobs', 'vanished', 'census', 'censusVersion'][i % 5]!]: value ?? [null] };
    await Promise.all([workflow.signal('news', value), workflow.signal('news', news)]);
    if (i % 10 > 0) continue;
    await Promise.all([workflow.signal('resume', value), workflow.signal(`unknown-${i}`, value)]);
    expect(await workflow.executeUpdate('verdict', { args: [value] })).toMatchObject({ output: { uid } });
    await expect(workflow.executeUpdate('unknown', { args: [value] })).rejects.toThrow('Workflow Update failed');
  }
  await workflow.signal('__temporal_mine');
  for (const input of UNDECODABLE) {
    const workflowExecution = { workflowId: workflow.workflowId };
    await site.temporal.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution,
      signalName: 'suspend',
      input,
    });
  }
  for (const warning of [
    /the wrong shape/,
    /cannot be decoded/,
    /Temporal reserves/,
    /takes suspend, resume and restart/,
  ]) {
    const isIt = (line: string) => warning.test(line) && line.includes(`"jobSet":"${run.namespace}/js"`);
    await until(`the log warns of ${warning}`, () => site.workers[0]!.log.some(isIt));
  }
  await run.fail('a');
  await run.untilAttempt(1);
  await run.succeed();
  expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 1 });
});

scenario('`describe` and `doctor` tell a wedged workflow from a missing worker', async (scene) => {
  const { site, jobset, namespace, until } = scene;
  // No worker knows this type, so its tasks fail as those of a broken release would.
  const wedged = await site.temporal.workflow.start('unknown', {
    taskQueue: site.taskQueue,
    workflowId: scene.workflowId('js'),
  });
  scene.wedgedRun = wedged.firstExecutionRunId;
  await scene.submit(jobSet({ a: {} }));
  await until('its task has failed', async () => ((await wedged.describe()).raw.pendingWorkflowTask?.attempt ?? 0) > 1);
  const { code, stderr } = await jobset(['describe', 'js', '-n', namespace]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/is wedged: .*unknown.*temporal workflow terminate/)]);
  expect((await jobset(['doctor'])).stdout).toMatch(`${wedged.workflowId} is wedged`);
  await wedged.terminate();
  await (await scene.follow('js')).untilReady();
});

scenario("a finished JobSet's name is refused to a new workflow, and its history stays", async (scene) => {
  const manifest = scene.place(jobSet({ a: {} }, blocking));
  const run = await scene.submit(manifest, 'client');
  await run.fail('a');
  await run.untilAttempt(1);
  await run.succeed();
  const { attempts } = await run.result();
  // This is the child workflow that `runJobSet` starts.
  const options = { taskQueue: scene.site.taskQueue, workflowId: scene.workflowId('js'), args: [{ manifest }] };
  await expect(scene.site.temporal.workflow.execute('jobSet', options)).rejects.toMatchObject({
    cause: { type: 'JobSetRefused', message: expect.stringContaining('has completed already') },
  });
  await run.until(async () => (await run.handle.history()).length > 0, 'the earlier run is listed');
  expect(await run.handle.history()).toEqual(attempts);
});

scenario("control characters in a termination reason are escaped in the UI's details", async ({ submit }) => {
  const run = await submit(jobSet({ a: {} }, blocking));
  await run.fail('a', { reason: 'bad\u001b[2J\u0000\u202eend' });
  await run.untilAttempt(1);
  await run.untilReady();
  const { currentDetails } = await run.workflow.query<any>('__temporal_workflow_metadata');
  expect(currentDetails).toContain(String.raw`bad\\x1b\[2J\\x00\\u202eend`);
});

soloScenario(
  'a workflow that is running follows its namespace as that is closed and opened',
  {},
  async ({ submit, site, setOpen }) => {
    const run = await submit(jobSet({ a: {} }));
    await run.untilReady();
    await site.workers[0]!.terminate();
    await run.workflow.signal('restart');
    await setOpen(false);
    const locked = await site.startWorker();
    expect((await run.untilEvent('SignalRefused')).message).toContain('is closed to Temporal');
    await locked.terminate();
    await setOpen(true);
    await run.workflow.signal('restart');
    await site.startWorker();
    await run.untilAttempt(1);
    await run.untilReady();
    expect(run.timesCreated()).toBe(2);
  },
);
