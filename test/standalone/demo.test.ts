import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageFile } from '../../sandbox/paths.js';
import { manifest, succeeded, workplace } from '../support/commands.js';

const { root, run, jobset } = workplace();
const npmStart = (...args) => run('npm', ['--prefix', packageFile('.'), 'start', '--', ...args]).ended;

test('npm start shows a crash, a restart behind the barrier and the result; the UI has the run afterwards', async () => {
  const demo = await npmStart();
  const story = succeeded(demo);
  expect(story).toMatch(
    /attempt 0 failed: primes-workers-2-0-\w+: exit code 1[^]*resuming from the checkpoint of step 5/,
  );
  expect(story).toMatch(/Restarting[^]*Completed after 1 restart\nresult: 5761455 primes/);

  const [, ui, path] = /and open\n +(http:\/\/[^/]+)(\S+)/.exec(demo.stderr)!;
  const sandbox = jobset(['sandbox']);
  await sandbox.says('export PATH=');
  const { workflowExecutionInfo }: any = await (await fetch(`${ui}/api/v1${path}`)).json();
  expect(workflowExecutionInfo.status).toBe('WORKFLOW_EXECUTION_STATUS_COMPLETED');

  // The pod's command is `false`, so it completes only if it is simulated. The second run replaces the first.
  const account = JSON.stringify({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'mine' } });
  writeFileSync(join(root, 'mine.json'), `${account}\n${manifest('mine')}`);
  const own = await npmStart('mine.json');
  expect(succeeded(own)).toContain('mine: Completed after 0 restarts');
  expect(own.stderr).toContain('serviceaccount/mine created');
  expect(await jobset(['demo', 'mine.json']).ended).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('left from the last demo'),
  });
  await sandbox.signal('SIGINT');

  // The checkpoints of the first demo would leave this one nothing to do.
  expect(succeeded(await npmStart())).toMatch(/starting from nothing[^]*Completed after 1 restart\n/);
}, 240_000);

test('a bad manifest is refused before anything starts', async () => {
  writeFileSync(join(root, 'bad.json'), manifest('Not A Name'));
  const { code, stderr } = await jobset(['demo', 'bad.json']).ended;
  expect(code).toBe(2);
  expect(stderr).toMatch(/^error: bad\.json:1:\d+ metadata\.name/);
});
