import { expect, test } from '@jest/globals';
import { loadSimulator } from '../simulator/bundle.js';
import { search } from '../simulator/search.js';

test('random histories keep the promises, and settle', async () => {
  expect((await search(await loadSimulator(), 0, 200))?.report).toBeUndefined();
});

/** For each promise, a fault in the source that breaks it, and the first seed that shows so. */
// prettier-ignore
const PLANTED: [promise: number, seed: number, file: string, from: string, to: string][] = [
  [1, 0, 'model/plan/old-pods.ts', "=== 'BlockingRecreate'", "=== 'Never'"],
  [2, 0, 'model/state/child-jobs.ts', "succeeded.has(index) ? 'succeeded' :", "succeeded.has(index) && jobs.get(keyOf({ role: name, index }))?.tracked ? 'succeeded' :"],
  [3, 0, 'activities/fence.ts', 'view.deleting || ', ''],
  [4, 0, 'model/plan/jobs.ts', '(outcome ?? abandoned)', 'outcome'],
  [5, 0, 'model/render/scheduling.ts', '!ours[field]?.includes(key)', 'true'],
  [6, 0, 'model/state/ledger.ts', 'ledger.restartsCountTowardsMax + Number(counted)', 'ledger.restartsCountTowardsMax + 1'],
  [7, 0, 'kube/client.ts', 'preconditions: { uid: address.uid }', 'preconditions: {}'],
  [8, 0, 'model/plan/record.ts', '!retry.failure || isLasting(retry)', '!retry.failure'],
];

test.each(PLANTED)('a fault that breaks promise %i is caught', async (promise, seed, file, from, to) => {
  const failure = await search(await loadSimulator([{ file, from, to }]), seed, 1000, { shrink: false });
  console.log(promise, failure?.report.split('\n').slice(-3));
  expect(failure?.problems).toContainEqual(expect.stringContaining(`promise ${promise}:`));
});
