/** The commands that run and control JobSets, through the built binary. */
import { expect } from '@jest/globals';
import { parse } from 'yaml';
import { jobSet, sharedSite } from '../support/harness.js';
import type { Scene } from '../support/scene.js';

const { scenario } = sharedSite();

/** Runs a command line, whose words have no spaces, in the scene's namespace. */
const shell = (scene: Scene) => (line: string, input?: object | string) =>
  scene.jobset([...line.split(' '), '-n', scene.namespace], { input });

const quick = { simulate: { 'run-for': '0s' } };
const failing = { simulate: { 'run-for': '0s', 'exit-reason': 'OOMKilled', log: 'out of \x1b[31mmemory' } };

scenario('apply --watch follows a JobSet through a restart; describe and history then tell why', async (scene) => {
  const jobset = shell(scene);
  const workers = { replicas: 2, simulate: { ...failing.simulate, 'fail-attempts': 1 } };
  const manifest = jobSet({ workers }, { failurePolicy: { maxRestarts: 2 } });
  const applied = await jobset('apply -f - --watch', manifest);
  expect(applied).toMatchObject({ code: 0, stdout: 'jobset/js created\njobset/js completed\n' });
  expect(applied.stderr).toMatch(/^js: attempt 0: js-workers-\d-0-\w+: exit code 137 \(OOMKilled\)$/m);
  expect(applied.stderr).toContain('js: Completed, attempt 1; workers: 2 succeeded');

  const [described, history, data, again] = await Promise.all([
    jobset('describe jobset/js'),
    jobset('history js'),
    jobset('history js -o json'),
    jobset('apply -f - --wait', manifest),
  ]);
  expect(described.stdout).toMatch(/^State: +Completed \(AllJobsCompleted\)/m);
  expect(described.stdout).toMatch(/^Restarts: +1 \(1 of 2 allowed used\)$/m);
  expect(described.stdout).toContain('2 succeeded  js-workers-[0-1]');
  expect(history.stdout).toMatch(/^0 .* Restarted .*OOMKilled.*\n1 .* Completed/m);
  expect(history.stdout).toMatch(/\| out of .*memory/);
  expect(applied.stderr + described.stdout + history.stdout).not.toContain('\x1b');
  expect(JSON.parse(data.stdout)).toMatchObject([{ attempt: 0, cause: { exitCode: 137 } }, { attempt: 1 }]);
  expect(again).toMatchObject({ code: 0, stdout: 'jobset/js unchanged\njobset/js completed\n' });
});

scenario('apply --wait tells how each JobSet ended, and exits 100 if one failed', async (scene) => {
  const items = [jobSet({ w: failing }, { name: 'bad' }), jobSet({ w: quick }, { name: 'good' })];
  const { code, stdout, stderr } = await shell(scene)('apply -f - --wait', { apiVersion: 'v1', kind: 'List', items });
  expect([code, stdout]).toEqual([100, 'jobset/bad created\njobset/good created\njobset/good completed\n']);
  expect(stderr).toMatch(/^error: JobSet \S+\/bad failed \(FailedJobs\): .*bad-w-0.*\n$/);

  const waits = ['bad --for suspended', 'bad --for condition=Failed', 'good --for failed'];
  const ended = await Promise.all(waits.map((rest) => shell(scene)(`wait ${rest}`)));
  expect(ended.map(({ code }) => code)).toEqual([100, 0, 1]);
});

scenario('apply does all its work, and exits truthfully, when nobody reads its output', async (scene) => {
  const items = [jobSet({ w: quick }, { name: 'good' }), jobSet({ w: failing }, { name: 'bad' })];
  const applying = shell(scene)('apply -f - --wait', { apiVersion: 'v1', kind: 'List', items });
  applying.child.stdout.destroy();
  expect(await applying).toMatchObject({ code: 100, stderr: expect.stringMatching(/^error: JobSet \S+\/bad .*\n$/) });
});

scenario('a dry run, or one document that the cluster refuses, leaves nothing behind', async (scene) => {
  const jobset = shell(scene);
  const good = jobSet({ w: {} }, { name: 'good' });
  const bad = jobSet({ w: { pod: { dnsPolicy: 'Guess' } } }, { name: 'bad' });
  const [dry, both, elsewhere] = await Promise.all([
    jobset('apply -f - --dry-run=server', good),
    jobset('apply -f -', `${JSON.stringify(good)}\n---\n${JSON.stringify(bad)}`),
    scene.jobset(['apply', '-f', '-', '-n', 'not-served'], { input: good }),
  ]);
  expect(dry).toMatchObject({ code: 0, stdout: 'jobset/good created (server dry run)\n' });
  expect(both).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(/:3:\d+ spec\..*dnsPolicy/) });
  expect(elsewhere).toMatchObject({ code: 2, stderr: expect.stringContaining('not-served') });
  expect(await scene.kubectl(['get', 'jobsets', '-o', 'name'])).toBe('');
});

