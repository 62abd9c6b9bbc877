/** Faults that users have met with JobSets and their neighbours. Lost writes and dying workers are in test/faults/. */
import { expect } from '@jest/globals';
import { Label } from '../../model/api/names.js';
import { jobs, namespaces, pods, services } from '../../model/api/resources.js';
import { jobSet, SANDBOX, sharedSite } from '../support/harness.js';
import {
  blocking,
  heldAtBarrier,
  letStop,
  SLOW_TO_STOP,
  uidsOf,
  untilNothingIsLeft,
} from '../support/main-scenarios.js';
import { attemptOf, countersOf, hasFailed, holds, isDeleting } from '../support/objects.js';
import { courseOf, first, firstCreated, lastTrace, versions } from '../support/order.js';
import { withUnservedNode } from '../support/recovery.js';
import { claimPolicy, expectRefusal, MOUNTING } from '../support/refusals.js';
import type { Run } from '../support/run.js';
import type { Scene } from '../support/scene.js';
import { DENIAL, EXEMPT, withWebhook } from '../support/webhook.js';

const { scenario, throughEachDoor } = sharedSite();

const quotas = { apiVersion: 'v1', plural: 'resourcequotas' };

const untilBlocked = (run: Run, reason: string, ...mentions: string[]) =>
  run.until(
    (js) => {
      const blocked = holds(js, 'Blocked');
      return blocked?.reason === reason && mentions.every((mention) => blocked.message.includes(mention));
    },
    `Blocked is ${reason} and mentions ${mentions.join(', ')}`,
  );

/** Allows none of a kind of object, and gives the way to lift that. */
async function forbid({ kube, namespace, until }: Scene, resource: string) {
  const quota = { metadata: { name: 'none' }, spec: { hard: { [resource]: '0' } } };
  const { metadata } = await kube.create<any>(quotas, { namespace }, quota);
  await until('the quota is in force', async () => (await kube.get<any>(quotas, metadata)).status?.used);
  return () => kube.delete(quotas, metadata);
}

// A step that is stuck

scenario('a webhook that hangs holds up neither suspend nor delete', async (scene) => {
  await withWebhook(scene, async (webhook) => {
    webhook.behaviour = 'allow';
    const run = await scene.submit(jobSet({ a: {}, b: { dependsOn: { a: 'Ready' } } }, { suspend: true }));
    await run.until(() => run.job('a'));
    webhook.behaviour = 'hang';
    await run.resume();
    await run.until(() => webhook.asked.length > 1, 'the creation of b hangs');

    await run.handle.suspend();
    await run.untilSuspended();
    const asked = webhook.asked.length;
    await run.resume();
    await run.until(() => webhook.asked.length > asked, 'it hangs again');
    await run.handle.delete({ cascade: 'foreground' });
    await run.untilDeleted();
    expect(await run.result()).toMatchObject({ state: 'Deleted', restarts: 0 });
    expect(run.timesCreated('b')).toBe(0);
  });
});

scenario("a webhook's refusal is in the status, and is tried again at growing intervals", async (scene) => {
  await withWebhook(scene, async (webhook) => {
    const run = await scene.submit(jobSet({ a: {} }), 'client');
    await untilBlocked(run, 'JobCreationFailed', 'js-a-0', DENIAL);
    await run.until(() => webhook.asked.length >= 6);
    webhook.behaviour = 'allow';
    expect(webhook.asked[5]! - webhook.asked[4]!).toBeGreaterThan(1000);
    await run.succeed();
    expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
    expect(run.condition('Blocked').status).toBe('False');
  });
});

