import { expect } from '@jest/globals';
import { createHash, randomInt } from 'node:crypto';
import { KUEUE_LABEL, Label, PREFIX, UPSTREAM_MANAGER } from '../../model/api/names.js';
import { claims, jobs, jobSets, nodes, priorityClasses, services } from '../../model/api/resources.js';
import { jobSet, POOL_LABEL, sharedSite } from '../support/harness.js';
import { applied, blocking, uidsOf } from '../support/main-scenarios.js';
import { controllerOf, countersOf, holds, isDeleting } from '../support/objects.js';
import { courseOf } from '../support/order.js';
import { claimPolicy, expectRefusal, MOUNTING } from '../support/refusals.js';
import { QUIET_MS } from '../support/site.js';

const { scenario, throughEachDoor } = sharedSite();

const podSpecOf = (js, role = 0) => js.spec.replicatedJobs[role].template.spec.template.spec;

// What is created

throughEachDoor('Jobs and pods know their place, their group and the coordinator', async (scene) => {
  const run = await scene.submit(
    jobSet(
      {
        driver: { pods: 2, groupName: 'main' },
        side: {},
        workers: { replicas: 2, groupName: 'main', metadata: { labels: { team: 'vision' } } },
      },
      { coordinator: { replicatedJob: 'driver', podIndex: 1 }, network: { subdomain: 'net' } },
    ),
  );
  await run.untilReady();
  const facts = {
    [Label.jobSetName]: 'js',
    [Label.jobSetUid]: run.uid,
    [Label.role]: 'workers',
    [Label.roleReplicas]: '2',
    [Label.jobIndex]: '1',
    [Label.globalReplicas]: '4',
    [Label.globalIndex]: '3',
    [Label.groupName]: 'main',
    [Label.groupReplicas]: '3',
    [Label.groupIndex]: '2',
    [Label.attempt]: '0',
    [Label.jobAttempt]: '0',
    [Label.jobKey]: createHash('sha1').update(`${scene.namespace}/js-workers-1`).digest('hex'),
    [Label.coordinator]: 'js-driver-0-1.net',
  };
  const ownerReferences = [{ kind: 'JobSet', uid: run.uid, controller: true, blockOwnerDeletion: true }];
  expect(run.job('workers-1').metadata).toMatchObject({
    name: 'js-workers-1',
    labels: { ...facts, team: 'vision' },
    annotations: facts,
    ownerReferences,
  });
  expect(run.pods('workers-1')).toMatchObject([{ metadata: { labels: facts, annotations: facts } }]);
  expect(run.pods('driver').map(({ spec }) => `${spec.hostname}.${spec.subdomain}`)).toContain('js-driver-0-1.net');
  expect(scene.stream.existing('Service')).toMatchObject([
    {
      metadata: { name: 'net', ownerReferences },
      spec: { clusterIP: 'None', selector: { [Label.jobSetName]: 'js' }, publishNotReadyAddresses: true },
    },
  ]);
});

scenario('the network options turn off the Service, or its unready addresses', async ({ submit, stream }) => {
  const plain = await submit(jobSet({ a: {} }, { name: 'plain', network: { enableDNSHostnames: false } }));
  const strict = await submit(jobSet({ a: {} }, { name: 'strict', network: { publishNotReadyAddresses: false } }));
  await Promise.all([plain.untilReady(), strict.untilReady()]);
  expect([plain, strict].map((run) => run.pods()[0].spec.subdomain)).toEqual([undefined, 'strict']);
  const made = stream.existing('Service').map(({ metadata, spec }) => [metadata.name, spec.publishNotReadyAddresses]);
  expect(made).toEqual([['strict', undefined]]);
});