scenario('get lists, selects and prints in each format', async (scene) => {
  const jobset = shell(scene);
  const a = await scene.submit(jobSet({ w: { replicas: 2 } }, { name: 'a', labels: { team: scene.namespace } }));
  const b = await scene.submit(jobSet({ w: {} }, { name: 'b', suspend: true }));
  await Promise.all([a.untilReady(), b.untilSuspended()]);
  const [table, wide, names, json, yaml, some, selector] = await Promise.all([
    jobset('get'),
    jobset(`list -A -l team=${scene.namespace} -o wide --no-headers`),
    scene.jobset(['-n', scene.namespace, 'get', '-o=name']),
    jobset('get a -o json'),
    jobset('get -o yaml'),
    jobset('get missing b'),
    jobset('get -l a=b&watch=true'),
  ]);
  expect(table.stdout).toMatch(/^NAME +STATE +READY .*\na +Running +2\/2 +0\/2 +0 +\d+s\nb +Suspended +0\/1 .*\n$/);
  expect(wide.stdout).toMatch(new RegExp(`^${scene.namespace} +a +Running .* w:2 .*\n$`));
  expect(names.stdout).toBe('jobset/a\njobset/b\n');
  expect(JSON.parse(json.stdout)).toMatchObject({ kind: 'JobSet', metadata: { uid: a.uid }, status: a.object.status });
  expect(parse(yaml.stdout)).toMatchObject({ kind: 'List', items: [{ kind: 'JobSet' }, { spec: { suspend: true } }] });
  expect(some).toMatchObject({ code: 102, stdout: expect.stringMatching(/^b /m) });
  expect(selector).toMatchObject({ code: 2, stdout: '' });
  expect(await jobset('apply -f -', json.stdout)).toMatchObject({ code: 0, stdout: 'jobset/a unchanged\n' });
});

scenario('get -w prints each change, and ends quietly when its reader has gone', async (scene) => {
  const run = await scene.submit(jobSet({ w: {} }));
  const watch = shell(scene)('get -w');
  await scene.until('the row shows', () => /js +Running +1\/1/.test(watch.output.stdout));
  await run.succeed();
  await scene.until('the end shows', () => /js +Completed +0\/1 +1\/1/.test(watch.output.stdout));
  watch.child.stdout.destroy();
  await run.delete();
  expect(await watch).toMatchObject({ code: 0, stderr: '' });
});

scenario('suspend, resume, restart and stop', async (scene) => {
  const jobset = shell(scene);
  const run = await scene.submit(jobSet({ w: {} }));
  expect(await jobset('suspend js')).toMatchObject({ code: 0, stdout: 'jobset/js suspended\n' });
  expect(await jobset('wait js --for suspended')).toMatchObject({ code: 0 });
  expect(await jobset('restart js')).toMatchObject({ code: 2, stderr: expect.stringContaining('resume it first') });
  expect(await jobset('resume js')).toMatchObject({ code: 0, stdout: 'jobset/js resumed\n' });
  expect(await jobset('wait js --for ready')).toMatchObject({ code: 0, stdout: 'jobset/js ready\n' });
  expect(await jobset('restart js')).toMatchObject({ code: 0, stdout: 'jobset/js restarted (attempt 1)\n' });
  expect(await jobset('stop js')).toMatchObject({ code: 0, stdout: 'jobset/js stopped\n' });
  expect(await run.untilEnded()).toMatchObject({ terminalState: 'Failed', restarts: 1, restartsCountTowardsMax: 0 });

  const [wait, restart, suspend] = await Promise.all(['wait js', 'restart js', 'suspend js'].map((l) => jobset(l)));
  expect(wait).toMatchObject({ code: 100, stderr: expect.stringContaining('(Stopped)') });
  expect([restart!.code, suspend!.code]).toEqual([2, 2]);
});

scenario('a wait exits 101 at its timeout, 130 at Ctrl-C and 103 when the JobSet is deleted', async (scene) => {
  const jobset = shell(scene);
  const manifest = jobSet({ w: {} });
  const run = await scene.submit(manifest);
  const [interrupted, orphaned] = [jobset('apply -f - --watch', manifest), jobset('apply -f - --wait', manifest)];
  const late = await Promise.all([
    jobset('wait js --timeout 1s'),
    jobset('wait js --timeout 0'),
    jobset('apply -f - --watch --timeout 1s', manifest),
  ]);
  expect(late).toMatchObject(Array(3).fill({ code: 101, stderr: expect.stringContaining('timed out') }));

  await scene.until('both wait', () => interrupted.output.stderr.includes('Running') && orphaned.output.stdout);
  interrupted.child.kill('SIGINT');
  expect(await interrupted).toMatchObject({ code: 130, stderr: expect.stringContaining('The JobSet still runs') });
  expect((await run.status()).state).toBe('Running');
  await run.delete();
  expect(await orphaned).toMatchObject({ code: 103, stderr: expect.stringMatching(/^error: .* was deleted\n$/) });
});