for (const [resource, reason] of Object.entries({
  'count/jobs.batch': 'JobCreationFailed',
  services: 'HeadlessServiceCreationFailed',
  persistentvolumeclaims: 'PVCCreationFailed',
})) {
  scenario(`a quota on ${resource} shows as ${reason}, and suspend and delete still work`, async (scene) => {
    const lift = await forbid(scene, resource);
    const start = (name) =>
      scene.submit(jobSet({ a: MOUNTING }, { name, volumeClaimPolicies: [claimPolicy('Delete')] }));
    const [run, doomed] = await Promise.all([start('js'), start('doomed')]);
    await Promise.all([run, doomed].map((each) => untilBlocked(each, reason, 'exceeded quota')));
    await doomed.suspend();
    await doomed.untilSuspended();
    await doomed.delete('foreground');
    await doomed.untilDeleted();
    expect(await run.untilEvent(reason)).toMatchObject({ type: 'Warning' });
    await lift();
    await run.untilCondition('Blocked', 'False');
    await run.succeed();
    expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
  });
}

scenario('a healthy JobSet runs through a restart while many others are stuck', async (scene) => {
  await withWebhook(scene, async () => {
    const start = (_, i) => scene.submit(jobSet({ a: { replicas: 10 } }, { name: `stuck-${i}` }));
    const stuck = await Promise.all(Array.from({ length: 12 }, start));
    await Promise.all(stuck.map((run) => run.untilCondition('Blocked')));
    const run = await scene.submit(jobSet({ a: {} }, { name: EXEMPT, ...blocking() }));
    await run.fail('a');
    await run.untilAttempt(1);
    await run.succeed();
    expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
    expect(stuck.filter((each) => holds(each.object, 'Blocked'))).toHaveLength(12);
  });
});

scenario('a pod on a dead node holds the barrier, and the status names both', async (scene) => {
  const { kube, namespace, submit } = scene;
  await withUnservedNode(scene, async (lost) => {
    const run = await submit(jobSet({ quick: {}, lost }, blocking()));
    const { metadata } = await run.until(() => run.pods('lost')[0]);
    await run.fail('quick');
    await untilBlocked(run, 'WaitingForPods', metadata.name, ` on ${namespace}`);
    expect(run.timesCreated()).toBe(2);
    await run.suspend();
    await kube.delete(pods, metadata, { gracePeriodSeconds: 0 });
    await run.until(() => run.timesCreated() === 4);
    await run.untilCondition('Blocked', 'False');
  });
});

scenario('a pod that has stopped but does not go away holds the barrier too', async ({ submit, kube }) => {
  const run = await submit(jobSet({ quick: {}, kept: {} }, blocking()));
  await run.untilReady();
  const { metadata, spec } = run.pods('kept')[0];
  await kube.patch(pods, metadata, 'strategic', { metadata: { finalizers: ['example.com/keep'] } });
  try {
    await run.fail('quick');
    await run.until(() => run.pods('kept')[0].status.phase === 'Failed');
    await untilBlocked(run, 'WaitingForPods', metadata.name, spec.nodeName);
  } finally {
    await kube.patch(pods, metadata, 'merge', { metadata: { finalizers: null } });
  }
  await run.untilReady();
  expect(firstCreated(run, undefined, 1)).toBeGreaterThan(lastTrace(run));
});

// Restarts

const ROLLING = { failurePolicy: { maxRestarts: 5, restartStrategy: 'Recreate' } };

scenario('a Job that stays in FailureTarget counts as failed, and the policy acts once', async ({ submit }) => {
  const run = await submit(jobSet({ a: { pods: 2, ...SLOW_TO_STOP }, b: {} }, ROLLING));
  await run.untilReady();
  await run.fail('a');
  await run.untilAttempt(1);
  await run.untilReady('b');
  expect([attemptOf(run.job('a')), holds(run.job('a'), 'Failed')]).toEqual([0, undefined]);
  await letStop(run);
  await run.succeed();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
});

scenario('old Jobs that fail during the teardown cost no second restart, and spare the new ones', async (scene) => {
  const run = await scene.submit(jobSet({ a: { replicas: 3 }, slow: SLOW_TO_STOP }, ROLLING));
  await run.untilReady();
  await run.fail('a');
  await run.untilAttempt(1);
  await run.untilReady('a');
  const fresh = uidsOf(run.jobs('a'));
  // Whether its dying pods fail a Job that is being deleted is a matter of timing. A deadline is sure to.
  await scene.kube.patch(jobs, run.job('slow').metadata, 'merge', { spec: { activeDeadlineSeconds: 1 } });
  await run.until(() => hasFailed(run.job('slow')));
  await letStop(run);
  await run.succeed();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
  expect(uidsOf(run.jobs('a'))).toEqual(fresh);
});

