/** Whose JobSets are whose when the CRD is another's. These tests replace the CRD's schema, so they run one by one. */
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Kube } from '../../kube/client.js';
import { CRD_NAME, MANAGER, UPSTREAM_MANAGER } from '../../model/api/names.js';
import { crds, jobSets } from '../../model/api/resources.js';
import { jobSet, onOwnSite } from '../support/harness.js';
import { blocking, uidsOf } from '../support/main-scenarios.js';
import { isDeleting, isTracked } from '../support/objects.js';
import { firstCreated, lastTrace } from '../support/order.js';
import { sandbox } from '../support/sandbox.js';
import type { Scene } from '../support/scene.js';
import { QUIET_MS } from '../support/site.js';

const TIMEOUT_MS = 200_000;

const open = (properties = {}) => ({ type: 'object', properties, 'x-kubernetes-preserve-unknown-fields': true });
const closed = (type: string, fields: string) =>
  Object.fromEntries(fields.split(' ').map((field) => [field, { type }]));
const listOf = (properties) => ({ type: 'array', items: { type: 'object', properties } });
const numbers = { type: 'array', items: { type: 'integer' } };

/** Like upstream's, it lacks our mark and `BlockingRestart`, and prunes any status field that it does not list. */
const FOREIGN_SCHEMA = {
  type: 'object',
  properties: {
    spec: open({
      failurePolicy: open({ restartStrategy: { type: 'string', enum: ['Recreate', 'BlockingRecreate'] } }),
    }),
    status: {
      type: 'object',
      properties: {
        ...closed('integer', 'restarts restartsCountTowardsMax'),
        ...closed('string', 'terminalState'),
        conditions: listOf(closed('string', 'type status reason message lastTransitionTime')),
        replicatedJobsStatus: listOf({
          ...closed('string', 'name'),
          ...closed('integer', 'ready active suspended succeeded failed'),
          jobRestarts: numbers,
          jobRestartsCountTowardsMax: numbers,
        }),
      },
    },
  },
};

const kube = new Kube({ kubeconfig: sandbox().info.kubeconfig });
let ourSchema;

/** Returns once the API server judges by the new schema. */
async function useSchema(schema) {
  const path = '/spec/versions/0/schema/openAPIV3Schema';
  await kube.patch(crds, { name: CRD_NAME }, 'json', [{ op: 'replace', path, value: schema }]);
  const accepts = () =>
    kube.create(jobSets, { namespace: 'default' }, jobSet({ a: {} }, blocking()), { query: { dryRun: 'All' } }).then(
      () => true,
      (error) => (error.message.includes('BlockingRestart') ? false : Promise.reject(error as Error)),
    );
  while ((await accepts()) !== (schema === ourSchema)) await sleep(100);
}

beforeAll(async () => {
  if (sandbox().attached) throw new Error('these tests replace the CRD, so they cannot use JOBSET_TEST_SANDBOX');
  ourSchema = (await kube.get(crds, { name: CRD_NAME }))!.spec.versions[0]!.schema!.openAPIV3Schema;
});

afterAll(async () => {
  if (ourSchema) await useSchema(ourSchema);
  kube.close();
});

function under(crd: 'ours' | 'foreign', name: string, flags: string[], body: (scene: Scene) => Promise<void>) {
  const play = async () => {
    await useSchema(crd === 'ours' ? ourSchema : FOREIGN_SCHEMA);
    await onOwnSite({ flags }, body);
  };
  test(name, play, TIMEOUT_MS);
}

const managedBy = ({ submit }: Scene, name: string, manager?: string) =>
  submit(jobSet({ a: {} }, { name, managedBy: manager }));

const namingNobody = (scene: Scene) =>
  Promise.all([managedBy(scene, 'unset'), managedBy(scene, 'reserved', UPSTREAM_MANAGER)]);