scenario('claims are made while suspended, outlive a restart, and go or stay by their policy', async (scene) => {
  const { submit, stream, until } = scene;
  const volumeMounts = (name) => [{ name, mountPath: `/${name}` }];
  const pod = {
    initContainers: [{ name: 'init', image: 'busybox', volumeMounts: volumeMounts('scratch') }],
    containers: [{ name: 'main', image: 'busybox', volumeMounts: volumeMounts('data') }],
  };
  const volumeClaimPolicies = [claimPolicy('Delete', { name: 'scratch' }), claimPolicy('Retain')];
  const run = await submit(jobSet({ a: { pod }, b: {} }, { suspend: true, volumeClaimPolicies, ...blocking() }));
  await until('both claims exist', () => stream.existing('Claim').length === 2);
  const made = stream.existing('Claim');
  const facts = made.map((c) => [c.metadata.name, c.metadata.labels[Label.jobSetName], controllerOf(c)?.uid]);
  expect(facts.sort()).toEqual([
    ['data-js', 'js', undefined],
    ['scratch-js', 'js', run.uid],
  ]);

  await run.resume();
  await run.fail('a');
  await run.untilAttempt(1);
  await run.untilReady();
  const mounted = (role) => run.job(role).spec.template.spec.volumes?.map((v) => v.persistentVolumeClaim.claimName);
  expect([mounted('a').sort(), mounted('b')]).toEqual([['data-js', 'scratch-js'], undefined]);
  expect(uidsOf(stream.existing('Claim'))).toEqual(uidsOf(made));

  await run.delete();
  await until('one claim is left', () => stream.existing('Claim').length === 1);
  expect(stream.existing('Claim').map((claim) => [claim.metadata.name, isDeleting(claim)])).toEqual([
    ['data-js', false],
  ]);
});

// Exclusive placement

const ALPHA = 'alpha.jobset.sigs.k8s.io/';
const exclusive = (label) => ({ [`${ALPHA}exclusive-topology`]: label });

scenario('exclusive placement gives each Job a domain that no Job of the same priority may enter', async (scene) => {
  const { submit, kube, namespace } = scene;
  // A priority of its own keeps this test and the others out of each other's way.
  const own = { metadata: { name: namespace }, value: randomInt(1, 1e9), preemptionPolicy: 'Never' };
  const { metadata } = await kube.create(priorityClasses, {}, own);
  try {
    const pod = { priorityClassName: namespace };
    const annotations = exclusive('topology.kubernetes.io/zone');
    const run = await submit(jobSet({ a: { replicas: 4, pods: 3, pod } }, { annotations }));
    await run.untilReady();
    const { items } = await kube.list<any>(nodes, {});
    const zoneOf = ({ spec }) =>
      items.find((node) => node.metadata.name === spec.nodeName).metadata.labels['topology.kubernetes.io/zone'];
    const zones = [0, 1, 2, 3].map((index) => [...new Set(run.pods(`a-${index}`).map(zoneOf))]);
    expect(zones.flat().sort()).toEqual(['zone-0', 'zone-1', 'zone-2', 'zone-3']);
    expect(run.pods()[0].metadata.annotations).toMatchObject(annotations);

    const late = await submit(jobSet({ equal: { pod }, lower: {} }, { name: 'late' }));
    await late.untilReady('lower');
    await late.until(() => late.pods('equal')[0]?.status.conditions?.[0].reason === 'Unschedulable');
    await run.succeed('a-2');
    // The scheduler of 1.34 can take five minutes to look again at a pod that others kept out. A new pod it tries at once.
    await late.suspend();
    await late.untilSuspended();
    await late.until(() => late.pods().length === 0);
    await late.resume();
    await late.untilReady('equal');
    expect([zoneOf(late.pods('equal')[0])]).toEqual(zones[2]);
  } finally {
    await kube.delete(priorityClasses, metadata);
  }
});

scenario(
  'exclusive placement by node selector puts a Job on the tainted node that was labelled for it',
  async (scene) => {
    const { submit, kubectl, namespace } = scene;
    await kubectl(['label', 'node', 'node-1', `${ALPHA}namespaced-job=${namespace}_js-a-0`]);
    try {
      await kubectl(['taint', 'node', 'node-1', `${ALPHA}no-schedule=true:NoSchedule`]);
      const annotations = { ...exclusive('kubernetes.io/hostname'), [`${ALPHA}node-selector`]: 'true' };
      const run = await submit(jobSet({ a: { pods: 2 } }, { annotations }));
      await run.untilReady();
      expect(run.pods().map(({ spec }) => [spec.nodeName, spec.affinity])).toEqual(
        Array(2).fill(['node-1', undefined]),
      );
    } finally {
      await kubectl(['label', 'node', 'node-1', `${ALPHA}namespaced-job-`]);
      await kubectl(['taint', 'node', 'node-1', `${ALPHA}no-schedule-`]);
    }
  },
);

// Changes