throughEachDoor('a suspend in the middle of a restart takes effect at once, and no pod starts', async (scene) => {
  const run = await heldAtBarrier(scene);
  await run.suspend();
  await run.until((js) => holds(js, 'Suspended') && js.status.replicatedJobsStatus.every(({ active }) => !active));
  await letStop(run);
  await run.until((js) => countersOf(js, 'quick')?.suspended === 2 && countersOf(js, 'slow')?.suspended === 1);
  expect(run.changes('Pod').filter(({ object }) => attemptOf(object) === 1)).toEqual([]);
  expect(courseOf(run, 'RestartingJobSet')).toEqual(['True DefaultFailurePolicy', 'False JobSetSuspended']);
  await run.resume();
  await run.succeed();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
});

scenario('a namespace that is deleted in the middle of a restart goes away', async (scene) => {
  const { kube, namespace, until } = scene;
  // The namespace controller may sleep for as long as the grace period.
  const run = await heldAtBarrier(scene, { ...SLOW_TO_STOP, pod: { terminationGracePeriodSeconds: 60 } });
  await kube.request('DELETE', `/api/v1/namespaces/${namespace}`);
  await letStop(run);
  await until('the namespace is gone', async () => !(await kube.get(namespaces, { name: namespace })));
  expect(await run.result()).toMatchObject({ state: 'Deleted' });
  expect(run.timesCreated()).toBe(3);
});

// Names

throughEachDoor('a JobSet made again under its name ignores the old Jobs, and waits for their names', async (scene) => {
  const old = await scene.submit(jobSet({ a: { replicas: 2 } }));
  await old.untilReady();
  await old.delete('orphan');
  await old.until(() => old.gone);
  const run = await scene.submit(jobSet({ a: { replicas: 2 } }));
  await untilBlocked(run, 'WaitingForPods', 'js-a-');
  await Promise.all([old.fail('a-0'), old.succeed('a-1')]);
  await untilBlocked(run, 'JobCreationFailed', 'js-a-');
  await Promise.all([old.deleteJob('a-0'), old.deleteJob('a-1')]);
  await run.untilReady();
  expect(run.object.status).toMatchObject({ restarts: 0, replicatedJobsStatus: [{ succeeded: 0, failed: 0 }] });
  await run.succeed();
  expect(await run.result()).toMatchObject({ uid: run.uid, terminalState: 'Completed' });
});

scenario("another JobSet's Job with the name we need is left alone and named, until it is gone", async (scene) => {
  const holder = await scene.submit(jobSet({ c: {} }, { name: 'a-b' }));
  await holder.untilReady();
  const run = await scene.submit(jobSet({ 'b-c': {} }, { name: 'a' }));
  await untilBlocked(run, 'JobCreationFailed', 'a-b-c-0');
  await holder.succeed();
  expect(await holder.result()).toMatchObject({ terminalState: 'Completed' });
  expect([holder.timesCreated(), run.timesCreated(), run.counters('b-c').succeeded]).toEqual([1, 0, 0]);
  await holder.delete();
  await run.succeed();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
});

scenario(
  'a Service of our name that does not fit is left alone, with a warning',
  async ({ submit, kube, namespace }) => {
    const misfits = {
      'not headless': { ports: [{ port: 80 }], selector: { [Label.jobSetName]: 'not-headless' } },
      'other pods': { clusterIP: 'None', selector: { app: 'other' } },
    };
    for (const [fault, spec] of Object.entries(misfits)) {
      const name = fault.replace(' ', '-');
      const service = await kube.create(services, { namespace }, { metadata: { name }, spec });
      const run = await submit(jobSet({ a: {} }, { name }));
      const warning = await run.untilEvent('HeadlessServiceConflict');
      expect(warning).toMatchObject({ type: 'Warning', message: expect.stringContaining(fault) });
      await run.untilReady();
      await run.delete('foreground');
      await run.untilDeleted();
      expect(await kube.get(services, service.metadata)).toEqual(service);
    }
  },
);

