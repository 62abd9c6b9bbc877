import { expect, test } from '@jest/globals';
import { getEventListeners } from 'node:events';
import { Readable } from 'node:stream';
import { sleep, within } from '../../client/abort.js';
import { differences } from '../../client/listing.js';
import { prepare, prepareSchedule } from '../../client/prepare.js';
import { stampedLines } from '../../kube/log.js';
import { jobSet } from '../support/manifests.js';

const manifest = (metadata) => ({ ...jobSet({ w: {} }), metadata });
const placement = { defaultNamespace: 'fallback' };

test.each([
  [undefined, undefined, 'fallback'],
  ['own', undefined, 'own'],
  [undefined, 'asked', 'asked'],
  ['same', 'same', 'same'],
])('a manifest in %s, applied to %s, goes to %s', (own, namespace, wanted) => {
  const { metadata } = prepare(manifest({ name: 'a', namespace: own }), { ...placement, namespace });
  expect(metadata.namespace).toBe(wanted);
});

test('a manifest may not name another namespace than the one asked for', () => {
  expect(() => prepare(manifest({ name: 'a', namespace: 'x' }), { ...placement, namespace: 'y' })).toThrow(
    'metadata.namespace: is "x", but the namespace "y" was asked for',
  );
});

test("generateName gives a new name each time, and leaves the caller's manifest alone", () => {
  const given = manifest({ generateName: 'sweep-' });
  const names = [1, 2, 3].map(() => prepare(given, placement).metadata.name);
  for (const name of names) expect(name).toMatch(/^sweep-[a-z\d]{5}$/);
  expect(new Set(names).size).toBeGreaterThan(1);
  expect(given.metadata).toEqual({ generateName: 'sweep-' });
});

test.each([null, 'text', {}, { metadata: [] }])('%j is refused as a manifest', (value) => {
  expect(() => prepare(value as any, placement)).toThrow(expect.objectContaining({ name: 'JobSetInvalidError' }));
});

test('a schedule is refused if the names of its runs would be too long', () => {
  const long = manifest({ name: 'n'.repeat(54) });
  expect(prepare(long, placement).metadata.name).toHaveLength(54);
  expect(() => prepareSchedule(long, placement)).toThrow('each scheduled run adds 7 characters');
});

test('after missed events, a watch tells what differs, deletions first', () => {
  const state = (versions) =>
    new Map<string, any>(Object.entries(versions).map(([uid, v]) => [uid, { metadata: { uid, resourceVersion: v } }]));
  const changes = differences(state({ kept: '1', edited: '2', old: '3' }), state({ new: '9', kept: '1', edited: '8' }));
  expect(changes.map(({ type, jobSet }) => `${type} ${jobSet.metadata.uid}`)).toEqual([
    'DELETED old',
    'ADDED new',
    'MODIFIED edited',
  ]);
});

test('a log is split into the same lines wherever its chunks end', async () => {
  const log = '2026-03-01T12:00:00.5Z one\r\n2026-03-01T12:00:01Z \n2026-03-01T12:00:01.123456789Z no line end';
  for (let cut = 1; cut < log.length; cut++) {
    const lines = await Readable.from(stampedLines(Readable.from([log.slice(0, cut), log.slice(cut)]))).toArray();
    expect(lines).toEqual([
      { time: '2026-03-01T12:00:00.500000000Z', text: 'one' },
      { time: '2026-03-01T12:00:01.000000000Z', text: '' },
      { time: '2026-03-01T12:00:01.123456789Z', text: 'no line end' },
    ]);
  }
});

test('a timeout too long for one timer does not fire at once, and leaves no listener behind', async () => {
  const { signal } = new AbortController();
  const late = () => new Error('late');
  await expect(within(2 ** 32, signal, late, (inner) => sleep(20, inner))).resolves.toBeUndefined();
  await expect(within(1, signal, late, (inner) => sleep(60_000, inner))).rejects.toThrow('late');
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});
