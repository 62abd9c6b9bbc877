import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { isOlder } from '../../model/api/versions.js';
import { jobWentBack } from '../../model/state/job-view.js';

test('versions of any length are ordered as whole numbers are', () => {
  const version = fc.oneof(fc.bigInt(0n, 200n), fc.bigInt(0n, 2n ** 70n));
  const pairs = fc.oneof(
    fc.tuple(version, version),
    version.map((a) => [a, a + 1n]),
  );
  const property = fc.property(pairs, ([a, b]) => {
    expect([isOlder(`${a}`, `${b}`), isOlder(`${b}`, `${a}`)]).toEqual([a < b, b < a]);
  });
  fc.assert(property, { seed: 1 });
});

test('a version that format 1 stored as a number is ordered among the strings', () => {
  expect([isOlder(99, '100'), isOlder('100', 99), isOlder(100, '100')]).toEqual([true, false, false]);
});

test.each([
  ['a later version', {}, { version: '11' }, false],
  ['an earlier version', {}, { version: '9' }, true],
  ['a successor under the same name', { gone: true }, { uid: 'next', version: '11' }, false],
  ['a Job that was gone', { gone: true }, { version: '11' }, true],
  ['a deletion that is undone', { deleting: true }, { version: '11' }, true],
  ['a success that is undone', { succeeded: true }, { version: '11' }, true],
  ['a success that its deletion hides', { succeeded: true }, { version: '11', deleting: true }, false],
])('%s shows a restore: %j, then %j', (_, before, after, restored) => {
  const job: any = { uid: 'u', version: '10' };
  expect(jobWentBack({ ...job, ...before }, { ...job, ...after })).toBe(restored);
});