scenario('a derived name that is too long is refused with its length and the limit', async (scene) => {
  const { submit, site, kube, namespace } = scene;
  const named = (metadata) => ({ ...jobSet({ workers: { pods: 2 } }), metadata: { namespace, ...metadata } });
  for (const metadata of [{ name: 'x'.repeat(46) }, { generateName: 'x'.repeat(41) }]) {
    await expect(site.client.apply(named(metadata))).rejects.toThrow(/x-*\w*-workers-0-1.* 64 .*63/s);
    // The CRD refuses what it can work out, and the workflow the rest.
    const verdict = await submit(named(metadata), 'kubectl').then(
      (run) => run.untilCondition('Failed'),
      (error) => error,
    );
    expect(verdict.message).toContain('63');
  }
  expect((await kube.list(jobs, { namespace })).items).toEqual([]);
});

// Submission

throughEachDoor('a Job template that the API server calls invalid is refused with the cause', async (scene) => {
  const containers = [{ name: 'main', image: 'busybox', volumeMounts: [{ name: 'missing', mountPath: '/m' }] }];
  await expectRefusal(scene, jobSet({ a: { pod: { containers } } }), [
    'spec.replicatedJobs[0].template.spec.template.spec.containers[0].volumeMounts[0].name',
    'Not found',
  ]);
});

throughEachDoor('a retained claim is used again, however its size is spelt', async ({ submit, stream }) => {
  for (const storage of ['1Gi', '1024Mi']) {
    const run = await submit(jobSet({ a: MOUNTING }, { volumeClaimPolicies: [claimPolicy('Retain', { storage })] }));
    await run.succeed();
    expect(await run.result()).toMatchObject({ terminalState: 'Completed' });
    await run.delete('foreground');
    await run.untilDeleted();
  }
  expect(stream.changes.filter(({ kind, type }) => kind === 'Claim' && type !== 'MODIFIED')).toHaveLength(1);
});

scenario('a manifest that is applied again on the server side leaves the generation', async (scene) => {
  const apply = () => scene.kubectl(['apply', '--server-side', '-f', '-'], { input: jobSet({ a: {} }, blocking()) });
  await apply();
  const run = await scene.follow('js');
  await run.untilReady();
  await apply();
  await run.succeed();
  await run.result();
  await apply();
  await scene.stream.catchUp();
  expect([run.object.metadata.generation, run.timesCreated()]).toEqual([1, 1]);
});

// Suspension

scenario('Jobs whose status keeps changing are all suspended', async ({ submit }) => {
  const busy = { replicas: 5, parallelism: 2, completions: 1000, simulate: { 'run-for': '300ms' } };
  const run = await submit(jobSet({ busy }));
  await run.until(() => run.jobs().filter((job) => job.status.succeeded).length === 5);
  await run.suspend();
  await run.untilSuspended();
  await run.until((js) => countersOf(js, 'busy')?.suspended === 5);
  expect(run.condition('Blocked')).toBeUndefined();
});

scenario('a Job that another controller keeps suspending is resumed, but ever more slowly', async (scene) => {
  const run = await scene.submit(jobSet({ a: { parallelism: 0, completions: 1 } }));
  await run.until(() => run.job('a'));
  const waits: number[] = [];
  while (waits.length < 4) {
    const from = Date.now();
    const { metadata } = await scene.kube.patch(jobs, run.job('a').metadata, 'merge', { spec: { suspend: true } });
    await run.until(() => run.job('a').metadata.generation > metadata.generation! && !run.job('a').spec.suspend);
    waits.push(Date.now() - from);
  }
  expect(waits.at(-1)).toBeGreaterThan(1000);
  expect([run.timesCreated(), run.object.status.restarts ?? 0]).toEqual([1, 0]);
});

