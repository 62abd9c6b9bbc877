import { MANAGER } from '../../model/api/names.js';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { readManifests } from '../../client/manifests/read.js';
import { toYaml } from '../../client/manifests/to-yaml.js';
import { Kube } from '../../kube/client.js';
import { withDefaults } from '../../model/api/defaults.js';
import { jobSets, namespaces } from '../../model/api/resources.js';
import { runProgram } from '../support/programs.js';
import { sandbox } from '../support/sandbox.js';
import { accepted, admitTo, editable, forbiddenEdits, jobOf, one, podOf, refused } from '../support/spec-cases.js';
import { awkwardStrings, dialect, withPodField } from '../support/yaml-cases.js';

const { kubeconfig, bin } = sandbox().info;
const kube = new Kube({ kubeconfig });
let namespace;
let uid;

beforeAll(async () => {
  ({ name: namespace, uid } = (await kube.create(namespaces, {}, { metadata: { generateName: 'crd-' } })).metadata);
});
afterAll(() => kube.delete(namespaces, { name: namespace, uid }));

const dryRun = { query: { dryRun: 'All', fieldValidation: 'Strict' } };
const tryCreate = (manifest): Promise<any> => kube.create(jobSets, { namespace }, manifest, dryRun);

/** No worker serves this namespace. */
async function store(spec = {}): Promise<any> {
  return kube.create(jobSets, { namespace }, { ...editable(spec), metadata: { generateName: 'js-' } });
}

function edit(stored, change): Promise<any> {
  change(stored.spec);
  return kube.replace(jobSets, stored.metadata, stored);
}

async function kubectl(args, input?) {
  const { code, stdout, stderr } = await runProgram(join(bin, 'kubectl'), ['-n', namespace, ...args], {
    input,
    env: { KUBECONFIG: kubeconfig },
  });
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

test.each(refused.filter((each) => each[4]).map(([what, manifest, , , refusal]) => [what, manifest, refusal]))(
  'the API server refuses %s',
  (_, manifest, refusal) => expect(tryCreate(manifest)).rejects.toThrow(refusal),
);

test.each(accepted)('the API server accepts %s, and its defaults are ours', async (_, manifest) => {
  const { metadata, spec } = await tryCreate(manifest);
  expect(withDefaults(spec, metadata.name)).toEqual(withDefaults(manifest.spec, metadata.name));
});

test('the API server fills in the defaults', async () => {
  const { spec } = await tryCreate(one({ failurePolicy: {} }, { pod: { restartPolicy: undefined } }));
  expect(spec).toMatchObject({
    network: { enableDNSHostnames: true, publishNotReadyAddresses: true },
    successPolicy: { operator: 'All' },
    startupPolicy: { startupPolicyOrder: 'AnyOrder' },
    failurePolicy: { restartStrategy: 'BlockingRecreate' },
    replicatedJobs: [{ replicas: 1, groupName: 'default' }],
  });
  expect([jobOf(spec, 0).completionMode, podOf(spec, 0).restartPolicy]).toEqual(['Indexed', 'OnFailure']);
});

test.each(forbiddenEdits.filter((each) => each[3]).map(([what, change, , refusal]) => [what, change, refusal]))(
  'the API server refuses a change of %s',
  async (_, change, refusal) => expect(edit(await store({ managedBy: MANAGER }), change)).rejects.toThrow(refusal),
);

test("Kueue's edits pass: admitted, evicted, restored, admitted elsewhere", async () => {
  let stored = await store({ suspend: true });
  const original = structuredClone(stored.spec.replicatedJobs);
  const admit = (pool) => (spec) => admitTo(pool, Object.assign(spec, { suspend: false }));
  const steps = [admit('b'), (spec) => (spec.suspend = true), (spec) => (spec.replicatedJobs = original), admit('c')];
  for (const step of steps) stored = await edit(stored, step);
  expect(stored.metadata.generation).toBe(5);
});

test('pod counts and the TTL may change while a JobSet runs', async () => {
  const { spec } = await edit(await store(), (spec) => {
    Object.assign(jobOf(spec), { parallelism: 5, completions: 5 });
    spec.ttlSecondsAfterFinished = 60;
  });
  expect([jobOf(spec).completions, spec.ttlSecondsAfterFinished]).toEqual([5, 60]);
});

test('another spelling of the same spec is no forbidden change', async () => {
  const stored = await store({
    failurePolicy: { restartStrategy: 'BlockingRestart', rules: [{ action: 'FailJobSet' }] },
  });
  const { metadata, spec: sparse } = structuredClone(stored);
  const filled = await edit({ ...stored, spec: withDefaults(sparse, metadata.name) }, () => undefined);
  const again = await edit({ ...filled, spec: sparse }, () => undefined);
  expect(again.metadata.generation).toBe(3);
});

test('the largest JobSet still takes annotations and status', async () => {
  const [, largest] = accepted.find(([what]) => what === '1,000 roles')!;
  const { metadata } = await store({ ...largest.spec, coordinator: undefined, volumeClaimPolicies: undefined });
  await kube.patch(jobSets, metadata, 'merge', { metadata: { annotations: { a: 'b' } } });
  const stored = await kube.patch(jobSets, { ...metadata, subresource: 'status' }, 'merge', {
    status: { restarts: 1 },
  });
  expect(stored).toMatchObject({ metadata: { annotations: { a: 'b' } }, status: { restarts: 1 } });
});

test('applying a manifest again leaves the generation, and what kubectl prints is a manifest again', async () => {
  const manifest = editable({ name: 'again', suspend: true });
  for (const flags of [[], [], ['--server-side']]) await kubectl(['apply', '-f', '-', ...flags], manifest);
  const printed = await kubectl(['get', 'jobset', 'again', '-o', 'yaml', '--show-managed-fields']);
  expect(printed).toContain('generation: 1\n');
  const [read] = (await readManifests(['-'], [printed])).jobSets;
  expect(read.manifest.metadata).toEqual({ name: 'again', namespace });
  expect(await kubectl(['get', 'jobset', 'again'])).toMatch(
    /^NAME +TERMINALSTATE +RESTARTS +COMPLETED +SUSPENDED +HELD +AGE\nagain +true /,
  );
});

test('kubectl reads YAML as we do, and reads back what we write', async () => {
  const cases = [...dialect, [toYaml(awkwardStrings), awkwardStrings]];
  const input = cases.map(([yaml], index) => withPodField(yaml, `case-${index}`)).join('---\n');
  const output = await kubectl(['create', '--dry-run=client', '-o', 'jsonpath-as-json={..future}', '-f', '-'], input);
  expect(JSON.parse(`[${output.replaceAll(']\n[', '],[')}]`).flat()).toEqual(cases.map(([, value]) => value));
});
