import { expect, test } from '@jest/globals';
import { reportFromObject } from '../../model/state/progress.js';
import { jobSet } from '../support/manifests.js';

test('a report from the object alone counts restarts by the window, and has the avoided nodes', () => {
  const counted = [
    { at: 1000, restarts: 2 },
    { at: 90_000, restarts: 3 },
  ];
  const badNodes = [{ node: 'n1', failures: 1, at: 90_000 }];
  const ledger = {
    format: 1,
    uid: 'u',
    revision: 1,
    restarts: 3,
    restartsCountTowardsMax: 3,
    round: 0,
    roles: [],
    ranMs: 0,
    counted,
    badNodes,
  };
  const object: any = jobSet({ w: {} }, { options: { state: JSON.stringify(ledger) } });
  object.metadata.uid = 'u';
  expect(reportFromObject(object, {}, 100_000)).toMatchObject({ restartsUsed: 3, avoidedNodes: undefined });
  expect(reportFromObject(object, { restartWindow: 60_000, avoidNodeAfter: 1 }, 100_000)).toMatchObject({
    restartsUsed: 1,
    avoidedNodes: ['n1'],
  });
});