throughEachDoor('pod counts grow and shrink in place, and the next attempt keeps them', async (scene) => {
  const manifest = (pods) => jobSet({ a: { pods } }, blocking());
  const run = await applied(scene, manifest(1));
  await run.untilReady();
  for (const pods of [3, 2]) {
    await run.apply(manifest(pods));
    await run.until(() => run.job('a').status.ready === pods && run.pods().length === pods);
  }
  expect(run.timesCreated()).toBe(1);
  await run.fail('a');
  await run.untilAttempt(1);
  await run.untilReady();
  expect(run.job('a').spec).toMatchObject({ parallelism: 2, completions: 2 });
});

scenario('drift is undone, and costs no restart', async ({ submit, kube, stream }) => {
  const run = await submit(jobSet({ deleted: { pods: 2 }, suspended: {} }));
  await run.untilReady();
  const [service] = stream.existing('Service');
  await run.deleteJob('deleted', 'foreground');
  await kube.patch(jobs, run.job('suspended').metadata, 'merge', { spec: { suspend: true } });
  await kube.delete(services, service.metadata);
  await run.until(() => run.timesCreated('deleted') === 2);
  await run.until(() => run.job('suspended').metadata.generation >= 3 && !run.job('suspended').spec.suspend);
  await run.until(() => stream.existing('Service').some(({ metadata }) => metadata.uid !== service.metadata.uid));
  await run.succeed();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
  expect(run.timesCreated('suspended')).toBe(1);
});

throughEachDoor('an unchanged manifest changes nothing through either door, also after the end', async (scene) => {
  const manifest = jobSet({ a: {} }, blocking());
  const run = await applied(scene, manifest);
  const applyAgain = async () => {
    expect(await scene.client.apply(scene.place(manifest))).toMatchObject({
      verdict: 'unchanged',
      uid: run.uid,
    });
    await scene.kubectl(['apply', '-f', '-'], { input: manifest });
  };
  await run.untilReady();
  await applyAgain();
  await run.succeed();
  await run.result();
  const { status } = run.object;
  await applyAgain();
  await scene.stream.catchUp();
  expect([run.object.metadata.generation, run.object.status, run.timesCreated()]).toEqual([1, status, 1]);
});

throughEachDoor('a forbidden change is refused, and the field is named', async (scene) => {
  const run = await applied(scene, jobSet({ a: {} }, blocking(1)));
  await expect(run.apply(jobSet({ a: { replicas: 2 } }, blocking(1)))).rejects.toThrow(/replicatedJobs.*replicas/s);
  await expect(run.apply(jobSet({ a: {} }, blocking(2)))).rejects.toThrow('spec.failurePolicy');
  if (scene.door === 'client') {
    const pod = { containers: [{ name: 'main', image: 'other' }] };
    await expect(run.apply(jobSet({ a: { pod } }, blocking(1)))).rejects.toThrow('containers[0].image');
  }
  await scene.stream.catchUp();
  expect(run.object.metadata.generation).toBe(1);
});

scenario('an edit that gets past the CRD is reported, and not acted on by a restart either', async ({ submit }) => {
  const run = await submit(jobSet({ a: {} }, blocking()));
  await run.untilReady();
  const setImage = (image) =>
    run.editUnchecked('/spec/replicatedJobs/0/template/spec/template/spec/containers/0/image', image);
  await setImage('other');
  const { reason, message } = await run.untilCondition('EditRefused');
  expect(message).toContain('spec.replicatedJobs[0].template.spec.template.spec.containers[0].image');
  expect(await run.untilEvent(reason)).toMatchObject({ type: 'Warning', message });

  await run.fail('a');
  await run.untilAttempt(1);
  await run.untilReady();
  expect(run.job('a').spec.template.spec.containers[0].image).toBe('busybox');
  await run.suspend();
  await run.untilSuspended();
  await setImage('busybox');
  await run.untilCondition('EditRefused', 'False');
});

// Refusals

throughEachDoor('all that the CRD cannot catch is given together, each with its path', async (scene) => {
  const failurePolicy = { rules: [{ action: 'FailJobSet', onJobFailureMessagePatterns: ['('] }] };
  const spec = { failurePolicy, options: { dedline: '1h' }, volumeClaimPolicies: [claimPolicy('Delete')] };
  await expectRefusal(scene, jobSet({ a: {} }, spec), [
    'spec.failurePolicy.rules[0].onJobFailureMessagePatterns[0]',
    `${PREFIX}dedline`,
    'spec.volumeClaimPolicies[0].templates[0]',
  ]);
});

