import { expect, test } from '@jest/globals';
import { loadSimulator } from '../simulator/bundle.js';
import { search } from '../simulator/search.js';

/** For each promise, a fault in the source that breaks it, and the first seed that shows so. */
// prettier-ignore
const PLANTED: [promise: number, seed: number, ...changes: [file: string, from: string, to: string][]][] = [
  [1, 0, ['model/state/ledger.ts', "!== 'Recreate'", "=== ''"]],
  [2, 10, ['workflows/job-set/driver.ts', '// Only once the status', 'await releaseJobs(store); //']],
  [3, 25, ['activities/read.ts', '...(deletionTimestamp && { deleting: true }),', '']],
  [4, 0, ['model/plan/jobs.ts', '(outcome ?? abandoned)', 'outcome']],
  [5, 212, ['model/render/scheduling.ts', '!ours[field]?.includes(key)', 'true']],
  [6, 0, ['model/state/ledger.ts', 'TowardsMax + Number(counted)', 'TowardsMax + 1']],
  [7, 0, ['kube/client.ts', 'preconditions: { uid: address.uid }', 'preconditions: {}']],
  [8, 13, ['model/plan/record.ts', '!retry.failure || isLasting(retry)', '!retry.failure']],
  [9, 35, ['activities/progress.ts', '    call.signal?.throwIfAborted();', "    return { matched: false, rotated: false, head: before };"]],
  [11, 7, ['model/verdict/verdict.ts', ': !onlyLostPeer(each);', ': true;']],
  [11, 7, ['model/policy/bad-nodes.ts', "verdict.kind === 'node'", 'verdict.culprit']],
];

test.each(PLANTED)('a fault that breaks promise %i is caught', async (promise, seed, ...changes) => {
  const faulty = await loadSimulator(changes.map(([file, from, to]) => ({ file, from, to })));
  const failure = await search(faulty, seed, 300, { shrink: false });
  expect(failure?.problems).toContainEqual(expect.stringContaining(`promise ${promise}:`));
});
