/** A claim holds a run's checkpoints: it goes only if that was asked for, and two runs never write to it at once. */
import { expect } from '@jest/globals';
import { claims } from '../../model/api/resources.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { blocking, STUCK, untilBlockedBy } from '../support/recovery.js';
import { claimPolicy, MOUNTING } from '../support/refusals.js';
import { buildRelease } from '../support/release.js';
import type { Scene } from '../support/scene.js';

const { scenario, closedScenario, throughEachDoor } = sharedSite();

const policy = (whenDeleted?: string, name = 'data') => {
  const { templates, retentionPolicy } = claimPolicy(whenDeleted!, { name });
  return whenDeleted ? { templates, retentionPolicy } : { templates };
};
const mounting = (...names: string[]) => ({
  pod: {
    containers: [
      { name: 'main', image: 'busybox', volumeMounts: names.map((name) => ({ name, mountPath: `/${name}` })) },
    ],
  },
});
const saving = (whenDeleted?: string, spec = {}, role = {}) =>
  jobSet({ a: { ...MOUNTING, ...role } }, { volumeClaimPolicies: [policy(whenDeleted)], ...spec });

const claimOf = ({ kube, namespace }: Scene, name = 'data-js') => kube.get(claims, { namespace, name });

/** The garbage collector takes only what has an owner. */
async function expectKept(scene: Scene, uid: string, name?: string) {
  const { metadata } = (await claimOf(scene, name))!;
  expect([metadata.uid, metadata.ownerReferences ?? [], metadata.deletionTimestamp]).toEqual([uid, [], undefined]);
}

closedScenario('a failed run is deleted and applied again, and finds its claim, and says so', async (scene) => {
  const { jobset, namespace } = scene;
  const failed = await scene.submit(saving());
  await failed.fail('a');
  await failed.result();
  const { uid } = (await claimOf(scene))!.metadata;
  expect((await failed.status()).reusedClaims).toBeUndefined();
  expect((await jobset(['delete', 'js', '-n', namespace])).stdout).toContain('persistentvolumeclaim/data-js kept');
  await failed.untilDeleted();
  await expectKept(scene, uid);

  const applied = await jobset(['apply', '-f', '-', '-n', namespace], { input: saving() });
  expect(applied).toMatchObject({ code: 0, stderr: expect.stringContaining('data-js exists already') });
  await scene.stream.catchUp();
  const again = await scene.follow('js');
  await again.untilReady();
  await again.untilEvent('ClaimReused');
  expect((await jobset(['describe', 'js', '-n', namespace])).stdout).toMatch(/Reused claims: +data-js/);
});

throughEachDoor('a TTL leaves a claim whose retention is unset', async (scene) => {
  const run = await scene.submit(saving(undefined, { ttlSecondsAfterFinished: 0 }));
  await run.untilReady();
  const { uid } = (await claimOf(scene))!.metadata;
  await run.succeed();
  await run.untilDeleted();
  await expectKept(scene, uid);
});

scenario('delete names each claim with its fate', async (scene) => {
  const volumeClaimPolicies = [policy('Delete', 'scratch'), policy()];
  await (await scene.submit(jobSet({ a: mounting('scratch', 'data') }, { volumeClaimPolicies }))).untilReady();
  expect((await scene.jobset(['delete', 'js', '-n', scene.namespace])).stdout.split('\n').slice(1)).toEqual([
    'persistentvolumeclaim/scratch-js deleted',
    'persistentvolumeclaim/data-js kept',
    '',
  ]);
  await scene.until('the claim is gone', async () => !(await claimOf(scene, 'scratch-js')));
});

for (const when of ['while it runs', 'once it has failed']) {
  throughEachDoor(`Delete can be changed to Retain ${when}`, async (scene) => {
    const run = await scene.submit(saving('Delete'));
    await run.untilReady();
    const { uid } = (await claimOf(scene))!.metadata;
    if (when !== 'while it runs') await run.fail('a').then(() => run.result());
    await run.apply(saving('Retain'));
    await scene.until('the claim has no owner', async () => !(await claimOf(scene))!.metadata.ownerReferences?.length);
    expect((await run.events()).map(({ reason }) => reason)).not.toContain('EditRefused');
    await run.delete('foreground');
    await run.untilDeleted();
    await expectKept(scene, uid);
  });
}

throughEachDoor('Retain can be changed to Delete, and the JobSet still restarts', async (scene) => {
  const run = await scene.submit(saving(undefined, blocking));
  await run.untilReady();
  await run.apply(saving('Delete', blocking));
  await run.fail('a');
  await run.untilAttempt(1);
  await run.untilReady();
  await run.delete();
  await scene.until('the claim is gone', async () => !(await claimOf(scene)));
});