scenario('work that had finished stays finished after a resume', async ({ submit }) => {
  const run = await submit(jobSet({ done: {}, gang: { pods: 2 } }));
  await run.untilReady();
  const indexOf = (pod) => pod.metadata.labels['batch.kubernetes.io/job-completion-index'];
  const { metadata } = run.pods('gang').find((pod) => indexOf(pod) === '0');
  await run.scene.kube.patch(pods, metadata, 'merge', { metadata: { annotations: { [`${SANDBOX}run-for`]: '0s' } } });
  await run.succeed('done');
  await run.until(() => run.job('gang').status.succeeded === 1);
  await run.suspend();
  await run.untilSuspended();
  await run.resume();
  await run.succeed('gang');
  expect(await run.result()).toMatchObject({ terminalState: 'Completed' });
  const started = (role) => run.changes('Pod', role).filter(({ type }) => type === 'ADDED');
  expect(started('done')).toHaveLength(1);
  expect(
    started('gang')
      .map(({ object }) => indexOf(object))
      .sort(),
  ).toEqual(['0', '1', '1']);
});

// The end

scenario('kubectl deletes a JobSet of many Jobs in the foreground, and none is made again', async (scene) => {
  const run = await scene.submit(jobSet({ a: { replicas: 30 } }));
  await run.untilReady();
  await scene.kubectl(['delete', 'jobset', 'js', '--cascade=foreground', '--timeout=100s']);
  await untilNothingIsLeft(run);
  expect(run.timesCreated()).toBe(30);
});

scenario('Jobs that still run are deleted at once, however long the TTL', async ({ submit }) => {
  const spec = { ttlSecondsAfterFinished: 86_400, successPolicy: { operator: 'Any' } };
  const run = await submit(jobSet({ a: {}, b: {} }, spec));
  await run.untilReady();
  await run.succeed('a');
  await run.untilGone('b');
  await run.until(() => run.pods('b').length === 0);
  expect([run.object.status.terminalState, isDeleting(run.object)]).toEqual(['Completed', false]);
});

scenario('the final status is stored before the TTL, or another controller, deletes the JobSet', async (scene) => {
  const end = async (name, spec, remove: (run: Run) => unknown) => {
    const run = await scene.submit(jobSet({ a: {}, b: {} }, { name, successPolicy: { operator: 'Any' }, ...spec }));
    await Promise.all([run.succeed('a'), run.untilEnded().then(() => remove(run))]);
    await run.untilDeleted();
    expect(await run.result()).toMatchObject({ state: 'Completed', terminalState: 'Completed' });
    expect(first(run, 'JobSet', undefined, (js) => holds(js, 'Completed'))).toBeLessThan(
      first(run, 'JobSet', undefined, (js, type) => type === 'DELETED' || isDeleting(js)),
    );
  };
  await Promise.all([
    end('expired', { ttlSecondsAfterFinished: 0 }, () => undefined),
    end('collected', { ttlSecondsAfterFinished: 3600 }, (run) => run.delete()),
  ]);
});

scenario('replicas that finish one at a time complete it on the last, counters and all', async ({ submit }) => {
  const run = await submit(jobSet({ a: { replicas: 3 } }));
  for (const index of [0, 1, 2]) {
    await run.succeed(`a-${index}`);
    await run.until((js) => countersOf(js, 'a')?.succeeded === index + 1);
  }
  expect(versions(run, 'JobSet', undefined, (js) => holds(js, 'Completed') && js.status.terminalState)).toEqual(
    versions(run, 'JobSet', undefined, (js) => countersOf(js, 'a')?.succeeded === 3),
  );
  expect(run.counters('a')).toMatchObject({ active: 0, ready: 0 });
});

throughEachDoor('a role with no replicas holds nothing back, and a JobSet with no Jobs completes', async (scene) => {
  const none = { replicas: 0 };
  const run = await scene.submit(jobSet({ x: none, y: none, a: { dependsOn: { x: 'Complete', y: 'Ready' } } }));
  const empty = await scene.submit(jobSet({ x: none }, { name: 'empty' }));
  await run.succeed('a');
  for (const each of [run, empty]) expect(await each.result()).toMatchObject({ terminalState: 'Completed' });
  expect([run.timesCreated(), empty.timesCreated()]).toEqual([1, 0]);
});
