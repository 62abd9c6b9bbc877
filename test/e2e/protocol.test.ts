/** docs/protocol.md, with the `temporal` command alone. */
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { jobSet, sharedSite } from '../support/harness.js';
import { runProgram } from '../support/programs.js';
import { blocking } from '../support/recovery.js';
import type { Scene } from '../support/scene.js';
import { schemaErrors } from '../support/schemas.js';

const { scenario } = sharedSite();

const failureIn = ({ closeEvent }) => closeEvent.workflowExecutionFailedEventAttributes.failure.applicationFailureInfo;

function commandsFor({ site, namespace, place }: Scene) {
  const temporal = async (verb: string, id: string, flags: string[] = [], inputs: unknown[] = []) => {
    const payloads = inputs.flatMap((input) => ['--input', JSON.stringify(input)]);
    const args = ['workflow', ...verb.split(' '), '--workflow-id', id, ...flags, ...payloads, '--output', 'json'];
    const { stdout, stderr } = await runProgram(join(site.info.bin, 'temporal'), args, { env: site.env });
    return stdout.startsWith('{') ? JSON.parse(stdout) : stderr;
  };
  const id = `${site.taskQueue}/${namespace}/js`;
  const ofType = (type: string) => ['--type', type, '--task-queue', site.taskQueue];
  return {
    start: (manifest) =>
      temporal('start', id, [...ofType('jobSet'), '--fail-existing'], [{ manifest: place(manifest) }]),
    verdict: async () => (await temporal('update execute', id, ['--name', 'verdict'])).result,
    signal: (name: string, ...inputs) => temporal('signal', id, ['--name', name], inputs),
    query: async (name: string, ...inputs) => (await temporal('query', id, ['--name', name], inputs)).queryResult[0],
    cancel: () => temporal('cancel', id),
    result: () => temporal('result', id),
    end: (fields = {}) => temporal('execute', `${id}-end`, ofType('jobSetEnd'), [{ namespace, name: 'js', ...fields }]),
  };
}

scenario('a JobSet is submitted, signalled, queried, awaited and deleted', async (scene) => {
  const { start, verdict, signal, query, result, end } = commandsFor(scene);
  await start(jobSet({ w: {} }, blocking));
  const accepted = await verdict();
  const run = await scene.follow('js');
  expect(accepted).toEqual({ output: { namespace: scene.namespace, name: 'js', uid: run.uid } });
  expect(await start(jobSet({ w: {} }))).toMatch(/already running/i);

  await run.fail('w', { log: 'ValueError: bad batch' });
  await run.untilAttempt(1);
  await signal('suspend');
  await run.untilSuspended();
  const suspended = await query('status');
  expect(suspended).toMatchObject({ state: 'Suspended', lastFailure: { exitCode: 1 } });
  await signal('resume');
  await run.untilReady();
  await signal('restart', 1, 'stuck');
  await run.untilAttempt(2);
  const logs = await query('logs', 0);
  expect(logs).toMatchObject({ uid: run.uid, attempts: [0] });
  await run.succeed();

  const { result: report } = await result();
  expect(report).toMatchObject({ state: 'Completed', attempts: [{}, { restartReason: 'stuck' }, {}] });
  expect((await end()).result).toMatchObject({ uid: run.uid, state: 'Completed', restarts: 2 });
  const payloads = [
    ['Verdict', accepted],
    ['JobSetReport', suspended],
    ['KeptLogs', logs],
    ['JobSetReport', report],
  ];
  expect(payloads.map(([type, value]) => schemaErrors(type, value))).toEqual(['', '', '', '']);
  expect(await end({ delete: true })).toMatchObject({ status: 'COMPLETED' });
  await run.untilDeleted();
});

scenario('a failure carries the report', async (scene) => {
  const { start, result, end } = commandsFor(scene);
  await start(jobSet({ w: {} }));
  await (await scene.follow('js')).fail('w', { exitCode: 3 });
  for (const failure of [await result(), await end()].map(failureIn)) {
    expect(failure).toMatchObject({ type: 'JobSetFailed', details: [{ lastFailure: { exitCode: 3 } }] });
    expect(schemaErrors('JobSetReport', failure.details[0])).toBe('');
  }
});

scenario('a refusal names the field, and Cancel stops', async (scene) => {
  const { start, result, cancel } = commandsFor(scene);
  await start(jobSet({ w: { replicas: -1 } }));
  const { type, details } = failureIn(await result());
  expect([type, schemaErrors('Refusal', details[0])]).toEqual(['JobSetRefused', '']);
  expect(details).toMatchObject([{ kind: 'invalid', problems: [{ path: 'spec.replicatedJobs[0].replicas' }] }]);

  await start(jobSet({ w: {} }));
  const run = await scene.follow('js');
  await cancel();
  expect(await result()).toMatchObject({ status: 'CANCELED' });
  expect((await run.untilCondition('Failed')).reason).toBe('Stopped');
});