under('foreign', "beside upstream's controller, only JobSets that name us are ours", [], async (scene) => {
  const theirs = await namingNobody(scene);
  const ours = await managedBy(scene, 'ours', MANAGER);

  const run = await scene.submit(jobSet({ a: {}, b: {} }, blocking()), 'client');
  expect(run.object.spec).toMatchObject({ managedBy: MANAGER, failurePolicy: { restartStrategy: 'BlockingRecreate' } });
  await run.untilReady();
  await run.fail('a');
  await run.untilAttempt(1);
  const again = await scene.site.client.apply(scene.place(jobSet({ a: {}, b: {} }, blocking())));
  expect(again.verdict).toBe('unchanged');
  await Promise.all([run.succeed(), ours.succeed()]);
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
  expect(firstCreated(run, undefined, 1)).toBeGreaterThan(lastTrace(run));
  expect(await ours.result()).toMatchObject({ terminalState: 'Completed' });

  for (const each of theirs) {
    await expect(each.handle.suspend()).rejects.toMatchObject({ name: 'JobSetNotAllowedError' });
    expect([each.changes('JobSet').length, each.timesCreated()]).toEqual([1, 0]);
  }
});

under(
  'foreign',
  'with --default-controller, so are those that name nobody',
  ['--default-controller'],
  async (scene) => {
    const theirs = await managedBy(scene, 'theirs', 'example.com/other');
    const ours = await namingNobody(scene);
    const run = await scene.submit(jobSet({ a: {} }, blocking()), 'client');
    expect(run.object.spec.managedBy).toBeUndefined();
    expect(run.object.spec.failurePolicy.restartStrategy).toBe('BlockingRecreate');
    for (const each of [run, ...ours]) {
      await each.succeed();
      expect(await each.result()).toMatchObject({ terminalState: 'Completed' });
    }
    expect([theirs.changes('JobSet').length, theirs.timesCreated()]).toEqual([1, 0]);
  },
);

under('ours', 'a JobSet that stops being ours runs on without our finalizers, and can come back', [], async (scene) => {
  const [named, run] = await Promise.all([managedBy(scene, 'named', MANAGER), managedBy(scene, 'unset')]);
  await Promise.all([named.untilReady(), run.untilReady()]);
  const pods = uidsOf(run.pods());

  await useSchema(FOREIGN_SCHEMA);
  await run.until(() => !run.jobs().some(isTracked));
  await run.untilQuiet(QUIET_MS);
  expect(uidsOf(run.pods().filter((pod) => !isDeleting(pod)))).toEqual(pods);
  expect(named.jobs().filter(isTracked)).toHaveLength(1);

  const written = run.changes('JobSet').length;
  await Promise.all([run.succeed(), named.succeed()]);
  expect(await named.result()).toMatchObject({ terminalState: 'Completed' });
  await run.untilQuiet(QUIET_MS);
  expect(run.changes('JobSet')).toHaveLength(written);

  await useSchema(ourSchema);
  expect(await run.untilEnded()).toMatchObject({ terminalState: 'Completed' });
  expect(run.timesCreated()).toBe(1);
});

under('foreign', 'an edit that the CRD lets in never runs, and `apply` undoes it', [], async (scene) => {
  const withImage = (image: string) => jobSet({ a: { pod: { containers: [{ name: 'main', image }] } } }, blocking());
  const run = await scene.submit(withImage('busybox'), 'client');
  await run.untilReady();
  await run.editUnchecked('/spec/replicatedJobs/0/template/spec/template/spec/containers/0/image', 'other');
  await run.untilCondition('EditRefused');
  await expect(run.apply(withImage('other'))).rejects.toThrow('holds a refused edit');
  await run.fail('a');
  await run.untilAttempt(1);
  await run.untilReady();
  expect(run.job('a').spec.template.spec.containers[0].image).toBe('busybox');
  await run.apply(withImage('busybox'));
  await run.untilCondition('EditRefused', 'False');
});