scenario('delete waits for a foreground deletion, unless told not to', async (scene) => {
  const jobset = shell(scene);
  const manifest = jobSet({
    w: { simulate: { 'stop-after': 'forever' }, pod: { terminationGracePeriodSeconds: 600 } },
  });
  const run = await scene.submit(manifest);
  await run.untilReady();
  expect(await jobset('delete js --cascade=foreground --wait=false')).toMatchObject({ code: 0 });
  expect(await jobset('delete js --cascade=foreground --timeout 2s')).toMatchObject({ code: 101, stdout: '' });
  const deleting = jobset('delete -f - --cascade=foreground --ignore-not-found', manifest);
  const waiting = jobset('wait js --for delete');
  await run.simulate('w', { 'stop-after': '0s' });
  expect([(await deleting).code, (await waiting).code]).toEqual([0, 0]);
  expect(await scene.kubectl(['get', 'jobsets,pods', '-o', 'name'])).toBe('');
});

scenario('each command exits 102 for a JobSet that does not exist', async (scene) => {
  const commands = ['describe', 'wait', 'history', 'logs', 'suspend', 'resume', 'restart', 'stop', 'delete'];
  for (const command of commands) {
    const { code, stdout, stderr } = await shell(scene)(`${command} nothing`);
    expect([command, code, stdout]).toEqual([command, 102, '']);
    expect(stderr).toMatch(/^error: .*no JobSet nothing.*\n$/);
  }
  expect(await shell(scene)('delete nothing --ignore-not-found')).toEqual({ code: 0, stdout: '', stderr: '' });
});

scenario('logs filters and prefixes, and follows through a restart to the end', async (scene) => {
  const jobset = shell(scene);
  const roles = { driver: { simulate: { log: 'hi' } }, workers: { replicas: 2, simulate: { log: 'one\ntwo' } } };
  const run = await scene.submit(jobSet(roles, { failurePolicy: { maxRestarts: 1 } }));
  await run.untilReady();
  const [all, one, typo] = await Promise.all([
    jobset('logs js'),
    jobset('logs js --role workers --index 1 --tail 1 --raw'),
    jobset('logs js --role wokers'),
  ]);
  const texts = all.stdout
    .replace(/-0-\w{5}\//g, '/')
    .trimEnd()
    .split('\n');
  expect(texts).toEqual([
    '[js-driver-0/main] hi',
    '[js-workers-0/main] one',
    '[js-workers-0/main] two',
    '[js-workers-1/main] one',
    '[js-workers-1/main] two',
  ]);
  expect(one.stdout).toBe('two\n');
  expect(typo).toMatchObject({ code: 2, stderr: expect.stringContaining('did you mean "workers"?') });

  const following = jobset('logs js -f --role driver');
  await scene.until('the first attempt is heard', () => following.output.stdout.includes('hi'));
  await run.fail('workers-0');
  await run.untilAttempt(1);
  await run.succeed();
  const { code, stdout, stderr } = await following;
  const pods = [...new Set(run.changes('Pod', 'driver').map(({ object }) => object.metadata.name))];
  expect(pods).toHaveLength(2);
  expect([code, stdout, stderr]).toEqual([0, pods.map((pod) => `[${pod}/main] hi\n`).join(''), '--- attempt 1 ---\n']);
});

scenario('apply --cron gives each run its own name, and starts none while one runs', async (scene) => {
  const input = jobSet({ w: {} });
  const apply = (cron: string) => scene.jobset(['apply', '-f', '-', '-n', scene.namespace, '--cron', cron], { input });
  const schedule = scene.site.temporal.schedule.getHandle(scene.workflowId('js'));
  const names = () => scene.stream.existing('JobSet').map(({ metadata }) => metadata.name);
  expect(await apply('61 * * * *')).toMatchObject({ code: 2, stderr: expect.stringContaining('61 * * * *') });
  expect(await apply('0 0 1 1 *')).toMatchObject({ code: 0, stdout: 'schedule/js created\n' });
  try {
    expect(await apply('never')).toMatchObject({ code: 2, stderr: expect.stringContaining('"never"') });
    expect(await apply('@every 2s')).toMatchObject({ code: 0, stdout: 'schedule/js configured\n' });
    await scene.until('a run is skipped', async () => (await schedule.describe()).info.numActionsSkippedOverlap > 0);
    await scene.until('the first run exists', () => names().length > 0);
    expect(names()).toEqual([expect.stringMatching(/^js-\w{6}$/)]);
    await (await scene.follow(names()[0])).succeed();
    await scene.until('the second run exists', () => names().length === 2);
  } finally {
    await schedule.delete();
  }
});
