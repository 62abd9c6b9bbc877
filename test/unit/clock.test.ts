import { expect, jest, test } from '@jest/globals';
import { advanceClockTo, clock, interceptors } from '../../workflows/clock.js';

test('the clock moves with what a history dates, and not with a local activity or a query', () => {
  const [{ activate }] = interceptors().internals as any;
  const after = (job: object, at: number) => {
    const now = jest.spyOn(Date, 'now').mockReturnValue(at);
    activate({ activation: { jobs: [job] } }, () => undefined);
    now.mockRestore();
    return clock();
  };
  const jobs = [
    { signalWorkflow: {} },
    { resolveActivity: { isLocal: true } },
    { queryWorkflow: {} },
    { resolveActivity: {} },
    { fireTimer: {} },
  ];
  expect(jobs.map((job, i) => after(job, i + 1))).toEqual([1, 1, 1, 4, 5]);

  // In a replay, a timer can fire before the time that it was set for.
  advanceClockTo(8);
  expect([clock(), after({ signalWorkflow: {} }, 7), after({ signalWorkflow: {} }, 9)]).toEqual([8, 8, 9]);
});
