/** JobSets under the rules of Kueue's JobSet integration and of its Workload validation, as of Kueue 0.19. */
import { expect } from '@jest/globals';
import { KUEUE_POD_LABEL } from '../../model/api/names.js';
import { jobSet, POOL_LABEL, sharedSite } from '../support/harness.js';
import { queued, serveWorkloads } from '../support/kueue.js';
import { blocking } from '../support/recovery.js';
import type { Run } from '../support/run.js';

const { scenario } = sharedSite();

const admit = (run: Run) =>
  run.edit(({ spec }) => {
    spec.suspend = false;
    for (const { name, template } of spec.replicatedJobs) {
      const pod = template.spec.template;
      pod.metadata = { labels: { [KUEUE_POD_LABEL]: name }, annotations: { 'kueue.x-k8s.io/workload': 'w' } };
      pod.spec.nodeSelector = { ...pod.spec.nodeSelector, [POOL_LABEL]: 'a' };
      pod.spec.tolerations = [...(pod.spec.tolerations ?? []), { key: 'flavor', operator: 'Exists' }];
    }
  });

/** Kueue takes the pods of a Job that succeeded to be reclaimable, and refuses to lower that while quota is held. */
const successesTold = (run: Run) =>
  run
    .changes('JobSet')
    .filter(({ object }) => !object.status?.terminalState)
    .flatMap(({ object }) => object.status?.replicatedJobsStatus ?? [])
    .filter(({ succeeded }) => succeeded > 0);

const podsReady = ({ spec, status }) =>
  spec.replicatedJobs.every(({ replicas }, i) => {
    const { ready, succeeded } = status.replicatedJobsStatus[i];
    return ready + succeeded === replicas;
  });

scenario("a JobSet has the defaults that Kueue's Workload gets, in every kind of container", async ({ submit }) => {
  const fileKeyRef = { volumeName: 'v', path: 'p', key: 'K' };
  const container = (name: string) => ({
    name,
    image: 'busybox',
    ports: [{ containerPort: 80 }],
    readinessProbe: { grpc: { port: 80 } },
    env: [{ name: 'A', valueFrom: { fileKeyRef } }],
  });
  const kinds = ['containers', 'initContainers', 'ephemeralContainers'];
  const pod = Object.fromEntries(kinds.map((kind, i) => [kind, [container(`c${i}`)]]));
  const { object } = await submit(queued({ a: { pod } }, { managedBy: 'example.com/nobody' }));
  for (const kind of kinds) {
    expect(object.spec.replicatedJobs[0].template.spec.template.spec[kind][0]).toMatchObject({
      ports: [{ protocol: 'TCP' }],
      readinessProbe: { grpc: { service: '' } },
      env: [{ valueFrom: { fileKeyRef: { optional: false } } }],
    });
  }
});

for (const undoing of ['a restart', 'a preemption under Recreate']) {
  scenario(`Kueue is told of no success that ${undoing} undoes, and sees the JobSet as ready`, async ({ submit }) => {
    const options = { 'suspend-strategy': 'Recreate' };
    const run = await submit(queued({ early: { ttlSecondsAfterFinished: 0 }, late: {} }, { ...blocking, options }));
    await run.untilCondition('Suspended');
    await admit(run);
    await run.succeed('early');
    await run.untilGone('early');
    await run.until((jobSet) => podsReady(jobSet) && run.counters('early').active === 0);
    expect((await run.status()).roles[0]!.jobs).toEqual({ succeeded: '0' });

    if (undoing === 'a restart') await run.fail('late');
    else
      await run
        .suspend()
        .then(() => run.untilSuspended())
        .then(() => run.resume());
    await run.until(() => run.timesCreated() === 4);
    await run.succeed();
    const { replicatedJobsStatus } = await run.untilEnded();
    expect(replicatedJobsStatus.map(({ succeeded }) => succeeded)).toEqual([1, 1]);
    expect(successesTold(run)).toEqual([]);
  });
}

for (const door of ['client', 'kubectl'] as const) {
  scenario(`applying the same file leaves what Kueue set, and can add an option (${door})`, async (scene) => {
    const roles = { a: { pod: { tolerations: [{ key: 'own' }] } } };
    const apply = async (spec?) => (await scene.site.client.apply(scene.place(queued(roles, spec)))).verdict;
    const run = await scene.submit(queued(roles), door);
    await admit(run);
    await run.untilReady();
    const { generation } = run.object.metadata;
    expect([await apply(), await apply({ options: { deadline: '1h' } })]).toEqual(['unchanged', 'configured']);
    await scene.stream.catchUp();
    expect(run.object.metadata).toMatchObject({ generation, annotations: { 'temporal-jobset.dev/deadline': '1h' } });

    roles.a.pod.tolerations.push({ key: 'more' });
    await expect(apply()).rejects.toThrow(/only while the JobSet is suspended/);
  });
}

scenario('suspending an admitted JobSet is refused, with the way to deactivate its Workload', async (scene) => {
  const run = await scene.submit(queued({ a: {} }));
  await admit(run);
  await run.untilReady();
  const { code, stderr } = await scene.jobset(['suspend', 'js', '-n', scene.namespace]);
  expect([code, stderr]).toEqual([2, expect.stringMatching(`job-uid=${run.uid}.*"active":false`)]);
  await run.workflow.signal('suspend');
  expect((await run.untilEvent('SignalRefused')).message).toMatch(/Deactivate its Workload/);
  expect(run.object.spec.suspend).toBe(false);
});

scenario('a role with no replicas is refused at once, and can never be admitted with one', async ({ submit }) => {
  const roles = { a: {}, none: { replicas: 0 } };
  for (const door of ['client', 'kubectl'] as const) {
    await expect(submit(queued(roles), door)).rejects.toThrow('cannot be 0 under Kueue');
  }
  // Kueue can be set to take JobSets with no queue label.
  const run = await submit(jobSet(roles, { suspend: true }));
  const admission = run.edit(({ spec }) => {
    delete spec.replicatedJobs[1].replicas;
    spec.replicatedJobs[1].template.spec.template.metadata = { labels: { [KUEUE_POD_LABEL]: 'none' } };
  });
  await expect(admission).rejects.toThrow(/replicas.*cannot change/);
});

scenario('the report has the reason that Kueue gives on the Workload', async (scene) => {
  const { submit, kube, namespace, jobset } = scene;
  const run = await submit(queued({ a: {} }));
  await run.untilCondition('Suspended');
  expect((await jobset(['get', '-n', namespace])).stdout).toMatch(/Suspended .* waiting for Kueue/);

  await serveWorkloads(scene);
  const message =
    "couldn't assign flavors to pod set a: insufficient unused quota for cpu in flavor spot, 4 more needed";
  const workload = {
    apiVersion: 'kueue.x-k8s.io/v1beta2',
    kind: 'Workload',
    metadata: { name: 'jobset-js', labels: { 'kueue.x-k8s.io/job-uid': run.uid } },
    status: { conditions: [{ type: 'QuotaReserved', status: 'False', reason: 'Pending', message }] },
  };
  const workloads = { apiVersion: workload.apiVersion, plural: 'workloads' };
  await kube.create(workloads, { namespace }, workload);
  expect((await jobset(['describe', 'js', '-n', namespace])).stdout).toContain(`Kueue to admit it: ${message}`);
  expect((await run.status()).time).toMatchObject({ period: 'queued' });
});
