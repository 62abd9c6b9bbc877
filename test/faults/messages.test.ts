import { afterAll, expect } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import { traceback } from '../support/gang.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { asText } from '../support/histories.js';
import { SECRET_PATH, startReceiver } from '../support/receiver.js';
import { stepping, untilStep } from '../support/unattended.js';

const [steady, failing] = [await startReceiver(), await startReceiver()];
afterAll(() => [steady, failing].forEach((each) => each.close()));

const ERROR = 'ValueError: <!channel> <@U1> @here `x` & <http://example.com|click>';
const crashing = { simulate: { 'run-for': '0s', 'exit-code': 1, log: traceback(ERROR) } };

soloScenario(
  "each kind of message arrives through a minute of 500s and a worker's SIGKILL, and a repeat has its id",
  { flags: ['--notify', `team=${failing.url}`, '--log-level', 'debug'] },
  async (scene) => {
    const { site, namespace, until, stream } = scene;
    stream.patienceMs = 150_000;
    failing.status = 500;
    const minute = sleep(60_000);
    const start = (name: string, role: object, options = {}, spec = {}) =>
      scene.submit(jobSet({ w: role }, { name, options: { notify: 'team', ...options }, ...spec }));
    await start('held', crashing, { 'hold-on-failure': '1h' }, { failurePolicy: { maxRestarts: 5 } });
    await start('failed', crashing);
    await start('completed', { simulate: { 'run-for': '0s' } }, {}, { ttlSecondsAfterFinished: 0 });
    const unpullable = { simulate: { 'waiting-reason': 'ImagePullBackOff' } };
    await start('stuck', unpullable, { 'startup-timeout': '40s' }, { failurePolicy: { maxRestarts: 20 } });
    const stalled = await start('stalled', stepping(), { 'progress-pattern': 'step' });
    const slow = await start('slow', stepping(undefined, '300ms'), { 'progress-pattern': 'step' });
    await untilStep(stalled, 20).then(() => stalled.simulate('w', { 'log-every': 'never' }));
    await untilStep(slow, 45).then(() => slow.simulate('w', { 'log-every': '600ms' }));

    const kinds = ['completed', 'failed', 'held', 'slow', 'stalled', 'stuck'];
    await until(
      'each has been refused',
      () => new Set(failing.posts.map(({ message }) => message.event)).size === kinds.length,
    );
    await minute;
    // The worker dies with a post under way.
    failing.status = 0;
    await until('a post hangs', () => failing.posts.at(-1)!.status === 0);
    await site.withoutWorkers(() => Promise.resolve((failing.status = 200)));
    await until('each has been taken', () => failing.taken(namespace).length >= kinds.length);

    const taken = failing.taken(namespace).sort((a, b) => a.event.localeCompare(b.event));
    expect(taken.map(({ event, name }) => [event, name])).toEqual(kinds.map((kind) => [kind, kind]));
    for (const { message, path } of failing.posts)
      expect([message, path]).toEqual([taken.find(({ id }) => id === message.id), SECRET_PATH]);
    for (const { text, name } of taken)
      expect(text).toMatch(new RegExp(`${namespace}/${name}[^]*Next: .jobset \\w+ ${name} -n ${namespace}`));
    expect(taken[2]).toMatchObject({
      text: expect.stringContaining('maxRestarts is spent`.\nThe cause was'),
      restarts: 5,
      reason: 'ReachedMaxRestarts',
      cause: { kind: 'program', exitCode: 1 },
    });
    const everything = [...site.workers.flatMap(({ log }) => log), asText(await scene.histories())].join();
    expect(everything).toContain('the receiver team answered 500');
    expect(everything).not.toContain('a-secret');
  },
);

const { scenario, closedScenario } = sharedSite({
  flags: ['--notify', `team=${steady.url}`],
  defaults: { notify: 'team' },
});

closedScenario(
  'log text leaves a closed namespace only if the JobSet asks, and mentions nobody',
  async ({ submit, until, namespace }) => {
    await submit(jobSet({ w: crashing }, { name: 'silent' }));
    await submit(jobSet({ w: crashing }, { name: 'asking', options: { notify: 'team' } }));
    await until('both have come', () => steady.taken(namespace).length === 2);
    const [asking, silent] = steady.taken(namespace).sort((a, b) => a.name.localeCompare(b.name));
    expect(JSON.stringify(silent)).not.toContain('ValueError');
    expect(silent.text).toMatch(/has failed: .FailedJobs.\.\nThe cause was .silent-w-0-0-\w+: exit code 1 on node/);
    expect(asking.text).toContain(
      "`ValueError: &lt;!channel&gt; &lt;@\u200bU1&gt; @\u200bhere 'x' &amp; &lt;http://example.com|click&gt;`",
    );
  },
);

scenario('a JobSet can name no URL, and a stranger can send nothing', async ({ submit, site, namespace }) => {
  const asking = (notify: string) => submit(jobSet({ w: {} }, { options: { notify } }), 'client');
  await expect(asking(steady.url)).rejects.toThrow('must be names that the workers allow with --notify, and no URL');
  await expect(asking('taem')).rejects.toThrow('did you mean "team"?');
  const args = [{ receiver: 'team', message: { text: 'hello', namespace }, signature: '00' }];
  const forged = site.temporal.workflow.execute('jobSetMessage', {
    taskQueue: site.taskQueue,
    workflowId: namespace,
    args,
  });
  await expect(forged).rejects.toMatchObject({ cause: { cause: { type: 'NotSigned' } } });
  expect(steady.taken(namespace)).toEqual([]);
});
