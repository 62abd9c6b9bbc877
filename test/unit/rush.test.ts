import { afterEach, expect, jest, test } from '@jest/globals';
import { Rush, RUSH_MS } from '../../worker/watcher/rush.js';

afterEach(() => void jest.useRealTimers());

function starting(count: number) {
  jest.useFakeTimers();
  const jobSets = new Map(Array.from({ length: count }, (_, i) => [`${i}`, { view: { revision: 0 }, jobs: 0 }]));
  const rush = new Rush({ jobSets, jobCount: (uid) => jobSets.get(uid)!.jobs } as any);
  for (const uid of jobSets.keys()) rush.add(uid);
  return { rush, jobSets };
}

test('a few starts are no rush', () => {
  expect(starting(4).rush.isOn()).toBe(false);
});

test('a rush lasts until every JobSet has a Job or a status, or is gone', () => {
  const { rush, jobSets } = starting(5);
  for (const uid of ['0', '1', '4']) jobSets.get(uid)!.jobs = 1;
  jobSets.delete('2');
  expect(rush.isOn()).toBe(true);
  jobSets.get('3')!.view.revision = 1;
  expect(rush.isOn()).toBe(false);
});

test('starts that come to nothing are not waited for long', () => {
  const { rush } = starting(5);
  jest.advanceTimersByTime(RUSH_MS - 1);
  expect(rush.isOn()).toBe(true);
  jest.advanceTimersByTime(1);
  expect(rush.isOn()).toBe(false);
});