for (const whenDeleted of ['Delete', 'Retain']) {
  scenario(`a claim whose name is also that of another JobSet's (${whenDeleted}) is refused`, async (scene) => {
    const named = (name, template, retention) =>
      jobSet({ a: mounting(template) }, { name, volumeClaimPolicies: [policy(retention, template)] });
    await (await scene.submit(named('two-three', 'one', whenDeleted))).untilReady();
    const clash = named('three', 'one-two', 'Retain');
    const why = 'the PVC one-two-three is that of the JobSet two-three';
    await expect(scene.submit(clash, 'client')).rejects.toThrow(why);
    const run = await scene.submit(clash, 'kubectl');
    expect((await run.untilCondition('Failed')).message).toContain(why);
    expect(run.timesCreated()).toBe(0);
  });
}

throughEachDoor('a JobSet waits for the pods of its namesake', async (scene) => {
  const manifest = jobSet({ a: STUCK });
  const old = await scene.submit(manifest);
  await old.untilReady();
  const [pod] = old.pods();
  await old.delete();
  await old.until(() => old.gone);
  const run = await scene.submit(jobSet({ a: {} }));
  await untilBlockedBy(run, pod);
  expect(run.timesCreated()).toBe(0);
  await old.simulate('a', { 'stop-after': '0s' });
  await run.untilReady();
});

for (const [how, spec] of Object.entries({ 'no strategy': { failurePolicy: { maxRestarts: 1 } }, 'no policy': {} })) {
  throughEachDoor(`with ${how}, a new attempt waits for every pod of the old one`, async ({ submit }) => {
    const run = await submit(jobSet({ quick: {}, slow: STUCK }, spec));
    await run.untilReady();
    const [pod] = run.pods('slow');
    const restarted = 'failurePolicy' in spec ? run.fail('quick') : run.handle.restart();
    await untilBlockedBy(run, pod);
    expect(run.timesCreated()).toBe(2);
    await run.simulate('slow', { 'stop-after': '0s' });
    await restarted;
    await run.untilReady();
    await run.simulate('slow', { 'stop-after': '0s' });
  });
}

soloScenario(
  'a JobSet begun under e918cad finishes with its claim and its history',
  { workers: 0, closed: true },
  async (scene) => {
    const { site, submit } = scene;
    scene.isSealed = false;
    const released = await site.startWorker([], buildRelease('e918cad'));
    // That release's CRD wrote this strategy into a policy that had none.
    const failurePolicy = { maxRestarts: 2, restartStrategy: 'Recreate' };
    const [run, ended] = await Promise.all([
      submit(saving(undefined, { failurePolicy })),
      submit(saving(undefined, { name: 'ended' })),
    ]);
    await Promise.all([run.fail('a', { log: 'panic: before' }), ended.succeed()]);
    await Promise.all([run.untilAttempt(1), ended.untilEnded()]);
    await run.untilReady();
    const made = await Promise.all(
      ['data-js', 'data-ended'].map(async (name) => (await claimOf(scene, name))!.metadata),
    );
    expect(made.map(({ ownerReferences }) => ownerReferences?.length)).toEqual([1, 1]);

    await released.terminate();
    await site.startWorker();
    for (const { name } of made) {
      await scene.until(
        `${name} has no owner`,
        async () => !(await claimOf(scene, name))!.metadata.ownerReferences?.length,
      );
    }
    await run.apply(saving(undefined, { failurePolicy, labels: { edited: 'yes' } }));
    await run.fail('a', { log: 'panic: after' });
    await run.untilAttempt(2);
    await run.succeed();
    const { state, attempts, reusedClaims } = await run.result();
    expect([state, reusedClaims]).toEqual(['Completed', undefined]);
    expect(attempts.map(({ cause }) => cause?.lastLines)).toEqual([['panic: before'], ['panic: after'], undefined]);
    const kept = await scene.jobset(['logs', 'js', '--attempt', '0', '-n', scene.namespace]);
    expect(kept.stdout).toContain('panic: before');
    expect((await run.events()).map(({ reason }) => reason)).not.toContain('EditRefused');
    expect(run.object.metadata.labels['temporal-jobset.dev/task-queue']).toBe(site.taskQueue);

    await Promise.all([run, ended].map((each) => each.delete().then(() => each.untilDeleted())));
    for (const { uid, name } of made) await expectKept(scene, uid, name);
  },
);
