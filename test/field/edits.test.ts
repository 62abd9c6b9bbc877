/** An edit is refused at the API server, or is never half true. */
import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { Kube } from '../../kube/client.js';
import { jobSets } from '../../model/api/resources.js';
import { CRD_FILE, generatedCrd } from '../generate/crd.js';
import { generatedPolicy, POLICY_FILE } from '../generate/policy.js';
import { MANIFEST_SCHEMA_FILE, manifestSchema, PAYLOADS_SCHEMA_FILE, payloadsSchema } from '../generate/schema.js';
import { jobSet, sharedSite } from '../support/harness.js';
import { blocking } from '../support/recovery.js';
import { claimPolicy } from '../support/refusals.js';
import { sandbox } from '../support/sandbox.js';

const { scenario } = sharedSite();

const IMAGE = '/spec/replicatedJobs/0/template/spec/template/spec/containers/0/image';
const withImage = (image: string) => jobSet({ a: { pod: { containers: [{ name: 'main', image }] } } }, blocking);
const podOf = (spec) => spec.replicatedJobs[0].template.spec.template;
const mainOf = (spec) => podOf(spec).spec.containers[0];

test('the generated parts of deploy/ and schema/ are current: `npm run generate` writes them', async () => {
  const kube = new Kube({ kubeconfig: sandbox().info.kubeconfig });
  const [crd, schema] = await Promise.all([generatedCrd(kube), manifestSchema(kube)]).finally(() => kube.close());
  expect(readFileSync(CRD_FILE, 'utf8')).toBe(crd);
  expect(readFileSync(MANIFEST_SCHEMA_FILE, 'utf8')).toBe(schema);
  expect(readFileSync(PAYLOADS_SCHEMA_FILE, 'utf8')).toBe(payloadsSchema());
  expect(readFileSync(POLICY_FILE, 'utf8')).toBe(generatedPolicy());
});

const terms = [{ matchExpressions: [{ key: 'zone', operator: 'NotIn', values: ['x'] }] }];
const detailed = jobSet(
  {
    a: {
      pod: {
        affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: terms } } },
        containers: [
          {
            name: 'main',
            image: 'busybox',
            env: [{ name: 'RATE', value: '1' }],
            resources: { requests: { cpu: 0.5, memory: '1024Mi' } },
            volumeMounts: [{ name: 'data', mountPath: '/data' }],
          },
        ],
      },
    },
  },
  { volumeClaimPolicies: [claimPolicy('Delete')] },
);

scenario('the API server refuses each edit of a template by its path, and takes what may change', async (scene) => {
  const run = await scene.submit(detailed);
  await run.untilReady();
  const tryEdit = async (change) => {
    const object: any = await scene.kube.get(jobSets, run);
    change(object.spec);
    const patch = [{ op: 'replace', path: '/spec', value: object.spec }];
    return scene.kube.patch(jobSets, run, 'json', patch, { query: { dryRun: 'All' } }).then(
      () => 'accepted',
      ({ message }) => message.replace(/.*denied request: (spec.replicatedJobs\[0\].template.spec.)?/, ''),
    );
  };
  const fixed = (path: string) => `${path} cannot change once the JobSet exists`;
  const cases: [(spec) => unknown, unknown][] = [
    [(spec) => (mainOf(spec).image = 'other'), fixed('template.spec.containers[0].image')],
    [(spec) => (mainOf(spec).env[0].value = '1.0'), fixed('template.spec.containers[0].env[0].value')],
    [(spec) => (mainOf(spec).args = ['-v']), fixed('template.spec.containers[0].args')],
    [(spec) => delete mainOf(spec).env, fixed('template.spec.containers[0].env')],
    [
      (spec) => (mainOf(spec).resources.requests.cpu = 2),
      'template.spec.containers[0].resources.requests.cpu can change only while the JobSet is suspended',
    ],
    [(spec) => ((spec.suspend = true), (mainOf(spec).resources = { limits: { cpu: 2 } })), 'accepted'],
    [(spec) => (spec.activeDeadlineSeconds = 5), 'accepted'],
    [(spec) => (spec.replicatedJobs[0].template.spec.backoffLimit = 3), fixed('backoffLimit')],
    [
      (spec) =>
        (podOf(
          spec,
        ).spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0].values =
          ['y']),
      expect.stringContaining(fixed('values[0]')),
    ],
    [
      (spec) => (spec.volumeClaimPolicies[0].templates[0].spec.resources.requests.storage = '2Gi'),
      fixed('spec.volumeClaimPolicies[0].templates[0].spec.resources.requests.storage'),
    ],
    [
      (spec) => (podOf(spec).spec.tolerations = [{ key: 'a' }]),
      'template.spec.tolerations can change only while the JobSet is suspended',
    ],
    [(spec) => ((spec.suspend = true), (podOf(spec).spec.tolerations = [{ key: 'a' }])), 'accepted'],
    [(spec) => ((spec.suspend = true), (podOf(spec).metadata = { labels: { a: 'b' } })), 'accepted'],
    [(spec) => Object.assign(spec.replicatedJobs[0].template.spec, { parallelism: 2, completions: 2 }), 'accepted'],
    [(spec) => (spec.ttlSecondsAfterFinished = 5), 'accepted'],
    // As a Go client writes it back.
    [(spec) => (mainOf(spec).resources.requests = { cpu: '500m', memory: '1Gi' }), 'accepted'],
    [(spec) => ((podOf(spec).metadata = { creationTimestamp: null }), (mainOf(spec).tty = false)), 'accepted'],
  ];
  for (const [change, verdict] of cases)
    expect([String(change), await tryEdit(change)]).toEqual([String(change), verdict]);
});

