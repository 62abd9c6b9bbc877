/** `node-failure-timeout`. These take nodes down, so they run one at a time. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { nodes } from '../../model/api/resources.js';
import { isNodeReady } from '../../model/detectors/lost-node.js';
import { failForPeer, free, untilVerdict } from '../support/gang.js';
import { jobSet, onOwnSite } from '../support/harness.js';
import { blocking, setOptions, untilBlockedBy, withOwnNode } from '../support/recovery.js';
import { unattended } from '../support/unattended.js';

const TIMEOUT_MS = 200_000;

/** Its pods are never evicted, so nothing but the option can fail their Job. */
const staying = ({ tolerations, affinity }) => ({
  pod: {
    affinity,
    tolerations: [...tolerations, { operator: 'Exists', effect: 'NoExecute' }],
    terminationGracePeriodSeconds: 1,
  },
});

const readiness = (status: string) => ({ status: { conditions: [{ type: 'Ready', status }] } });

test(
  'a lost node fails its Job across the death of a worker, and the restart waits until its pod is forced',
  () =>
    onOwnSite({}, ({ submit, kube, site, harms }) =>
      withOwnNode(kube, 'node-5', async (node) => {
        const rules = [
          { name: 'free', action: 'RestartJobSetAndIgnoreMaxRestarts', onJobFailureMessagePatterns: ['^NodeLost$'] },
        ];
        const failurePolicy = { ...blocking.failurePolicy, rules };
        const run = await submit(jobSet({ safe: {}, lost: staying(node.placement) }, { failurePolicy }));
        await run.untilReady();
        const [pod] = run.pods('lost');
        await setOptions(run, { 'node-failure-timeout': '2s' });
        harms.push({ reason: 'NodeLost', attempt: 0 });
        await site.withoutWorkers(node.kill);
        await untilBlockedBy(run, pod);
        await run.handle.wait({ for: ({ waitingFor = '' }) => waitingFor.endsWith('on node-5 (NotReady)') });
        await setOptions(run, { 'force-delete-after': '1ms' });
        await run.succeed();

        const { attempts, restartsCountTowardsMax } = await run.result();
        expect(restartsCountTowardsMax).toBe(0);
        expect(attempts[0]!.cause).toMatchObject({
          reason: 'NodeLost',
          message: 'the node node-5 has not been Ready for 2s',
          rule: 'free',
          pod: pod.metadata.name,
          node: 'node-5',
        });
      }),
    ),
  TIMEOUT_MS,
);

test(
  'a node that comes back is the cause of the pod that died with it, and not of one that crashes there later',
  () =>
    onOwnSite({}, ({ submit, kube, harms, until }) =>
      withOwnNode(kube, 'node-5', async (node) => {
        const run = await submit(unattended({ w: staying(node.placement) }));
        await run.untilReady();
        // Kubernetes keeps these times in whole seconds.
        await sleep(Math.max(0, Date.parse(run.pods()[0].status.startTime) + 1000 - Date.now()));
        harms.push({ reason: 'NodeLost', attempt: 0, node: node.name });
        await node.kill();
        await until('the node is down', async () => !isNodeReady((await kube.get(nodes, node))!));
        await node.revive();
        await run.untilAttempt(1);
        await run.untilReady();
        await run.fail('w', { exitCode: 137 });
        await run.untilAttempt(2);
        await run.succeed();

        const { attempts, restartsCountTowardsMax } = await run.result();
        expect(attempts.map(({ cause }) => cause?.kind)).toEqual(['node', 'program', undefined]);
        expect([attempts[0]!.cause!.node, restartsCountTowardsMax]).toEqual([node.name, 1]);
      }),
    ),
  TIMEOUT_MS,
);

test(
  'while most nodes are down none is taken for lost; a deleted one is',
  () =>
    onOwnSite({}, async ({ submit, kube, harms }) => {
      const create = (name: string, status: string) =>
        kube.create<any>(nodes, {}, { metadata: { name }, spec: { unschedulable: true }, ...readiness(status) });
      const own = await create('far', 'True');
      const many = await Promise.all(Array.from({ length: 10 }, (_, i) => create(`far-${i}`, 'Unknown')));
      const remove = (all) => Promise.all(all.map(({ metadata }) => kube.delete(nodes, metadata)));
      const setOwn = (status: string) =>
        kube.patch(nodes, { name: 'far', subresource: 'status' }, 'merge', readiness(status));
      try {
        const role = {
          pod: { nodeName: 'far', terminationGracePeriodSeconds: 1, tolerations: [{ operator: 'Exists' }] },
        };
        const options = { 'node-failure-timeout': '2s', 'force-delete-after': '1ms' };
        const run = await submit(jobSet({ w: role }, { options }));
        expect(await run.untilCondition('DetectionPaused')).toMatchObject({ reason: 'ManyNodesDown' });
        await setOwn('Unknown');
        await run.untilQuiet(4000);
        await setOwn('True');
        await remove(many);
        await run.untilCondition('DetectionPaused', 'False');
        expect(run.object.status.terminalState).toBeUndefined();

        harms.push({ reason: 'NodeLost', attempt: 0 });
        await remove([own]);
        expect((await run.result()).lastFailure).toMatchObject({ reason: 'NodeLost', node: 'far' });
      } finally {
        await remove([own, ...many]);
      }
    }),
  TIMEOUT_MS,
);

for (const [when, maxRestarts] of [
  ['before', 0],
  ['after', 0],
  ['after', 2],
] as const) {
  test(
    `a node that is called NotReady ${when} a peer exits is the cause, and spends none of ${maxRestarts} restarts`,
    () =>
      onOwnSite({ proxy: true }, ({ submit, kube, site, harms, namespace }) =>
        withOwnNode(kube, 'node-5', async (node) => {
          const failurePolicy = { maxRestarts, rules: [free('NodeLost')] };
          // Until the test kills the node, its kubelet would end the pod at once, which a dead one never does.
          const pod = { ...staying(node.placement).pod, terminationGracePeriodSeconds: 5 };
          const run = await submit(
            jobSet(
              { peer: {}, lost: { pod, simulate: { 'stop-after': 'forever' } } },
              { failurePolicy, options: { 'force-delete-after': '1ms' } },
            ),
          );
          await run.untilReady();
          const { name } = run.pods('lost')[0].metadata;
          harms.push({ reason: 'NodeLost', attempt: 0 });
          const isItsLog = (call) =>
            call.namespace === namespace && call.request === 'get pods/log' && call.name === name;
          site.proxy.inject(
            isItsLog,
            ({ answer }) => answer({ code: 500, headers: {}, body: 'no route to host' }),
            Infinity,
          );
          if (when === 'before') {
            await node.kill();
            await run.until(async () => !isNodeReady((await kube.get(nodes, { name: node.name }))!));
          }
          await failForPeer(run, run.pods('peer')[0]);
          if (when === 'after') {
            const isInDoubt = ({ waitingFor = '', restartsUsed, attempts }) =>
              maxRestarts ? restartsUsed && attempts[0].cause.kind : waitingFor.includes('decides the rule');
            await run.until(async () => isInDoubt(await run.status()));
            await node.kill();
          }
          expect(await untilVerdict(run, ({ pod }) => pod)).toMatchObject({
            kind: 'node',
            reason: 'NodeLost',
            rule: 'free',
            pod: name,
            node: 'node-5',
          });
          await run.untilAttempt(1);
          await run.succeed();
          expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 1, restartsCountTowardsMax: 0 });
        }),
      ),
    TIMEOUT_MS,
  );
}
