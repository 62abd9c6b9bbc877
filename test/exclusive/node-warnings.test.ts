/** `node-warnings`. These change nodes, so they run one at a time. */
import { expect, test } from '@jest/globals';
import { nodes } from '../../model/api/resources.js';
import { onOwnSite } from '../support/harness.js';
import { setOptions, withOwnNode } from '../support/recovery.js';
import { setCondition, unattended } from '../support/unattended.js';

test('a run leaves a node that warns at no cost, but not when many do', () =>
  onOwnSite({}, ({ submit, kube, harms }) =>
    withOwnNode(kube, 'node-5', async (node) => {
      const others = (await kube.list(nodes, {})).items
        .map(({ metadata }) => metadata.name)
        .filter((name) => name !== node.name);
      const set = (names: string[], status: string) =>
        Promise.all(names.map((name) => setCondition(kube, name, 'FanBroken', status)));
      const run = await submit(unattended({ w: { pod: node.placement } }, { failurePolicy: { maxRestarts: 0 } }));
      await run.untilReady();
      try {
        await set([node.name, ...others], 'True');
        await setOptions(run, { 'node-warnings': 'condition:FanBroken=True' });
        expect(await run.untilCondition('DetectionPaused')).toMatchObject({ reason: 'ManyNodesWarn' });

        harms.push({ reason: 'NodeWarning', attempt: 0, node: node.name });
        await set(others, 'False');
        await run.untilAttempt(1);
        await run.untilReady();
        expect(run.pods()[0].spec.nodeName).not.toBe(node.name);
      } finally {
        await set([node.name, ...others], 'False');
      }
      await run.succeed();
      const { attempts, restartsCountTowardsMax } = await run.result();
      expect(restartsCountTowardsMax).toBe(0);
      expect(attempts[0]!.cause).toMatchObject({ reason: 'NodeWarning', kind: 'node', node: node.name });
    }),
  ));