scenario('`apply` tells the truth about an edit that got in, and undoes it', async ({ submit, site, place }) => {
  const run = await submit(withImage('busybox'), 'client');
  await run.untilReady();
  await run.editUnchecked(IMAGE, 'other');
  await run.untilCondition('EditRefused');
  for (const image of ['other', 'third']) {
    await expect(site.client.apply(place(withImage(image)))).rejects.toThrow(/holds a refused edit.*image/);
  }
  expect((await site.client.apply(place(withImage('busybox')))).verdict).toBe('configured');
  await run.untilCondition('EditRefused', 'False');
});

for (const when of ['before', 'after']) {
  scenario(`an edit that gets in ${when} a Terminate never runs, and kubectl undoes it`, async ({ submit }) => {
    const run = await submit(withImage('busybox'));
    await run.untilReady();
    if (when === 'before') await run.editUnchecked(IMAGE, 'other').then(() => run.untilCondition('EditRefused'));
    await run.workflow.terminate();
    if (when === 'after') await run.editUnchecked(IMAGE, 'other');
    await run.fail('a');
    await run.untilAttempt(1);
    await run.untilCondition('EditRefused');
    // A workflow that took the JobSet up before the edit came knows the accepted template, and runs that.
    await run.until(() => run.condition('Blocked')?.message.includes('refused edit') || run.timesCreated() === 2);
    await run.edit(({ spec }) => (mainOf(spec).image = 'busybox'));
    await run.untilCondition('EditRefused', 'False');
    await run.untilReady();
    const images = run.changes('Job').map(({ object }) => object.spec.template.spec.containers[0].image);
    expect([...new Set(images)]).toEqual(['busybox']);
  });
}

scenario('two managers own different containers and variables under server-side apply', async ({ kubectl, follow }) => {
  const applyAs = (manager: string, containers: object[]) =>
    kubectl(['apply', '--server-side', '--field-manager', manager, '-f', '-'], {
      input: jobSet({ a: { pod: { containers } } }, { managedBy: 'example.com/nobody' }),
    });
  await applyAs('one', [{ name: 'main', image: 'busybox', env: [{ name: 'A' }] }]);
  await applyAs('two', [
    { name: 'main', env: [{ name: 'B' }] },
    { name: 'side', image: 'busybox' },
  ]);
  const run = await follow('js');
  await run.until(({ spec }) => podOf(spec).spec.containers.length === 2);
  expect(mainOf(run.object.spec)).toEqual({ name: 'main', image: 'busybox', env: [{ name: 'A' }, { name: 'B' }] });
});

scenario('a variable that is set twice is applied with its last value', async ({ submit, site, place }) => {
  const env = ['first', 'last'].map((value) => ({ name: 'A', value }));
  const manifest = jobSet({ a: { pod: { containers: [{ name: 'main', image: 'busybox', env }] } } });
  const run = await submit(manifest, 'client');
  expect(mainOf(run.object.spec).env).toEqual([env[1]]);
  expect((await site.client.apply(place(manifest))).verdict).toBe('unchanged');
});
