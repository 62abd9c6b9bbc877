/** Mends, holds and avoided nodes under Kueue. See docs/contributing.md for running these against a real one. */
import { expect } from '@jest/globals';
import { KUEUE_LABEL, MULTIKUEUE_LABEL, RESTARTED_AT_ANNOTATION } from '../../model/api/names.js';
import { jobSet, POOL_LABEL, sharedSite } from '../support/harness.js';
import { queued, TOPOLOGY, underKueue, workloadOf } from '../support/kueue.js';
import { attemptOf, holds } from '../support/objects.js';
import type { Run } from '../support/run.js';
import { HARDWARE_FAULT } from '../support/recovery.js';

const { scenario, closedScenario } = sharedSite();
const ZONE = 'topology.kubernetes.io/zone';
const HOLD = { options: { 'hold-on-failure': '1h' } };

const role = ({ image = 'trainer:1', zone = 'zone-0', ...pod }: any = {}) => ({
  pods: 2,
  pod: {
    containers: [{ name: 'main', image, resources: { requests: { cpu: '10m' } } }],
    nodeSelector: { [ZONE]: zone },
    ...pod,
  },
});

/** Gives the pods of that attempt. No pod of any attempt may have lacked the flavor's selector. */
async function untilAdmitted(run: Run, attempt: number) {
  const running = () => run.pods().filter((pod) => attemptOf(pod) === attempt && pod.status.phase === 'Running');
  await run.until(() => running().length === 2, `attempt ${attempt} runs`);
  await run.untilReady();
  expect([...new Set(run.changes('Pod').map(({ object }) => object.spec.nodeSelector[POOL_LABEL]))]).toEqual(['a']);
  return running();
}

async function untilHeldWithoutQuota(run: Run) {
  await run.fail('a');
  await run.untilCondition('Held');
  await run.until(async () => {
    const workload = await workloadOf(run.scene, run.uid);
    return workload.spec.active === false && !holds(workload, 'QuotaReserved');
  }, 'the Workload is deactivated, and has no quota');
}

const MENDS = {
  'an annotation': { annotations: { 'example.com/config': 'v2' } },
  'the zone': { zone: 'zone-1' },
  'the image and the zone': { image: 'trainer:2', zone: 'zone-1' },
};

for (const [what, mend] of Object.entries<any>(MENDS)) {
  const expected = {
    metadata: { annotations: mend.annotations ?? {} },
    spec: { containers: [{ image: mend.image ?? 'trainer:1' }], nodeSelector: { [ZONE]: mend.zone ?? 'zone-0' } },
  };
  for (const isHeld of [false, true]) {
    (isHeld ? closedScenario : scenario)(
      `a mend of ${what} ${isHeld ? 'during a hold' : 'in mid-run'} takes effect, on the nodes that Kueue admits`,
      underKueue(async (scene) => {
        const run = await scene.submit(queued({ a: role() }, HOLD), 'client');
        await untilAdmitted(run, 0);
        if (isHeld) await untilHeldWithoutQuota(run);
        const mended = scene.place(queued({ a: role(mend) }, HOLD));
        await scene.client.apply(mended, { restart: true });
        expect(await untilAdmitted(run, 1)).toMatchObject([expected, expected]);
        expect((await scene.client.apply(mended)).verdict).toBe('unchanged');
      }),
    );
  }
}

scenario(
  'a held JobSet stays out of the queue, also when its file is applied again, and a restart brings it back',
  underKueue(async ({ follow, kubectl, jobset, namespace, place }) => {
    const manifest = place(queued({ a: role() }, HOLD));
    await kubectl(['apply', '-f', '-'], { input: manifest });
    const run = await follow('js');
    await untilAdmitted(run, 0);
    await untilHeldWithoutQuota(run);
    expect((await jobset(['get', '-n', namespace])).stdout).toMatch(/Held .* FailedJobs/);
    await kubectl(['apply', '-f', '-'], { input: manifest });
    await run.handle.restart();
    await untilAdmitted(run, 1);
  }),
);

scenario(
  'a restart brings back a held JobSet that no longer shows a sign of Kueue',
  underKueue(async ({ submit }) => {
    const run = await submit(queued({ a: role() }, HOLD));
    await untilAdmitted(run, 0);
    await untilHeldWithoutQuota(run);
    // So it is from the start, where Kueue takes JobSets that name no queue.
    await run.patch({ metadata: { labels: { [KUEUE_LABEL]: null } } });
    await run.handle.restart();
    await run.until(async () => (await workloadOf(run.scene, run.uid))?.spec.active, 'the Workload is active');
  }),
);

scenario(
  "no edit takes Kueue's placement from an admitted JobSet",
  underKueue(async ({ submit }) => {
    const run = await submit(queued({ a: role() }));
    await untilAdmitted(run, 0);
    const escape = run.edit(({ metadata, spec }) => {
      metadata.annotations[RESTARTED_AT_ANNOTATION] = 'now';
      delete spec.replicatedJobs[0].template.spec.template.spec.nodeSelector[POOL_LABEL];
    });
    await expect(escape).rejects.toThrow('cannot change behind Kueue; mend it with "jobset apply --restart"');

    // Where the admission policy is missing, the workers refuse it.
    await run.editUnchecked('/spec/replicatedJobs/0/template/spec/template/spec/nodeSelector', {}, true);
    expect((await run.untilCondition('EditRefused')).message).toContain('has lost the placement that Kueue admitted');
    expect(run.changes('Pod').filter(({ object }) => !object.spec.nodeSelector[POOL_LABEL])).toEqual([]);
  }),
);

scenario(
  'where Kueue picks the hosts, no node is avoided, and an Event says so',
  underKueue(
    async ({ submit }) => {
      const spec = { failurePolicy: { maxRestarts: 1 }, options: { 'avoid-node-after': '1' } };
      const run = await submit(queued({ a: role({ annotations: { [TOPOLOGY]: ZONE } }) }, spec));
      await untilAdmitted(run, 0);
      await run.fail('a', HARDWARE_FAULT);
      expect((await run.untilEvent('NodeNotAvoided')).message).toContain('Kueue picks their hosts');
      expect((await untilAdmitted(run, 1)).map(({ spec }) => spec.affinity)).toEqual([undefined, undefined]);
      expect((await run.status()).avoidedNodes).toBeUndefined();
    },
    { topology: true },
  ),
);

scenario("MultiKueue's copy cannot be mended, and fails in place of a hold", async (scene) => {
  const copy = (pod = {}) => jobSet({ a: role(pod) }, { ...HOLD, labels: { [MULTIKUEUE_LABEL]: 'manager' } });
  const run = await scene.submit(copy());
  await run.untilReady();
  const way = 'on the manager cluster, deactivate its Workload, edit the JobSet';
  await expect(scene.client.apply(scene.place(copy({ image: 'trainer:2' })), { restart: true })).rejects.toThrow(way);
  const edit = run.edit(({ metadata, spec }) => {
    metadata.annotations[RESTARTED_AT_ANNOTATION] = 'now';
    spec.replicatedJobs[0].template.spec.template.spec.containers[0].image = 'trainer:2';
  });
  await expect(edit).rejects.toThrow(way);
  await run.fail('a');
  expect(await run.untilEnded()).toMatchObject({ terminalState: 'Failed' });
  await run.untilEvent('NotHeld');
});
