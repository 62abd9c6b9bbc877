import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { Gate } from '../../kube/gate.js';

beforeEach(() => {
  jest.useFakeTimers();
  // As in a process that has been up for a while.
  jest.advanceTimersByTime(10_000);
});
afterEach(() => void jest.useRealTimers());

/** Sends requests that each take `ms`, and notes the lane of each as it starts. */
function traffic(limits, ms = 0) {
  const gate = new Gate(limits);
  const seen = { started: [] as string[], inFlight: 0, mostInFlight: 0 };
  const send = (lane, count) => {
    for (let i = 0; i < count; i++) {
      void gate.pass(lane, async () => {
        seen.started.push(lane);
        seen.mostInFlight = Math.max(seen.mostInFlight, ++seen.inFlight);
        if (ms > 0) await new Promise((resolve) => setTimeout(resolve, ms));
        seen.inFlight--;
      });
    }
  };
  return { gate, seen, send };
}

test('no more requests are in flight than the concurrency allows, and all get their turn', async () => {
  const { seen, send } = traffic({ rate: 10_000, concurrency: 3 }, 10);
  send('a', 10);
  send('b', 10);
  await jest.runAllTimersAsync();
  expect(seen.mostInFlight).toBe(3);
  expect(seen.started).toHaveLength(20);
});

test("a tenth of a second's worth goes at once, however long the pause before, and the rest at the rate", async () => {
  const { seen, send } = traffic({ rate: 100, concurrency: 1000 });
  send('a', 500);
  await jest.advanceTimersByTimeAsync(0);
  expect(seen.started).toHaveLength(10);
  await jest.advanceTimersByTimeAsync(2000);
  expect(seen.started).toHaveLength(210);
});

test('a rate under ten a second still lets requests through', async () => {
  const { seen, send } = traffic({ rate: 2, concurrency: 10 });
  send('a', 10);
  await jest.advanceTimersByTimeAsync(1000);
  expect(seen.started).toHaveLength(3);
});

test('a short lane takes turns with a long one that came first', async () => {
  const { seen, send } = traffic({ rate: 10_000, concurrency: 1 }, 10);
  send('L', 6);
  send('s', 2);
  await jest.runAllTimersAsync();
  expect(seen.started.join('')).toBe('LLsLsLLL');
});

test('a request that fails gives its error to the caller and its place to the next', async () => {
  const gate = new Gate({ rate: 10_000, concurrency: 1 });
  const results = Promise.allSettled([
    gate.pass('a', () => Promise.reject(new Error('refused'))),
    gate.pass('a', () => Promise.resolve('done')),
  ]);
  expect(await results).toMatchObject([{ reason: { message: 'refused' } }, { value: 'done' }]);
});

test("a request made within another's turn counts against the rate", async () => {
  const { gate, seen, send } = traffic({ rate: 10, concurrency: 10 });
  send('a', 1);
  gate.charge();
  send('a', 1);
  await jest.advanceTimersByTimeAsync(199);
  expect(seen.started).toHaveLength(1);
  await jest.advanceTimersByTimeAsync(1);
  expect(seen.started).toHaveLength(2);
});
