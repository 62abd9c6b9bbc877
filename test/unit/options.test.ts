import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { PREFIX } from '../../model/api/names.js';
import { readOptions } from '../../model/api/options.js';
import { formatDuration, parseDuration } from '../../model/duration.js';
import { prefixed } from '../support/manifests.js';

const read = (options, defaults = {}) =>
  readOptions(prefixed(PREFIX, options), defaults, { roles: ['workers'], hooks: [] });

test.each(
  Object.entries({ '90s': 90_000, '1h30m': 5_400_000, '1.1s': 1100, '.5m': 30_000, '0': 0, '1µs': 1, '-2ms': -2 }),
)('%s is %d ms', (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(['', '90', '1d', '1h 30m', '1H', 's', '.s', '1s ', '1e3s', '1h-1m', '3000000h'])(
  '%j is no duration',
  (text) => expect(parseDuration(text)).toBeUndefined(),
);

test('a duration is written briefly, and reads back the same', () => {
  expect([0, 250, 1500, 90_000, 3_600_000].map(formatDuration)).toEqual(['0s', '250ms', '1.5s', '1m30s', '1h']);
  fc.assert(
    fc.property(fc.integer(), (ms) => parseDuration(formatDuration(ms)) === ms),
    { seed: 1 },
  );
});

test('every option is read, and the annotations that we write are passed over', () => {
  const durations = { 'force-delete-after': '0s', 'restart-backoff': '1s', 'restart-backoff-max': '2s' };
  const others = { deadline: '3s', 'startup-timeout': '4s', 'suspend-strategy': 'Recreate', state: '{}', applied: 'x' };
  expect(read({ ...durations, ...others })).toEqual({
    options: {
      forceDeleteAfter: 0,
      restartBackoff: 1000,
      restartBackoffMax: 2000,
      deadline: 3000,
      startupTimeout: 4000,
      suspendStrategy: 'Recreate',
    },
    problems: [],
  });
});

test("an annotation overrides the worker's default, and off removes it", () => {
  const defaults = { deadline: 1, startupTimeout: 2, restartBackoff: 3, suspendStrategy: 'Recreate' };
  const { options } = read({ deadline: '1s', 'startup-timeout': 'off', 'suspend-strategy': 'off' }, defaults);
  expect(options).toStrictEqual({ deadline: 1000, restartBackoff: 3 });
});

test.each([
  [{ deadline: '1d' }, 'such as 90s'],
  [{ deadline: '-1s' }, 'negative'],
  [{ deadline: '0s' }, 'more than zero'],
  [{ 'suspend-strategy': 'recreate' }, 'did you mean "Recreate"?'],
  [{ 'progress-timeout': '500ms' }, 'at least 1s'],
  [{ 'progress-grace': 'long' }, 'such as 90s'],
  [{ 'progress-pattern': 'step (' }, 'does not compile'],
  [{ 'progress-pattern': '(a{40}){40}' }, 'RE2'],
  [{ 'progress-role': 'worker' }, 'did you mean "workers"?'],
  [{ 'node-failure-timeout': '0s' }, 'more than zero'],
  [{ 'avoid-node-after': '0' }, 'whole number from 1'],
  [{ 'restart-window': '1d' }, 'such as 90s'],
  [{ 'hold-on-failure': 'true' }, 'such as 90s'],
  [{ 'recovery-hook': 'page' }, 'they allow none'],
  [{ constructor: '1s' }, 'unknown annotation'],
])('%j is refused, and the default stays', (given, message) => {
  expect(read(given, { deadline: 7 })).toEqual({
    options: { deadline: 7 },
    problems: [
      { path: `metadata.annotations["${PREFIX}${Object.keys(given)[0]}"]`, message: expect.stringContaining(message) },
    ],
  });
});

test('a maximum below the first backoff is refused', () => {
  expect(read({ 'restart-backoff': '1m', 'restart-backoff-max': '1s' }).problems).toMatchObject([
    { message: 'must not be less than restart-backoff' },
  ]);
});
