/** Many JobSets with one command. */
import { expect, test } from '@jest/globals';
import { jobSet, onOwnSite, soloScenario } from '../support/harness.js';
import { holds } from '../support/objects.js';

const list = (items: object[]) => ({ apiVersion: 'v1', kind: 'List', items });
const lines = (text: string) => text.split('\n').slice(0, -1);

test(
  'a sweep of 200 is submitted, filtered, suspended, resumed and deleted by label',
  () =>
    onOwnSite({}, async ({ jobset, namespace, submit, follow, stream, until }) => {
      stream.patienceMs = 200_000;
      const run = async (args: string[], input?: object) => {
        const { code, stdout, stderr } = await jobset([...args, '-n', namespace], { input });
        expect({ code, notes: lines(stderr).filter((line) => !/^\d+ of \d+ (done|checked)$/.test(line)) }).toEqual({
          code: 0,
          notes: [],
        });
        return lines(stdout);
      };
      const sweep = (...args: string[]) => run([...args, '-l', 'sweep=lr']);
      const names = Array.from({ length: 200 }, (_, i) => `trial-${String(i).padStart(3, '0')}`);
      const references = names.map((name) => `jobset/${name}`);
      const bystander = await submit(jobSet({ w: {} }));

      const manifests = names.map((name) => jobSet({ w: {} }, { name, labels: { sweep: 'lr' } }));
      expect(await run(['apply', '-f', '-', '-o', 'name'], list(manifests))).toEqual(references);
      const failing = await follow(names[0]!);
      await failing.fail('w');
      await failing.untilEnded();
      expect(await sweep('get', '--state', 'failed', '-o', 'name')).toEqual(references.slice(0, 1));

      const live = references.slice(1);
      const suspended = () => stream.existing('JobSet').filter((each) => holds(each, 'Suspended')).length;
      expect(await sweep('suspend')).toEqual(live.map((each) => `${each} suspended`));
      await until('all are suspended', () => suspended() === live.length);
      expect(await sweep('get', '--state', 'suspended,held', '-o', 'name')).toEqual(live);
      expect(await sweep('resume')).toEqual(live.map((each) => `${each} resumed`));
      await until('none is suspended', () => suspended() === 0);
      expect(await sweep('delete')).toEqual(references.map((each) => `${each} deleted`));
      expect(await run(['get', '-o', 'name'])).toEqual(['jobset/js']);
      expect(bystander.object.metadata.generation).toBe(1);
    }),
  600_000,
);

soloScenario('one failure hides no other result, and a label that finds nothing is no success', {}, async (scene) => {
  const jobset = (args: string[], input?: object) => scene.jobset([...args, '-n', scene.namespace], { input });
  const exiting = (name: string, code?: number) =>
    jobSet(
      { w: { simulate: code === undefined ? {} : { 'run-for': '0s', 'exit-code': code } } },
      { name, labels: { a: 'b' } },
    );
  const applied = await jobset(
    ['apply', '-f', '-', '-o', 'json'],
    list([exiting('bad', 1), exiting('good', 0), exiting('slow')]),
  );
  const { items } = JSON.parse(applied.stdout);
  expect(items.map(({ metadata }) => [metadata.name, metadata.uid.length])).toEqual(
    ['bad', 'good', 'slow'].map((name) => [name, 36]),
  );

  await Promise.all(['bad', 'good'].map(async (name) => (await scene.follow(name)).untilEnded()));
  expect(await jobset(['stop', '-l', 'a=b'])).toMatchObject({ code: 0, stdout: 'jobset/slow stopped\n' });
  expect(await jobset(['wait', '-l', 'a=b'])).toEqual({
    code: 100,
    stdout: 'jobset/good completed\n',
    stderr: expect.stringMatching(/^(?=[^]*bad)(?=[^]*slow)/),
  });
  expect(await jobset(['wait', '-l', 'a=c'])).toMatchObject({
    code: 102,
    stderr: expect.stringContaining('No JobSets'),
  });
  for (const selection of [[], ['-l', ' '], ['good', '-l', 'a=b'], ['-l', 'a b c']]) {
    expect(await jobset(['delete', ...selection])).toMatchObject({ code: 2, stdout: '' });
  }
  expect(scene.stream.existing('JobSet')).toHaveLength(3);
});