throughEachDoor('a field that the API server does not know is refused by its strict dry run', async (scene) => {
  const manifest = jobSet({ a: {}, b: { dependsOn: { a: 'Complete' }, pod: { nodeSelektor: { a: 'b' } } } });
  await expectRefusal(scene, manifest, ['spec.replicatedJobs[1].template.spec.template.spec.nodeSelektor']);
});

throughEachDoor('a claim that exists is refused, unless it is retained and its spec agrees', async (scene) => {
  const { kube, namespace, stream } = scene;
  const { spec } = claimPolicy('Retain').templates[0]!;
  const cases = { deleted: claimPolicy('Delete'), larger: claimPolicy('Retain', { storage: '2Gi' }) };
  for (const [name, policy] of Object.entries(cases)) {
    await kube.create(claims, { namespace }, { metadata: { name: `data-${name}` }, spec });
    await expectRefusal(scene, jobSet({ a: MOUNTING }, { name, volumeClaimPolicies: [policy] }), [`data-${name}`]);
  }
  expect(stream.existing('Claim').map(controllerOf)).toEqual([undefined, undefined]);
});

// Living with others

scenario("another controller's JobSet is never written to", async (scene) => {
  const { submit, kube, site, place } = scene;
  const manifest = jobSet({ a: {} }, { name: 'theirs', managedBy: 'example.com/other', ttlSecondsAfterFinished: 0 });
  const theirs = await submit(manifest);
  const reserved = await submit(jobSet({ a: {} }, { name: 'reserved', managedBy: UPSTREAM_MANAGER }));
  await reserved.succeed();
  expect(await reserved.result()).toMatchObject({ terminalState: 'Completed' });

  const notAllowed = { name: 'JobSetNotAllowedError' };
  await expect(theirs.handle.suspend()).rejects.toMatchObject(notAllowed);
  await expect(theirs.handle.delete()).rejects.toMatchObject(notAllowed);
  const edited = place({ ...manifest, spec: { ...manifest.spec, suspend: true } });
  await expect(site.client.apply(edited)).rejects.toMatchObject(notAllowed);

  const condition = { type: 'Completed', status: 'True', reason: 'AllJobsCompleted', message: 'done' };
  const status = {
    terminalState: 'Completed',
    conditions: [{ ...condition, lastTransitionTime: '2020-01-01T00:00:00Z' }],
  };
  const address = { namespace: theirs.namespace, name: 'theirs', subresource: 'status' };
  await kube.patch(jobSets, address, 'merge', { status });
  await theirs.untilQuiet(QUIET_MS);
  expect([theirs.changes('JobSet').length, theirs.timesCreated(), await theirs.events()]).toEqual([2, 0, []]);
});

scenario('Kueue creates it suspended, admits it, evicts it, admits it elsewhere and sees it finish', async (scene) => {
  const labels = { [KUEUE_LABEL]: 'team' };
  const run = await scene.submit(jobSet({ driver: {}, workers: { pods: 2 } }, { labels, suspend: true }));
  await run.until((js) => countersOf(js, 'workers')?.suspended && countersOf(js, 'driver')?.suspended);
  const [uids, { replicatedJobs }] = [uidsOf(run.jobs()), run.object.spec];
  const admit = async (pool, names) => {
    await run.edit((js) => {
      js.spec.suspend = false;
      for (const role of [0, 1]) podSpecOf(js, role).nodeSelector = { [POOL_LABEL]: pool };
    });
    await run.untilReady();
    expect(run.pods().map(({ spec }) => spec.nodeName)).toEqual(Array(3).fill(expect.stringMatching(names)));
  };

  await expect(run.handle.resume()).rejects.toThrow(/Kueue/);
  await run.workflow.signal('resume');
  expect((await run.untilEvent('SignalRefused')).message).toMatch(/Kueue/);
  expect([run.object.spec.suspend, run.changes('Pod')]).toEqual([true, []]);

  await admit('a', /node-[0-3]/);
  await run.edit((js) => (js.spec.suspend = true));
  await run.edit((js) => (js.spec.replicatedJobs = replicatedJobs));
  await run.untilSuspended();
  await run.until(() => run.pods().length === 0);
  await admit('b', /node-[4-7]/);
  await run.succeed();
  await run.untilEnded();
  expect(holds(run.object, 'Completed')).toBe(run.object.status.conditions.find(({ status }) => status === 'True'));
  expect([uidsOf(run.jobs()), courseOf(run, 'EditRefused')]).toEqual([uids, []]);
});
