/** `jobset lint` and `jobset render` through the built binary, always under the heap that the limits are stated for. */
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { jobSet } from '../support/manifests.js';
import { runJobset } from '../support/programs.js';
import { a, editable, one } from '../support/spec-cases.js';
import { withPodField } from '../support/yaml-cases.js';

const run = (command, input, ...flags) =>
  runJobset([command, '-f', '-', ...flags], { input, env: { NODE_OPTIONS: '--max-old-space-size=512' } });

test('lint names what is valid, and what it skips', async () => {
  expect(await run('lint', `${withPodField('1')}---\nkind: Secret\n`)).toEqual({
    code: 0,
    stdout: '<stdin>:1:1 JobSet js is valid\n',
    stderr: '<stdin>:15:1 skipped Secret, which is not a JobSet\n',
  });
});

test('render lists dependents, the Service and claims, alike in YAML and JSON', async () => {
  const [yaml, json] = await Promise.all(
    ['yaml', 'json'].map((format) => run('render', editable(), '-n', 'ns', '-o', format)),
  );
  const list = JSON.parse(json.stdout);
  expect(parse(yaml.stdout)).toEqual(list);
  expect(list.items.map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`)).toEqual([
    'Job ns/js-v-0',
    'Job ns/js-w-0',
    'Service ns/js',
    'PersistentVolumeClaim ns/data-js',
  ]);
});

test('the order of keys does not show in what render prints', async () => {
  const [ab, ba] = await Promise.all(
    ['{ a: 1, b: 2 }', '{ b: 2, a: 1 }'].map((yaml) => run('render', withPodField(yaml))),
  );
  expect(ba).toEqual({ code: 0, stdout: ab.stdout, stderr: '' });
});

test('render prints an empty List for a JobSet that creates nothing', async () => {
  const { stdout } = await run('render', jobSet({}, { network: { enableDNSHostnames: false } }));
  expect(parse(stdout)).toEqual({ apiVersion: 'v1', kind: 'List', items: [] });
});

test("render refuses a namespace that is not the manifest's", async () => {
  const result = await run('render', { ...one(), metadata: { name: 'js', namespace: 'own' } }, '-n', 'other');
  expect(result).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining('is "own", but -n is "other"') });
});

test('a field that is null is absent, wherever it stands', async () => {
  const container = { name: 'main', image: 'busybox', command: ['true'] };
  const clean = jobSet({ w: { pod: { containers: [container] } } });
  const nulls: any = jobSet({
    w: { pod: { containers: [{ ...container, env: null, volumeMounts: null, args: null }] } },
  });
  const [{ template: job }] = nulls.spec.replicatedJobs;
  Object.assign(nulls.metadata, { labels: null, annotations: null });
  Object.assign(nulls.spec, { failurePolicy: null, network: null, volumeClaimPolicies: null });
  Object.assign(job, { metadata: null }).spec.template.metadata = { annotations: null, labels: { gone: null } };
  Object.assign(job.spec.template.spec, { initContainers: null, volumes: null, serviceAccountName: null });
  const [expected, rendered] = await Promise.all(
    [clean, nulls].map((input) => run('render', input, '--agent', 'tj:1')),
  );
  expect(rendered).toEqual({ code: 0, stdout: expected!.stdout, stderr: '' });

  job.spec.template.spec.containers[0].image = null;
  expect(await run('lint', nulls)).toMatchObject({ code: 2, stderr: expect.stringMatching(/image: is required/) });
});

test('render handles 20,000 Jobs', async () => {
  const { code, stdout } = await run('render', one({}, { replicas: 20_000 }), '-o', 'json');
  expect([code, stdout.match(/"kind": "Job"/g)?.length]).toEqual([0, 20_000]);
});

const laughs = Array.from({ length: 12 }, (_, level) => `- &a${level + 1} [${Array(10).fill(`*a${level}`).join()}]`);

test.each([
  ['Jobs', () => one({}, { replicas: 2 ** 31 - 1 }), 'the limit is 20000'],
  ['the size of a JobSet', () => withPodField(a(600_000)), 'limit of 512 KiB'],
  ['the size of the input', () => `# ${a(5 * 1024 ** 2)}`, 'limit of 4 MiB'],
  ['tokens', () => `[${'{},'.repeat(1_000_000)}]`, 'limit of 1000000 YAML tokens'],
  ['size, in quotes', () => withPodField(`"${a(4_000_000)}"`), 'limit of 512 KiB'],
  ['nesting', () => '['.repeat(1_000_000), 'nested too deeply'],
  ['aliases', () => withPodField(['- &a0 lol', ...laughs].join('\n')), 'aliases expand to more than'],
  [
    'size, through aliases',
    () => withPodField([`- &a0 ${a(100_000)}`, ...laughs.slice(0, 5)].join('\n')),
    'limit of 512 KiB',
  ],
])('the limit on %s gives a refusal', async (_, input, message) => {
  expect(await run('lint', input())).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
});
