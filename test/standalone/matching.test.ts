/** On the built code, since the thread needs a file that Node can run. */
import { Readable } from 'node:stream';
import { expect, test } from '@jest/globals';

const { readProgress } = await import('../../dist/activities/progress.js');

function read(pattern: string, log: Iterable<string>) {
  const stream = (_, __, { query }) => Readable.from(query.limitBytes ? [] : log, { objectMode: false });
  return readProgress(
    { kube: { stream }, call: {} } as any,
    { namespace: 'ns', pattern, ms: 1000 },
    { pod: 'p', container: 'c' },
  );
}

test("a pattern that is slow on an endless log is given up, and a neighbour's is answered meanwhile", async () => {
  function* endless() {
    for (let line = 0; ; line++) yield `${(line * 2654435761).toString(2).repeat(20)}\n`.repeat(10);
  }
  const told: string[] = [];
  const slow = read('1.{200}[x-z]', endless()).catch(({ message }) => told.push(message));
  for (const log of ['step 7\n', 'loading\n']) told.push(`${(await read('^step \\d+', [log])).matched}`);
  await slow;
  expect(told).toEqual(['true', 'false', 'the log of p cannot be read: progress-pattern takes over 5 s on it']);
});
