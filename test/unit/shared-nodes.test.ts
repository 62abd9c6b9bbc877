import { expect, test } from '@jest/globals';
import {
  EVIDENCE_LASTS_MS,
  nodesToAvoid,
  readRecord,
  withEvidenceOf,
  withoutNode,
} from '../../model/policy/shared-nodes.js';

const NOW = 1_800_000_000_000;
const empty = (nodes = 20) => ({ entries: [], forgotten: [], nodes });
const blames = (record, run: string, nodes: string[], { at = NOW, now = NOW, ...more }: any = {}) => {
  const [namespace = '', name = ''] = run.split('/');
  const badNodes = nodes.map((node) => ({ node, failures: 1, at }));
  return withEvidenceOf(record, { namespace, name, uid: run }, { badNodes, ...more }, now);
};

test("one namespace's word counts for itself, however often it is given, and that of two for all", () => {
  const one = blames(blames(empty(), 'a/x', ['n1']), 'a/y', ['n1']);
  expect([nodesToAvoid(one, 'a', 2), nodesToAvoid(one, 'a', 3), nodesToAvoid(one, 'b', 1)]).toEqual([['n1'], [], []]);
  expect(nodesToAvoid(blames(one, 'b/x', ['n1']), 'c', 1)).toEqual(['n1']);
});

test.each([
  [2, 0],
  [3, 1],
  [20, 2],
  [5000, 100],
])('of %d nodes, at most %d are avoided', (nodes, most) => {
  const names = Array.from({ length: 150 }, (_, i) => `n${i}`);
  expect(nodesToAvoid(blames(empty(nodes), 'a/x', names), 'a', 1)).toHaveLength(most);
});

test('a corrected verdict takes its evidence back, and a run that needs the room does not', () => {
  const record = blames(empty(), 'a/x', ['n1']);
  expect(blames(record, 'a/x', []).entries).toEqual([]);
  expect(blames(record, 'a/x', [], { gaveWayAt: NOW + 1 }).entries).toEqual(record.entries);
});

test('what was forgotten stays so until there is new evidence', () => {
  const record = withoutNode(blames(empty(), 'a/x', ['n1']), 'n1', NOW + 1);
  expect(blames(record, 'a/x', ['n1']).entries).toEqual([]);
  expect(blames(record, 'a/x', ['n1'], { at: NOW + 2 }).entries).toHaveLength(1);
});

test('evidence expires, and none is taken from the future or in another shape', () => {
  const text = JSON.stringify(blames(empty(), 'a/x', ['n1']));
  expect([NOW + 1, NOW + EVIDENCE_LASTS_MS].map((now) => readRecord(text, now).entries.length)).toEqual([1, 0]);
  expect(blames(empty(), 'a/x', ['n1'], { at: NOW + EVIDENCE_LASTS_MS }).entries).toEqual([]);
  expect(blames(empty(), 'a/x', [], { badNodes: [{ node: 'n1', failures: 'many', at: NOW }] }).entries).toEqual([]);
  expect(readRecord('{"entries":', NOW).entries).toEqual([]);
});
