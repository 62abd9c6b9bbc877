import { afterEach, expect, jest, test } from '@jest/globals';
import { StartBurst, BURST_MS } from '../../watcher/burst.js';

afterEach(() => void jest.useRealTimers());

function starting(count: number) {
  jest.useFakeTimers();
  const jobSets = new Map(Array.from({ length: count }, (_, i) => [`${i}`, { view: { revision: 0 }, jobs: 0 }]));
  const burst = new StartBurst({ jobSets, jobCount: (uid) => jobSets.get(uid)!.jobs } as any);
  for (const uid of jobSets.keys()) burst.add(uid);
  return { burst, jobSets };
}

test('a few starts are no burst', () => {
  expect(starting(4).burst.isOn()).toBe(false);
});

test('a burst lasts until every JobSet has a Job or a status, or is gone', () => {
  const { burst, jobSets } = starting(5);
  for (const uid of ['0', '1', '4']) jobSets.get(uid)!.jobs = 1;
  jobSets.delete('2');
  expect(burst.isOn()).toBe(true);
  jobSets.get('3')!.view.revision = 1;
  expect(burst.isOn()).toBe(false);
});

test('starts that come to nothing are not waited for long', () => {
  const { burst } = starting(5);
  jest.advanceTimersByTime(BURST_MS - 1);
  expect(burst.isOn()).toBe(true);
  jest.advanceTimersByTime(1);
  expect(burst.isOn()).toBe(false);
});
