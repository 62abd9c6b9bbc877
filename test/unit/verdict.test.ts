import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { groupsOf, stackIn, stuckIn } from '../../model/verdict/stacks.js';
import { isBeyondChance, streakAfter } from '../../model/verdict/streak.js';
import { verdictOf } from '../../model/verdict/verdict.js';

const AT = 1_000_000;
const pod = (index: number, more = {}): any => ({
  pod: `p${index}`,
  job: 'j',
  role: 'w',
  jobIndex: 0,
  index,
  node: `n${index}`,
  fate: 'running',
  ...more,
});
const failed = (index: number, more = {}) => pod(index, { fate: 'failed', exitCode: 1, at: AT, ...more });
const echo = (index: number, log = 'lostPeer') => failed(index, { log });
const evidence = (witnesses, more = {}): any => ({
  reason: 'BackoffLimitExceeded',
  at: AT,
  witnesses,
  complete: true,
  ...more,
});
const ECC = { log: 'own', error: 'CUDA error: uncorrectable ECC error encountered' };
const TYPO = { log: 'own', error: "ModuleNotFoundError: No module named 'x'" };

// prettier-ignore
test.each([
  ['an error of its own, in a pod that still runs', [echo(0), pod(1, { ...TYPO, at: AT })], 'program p1'],
  ['a hardware error, whoever exits first', [failed(0), failed(1, ECC)], 'node p1'],
  ['the same hardware error on two nodes', [failed(0, ECC), failed(1, ECC)], 'program p0'],
  ['a kubelet that turns the pod down', [failed(0, { exitCode: undefined, podReason: 'UnexpectedAdmissionError' })], 'node p0'],
  ['a lost node, beside an error in words that we do not know', [failed(0), pod(1, { nodeLostAt: AT + 50_000 })], 'node p1'],
  ['a lost node, beside a typo', [failed(0, TYPO), pod(1, { nodeLostAt: AT })], 'program p0'],
  ['a lost node, where the pod that failed is gone unheard', [pod(1, { nodeLostAt: AT })], 'unknown'],
  ['a node that was lost long after', [echo(0), pod(1, { nodeLostAt: AT + 100_000, log: 'nothing' })], 'unknown'],
  ['a node that did not answer, however late it is called lost', [echo(0), pod(1, { nodeLostAt: AT + 100_000, log: 'unanswered' })], 'node p1'],
  ['a node that did not answer, and is Ready', [echo(0), pod(1, { log: 'unanswered' })], 'unknown'],
  ["a pod that the collector failed for its deleted node", [failed(0, { exitCode: undefined, podReason: 'DeletionByPodGC', evicted: true, toldAt: AT })], 'node p0'],
  ['an eviction before the failure', [failed(0), pod(1, { toldAt: AT - 5000, evicted: true })], 'disruption p1'],
  ['an eviction after it', [failed(0), pod(1, { toldAt: AT + 5000, evicted: true })], 'program p0'],
  ['an eviction that the Job bore long before', [failed(0), pod(1, { fate: 'replaced', toldAt: AT - 600_000, evicted: true })], 'program p0'],
  ['an eviction that the run went on from', [echo(0, 'timedOut'), pod(1, { log: 'nothing' }), pod(2, { role: 'x', fate: 'replaced', toldAt: AT - 600_000, evicted: true })], 'hang p1'],
  ['one silent rank', [echo(0, 'timedOut'), pod(1, { log: 'nothing' }), echo(2, 'timedOut')], 'hang p1'],
  ['two silent ranks', [echo(0, 'timedOut'), pod(1, { log: 'nothing' }), pod(2, { log: 'nothing' })], 'hang'],
  ['a silent rank, and one that was not heard', [echo(0, 'timedOut'), pod(1, { log: 'nothing' }), pod(2, { log: 'unanswered' })], 'hang'],
  ['a quiet pod of another role', [echo(0, 'timedOut'), pod(1, { log: 'nothing', role: 'driver' })], 'hang'],
  ['launchers that all stopped a silent process', [echo(0, 'partlySilent'), echo(1, 'partlySilent')], 'hang'],
  ['ranks that all had to be killed', [echo(0, 'timedOut'), pod(1, { killed: true }), pod(2, { killed: true })], 'hang'],
])('%s', (_, witnesses, wanted) => {
  const { kind, culprit } = verdictOf(evidence(witnesses));
  expect([kind, culprit?.pod].filter(Boolean).join(' ')).toBe(wanted);
});

test('a rank that only lost its peer is never the culprit', () => {
  const fates = fc.constantFrom('failed', 'running', 'stopped', 'replaced', 'crashedEarlier');
  const logs = fc.constantFrom('own', 'lostPeer', 'timedOut', 'nothing', 'unanswered');
  const witness = fc.record(
    { fate: fates, log: logs, killed: fc.constant(true), exitCode: fc.constantFrom(1, 134, 137) },
    { requiredKeys: ['fate', 'log'] },
  );
  const holds = (all, reason) => {
    const { culprit } = verdictOf(
      evidence(
        all.map((each, i) => pod(i, each)),
        { reason },
      ),
    );
    return culprit?.log !== 'lostPeer' && culprit?.log !== 'timedOut';
  };
  fc.assert(fc.property(fc.array(witness), fc.constantFrom('NoProgress', 'BackoffLimitExceeded'), holds), {
    seed: 1,
    numRuns: 500,
  });
});

describe('failures that stay with a node', () => {
  /** Gives for each failure whether the node is blamed by then. */
  const blamed = (nodes: number, ...failures: object[]) => {
    let streak;
    return failures.map((more) => {
      const known = evidence([failed(0, { nodeShare: 1 / nodes, exitCode: 139, ...more })]);
      streak = streakAfter(streak, known, verdictOf(known));
      return streak !== undefined && isBeyondChance(streak);
    });
  };
  const moving = [0, 1, 2].map((index) => ({ index }));

  test('blame it once chance cannot explain them', () => {
    expect([blamed(200, ...moving), blamed(11, ...moving), blamed(1, ...moving)]).toEqual([
      [false, true, true],
      [false, false, true],
      [false, false, false],
    ]);
  });

  test('do not if they also stay with a rank, are typos, or are broken by one elsewhere', () => {
    const all = [
      blamed(200, {}, {}, {}),
      blamed(200, ...moving.map((each) => ({ ...each, ...TYPO }))),
      blamed(200, {}, { node: 'n9' }, { index: 1 }),
    ];
    expect(all.flat()).not.toContain(true);
  });
});

describe('stacks', () => {
  const ranks = (...all: object[]): any =>
    all.map((each, rank) => ({ pod: `p${rank}`, rank, state: 'answered', line: 'a.py:1', ...each }));
  const waits = { pending: 'all_reduce' };

  // prettier-ignore
  test.each([
    ['a stopped rank', ranks({ pending: '' }, { state: 'stopped' }), 'p1'],
    ['the rank in no collective', ranks(waits, { pending: '' }), 'p1'],
    ['the rank that does not answer', ranks(waits, { state: 'silent' }), 'p1'],
    ['the odd operation', ranks(waits, { pending: 'barrier' }, waits), 'p1'],
    ['two ranks in two operations', ranks(waits, { pending: 'barrier' }), undefined],
    ['the odd line, with no recorder', ranks({}, { line: 'a.py:9' }, {}), 'p1'],
    ['all ranks at one line', ranks({}, {}, {}), undefined],
  ])('%s', (_, stacks, wanted) => expect(stuckIn(stacks, true)?.pod).toBe(wanted));

  test('where a rank is missing, none stands out', () => {
    expect(stuckIn(ranks(waits, { pending: '' }), false)).toBeUndefined();
  });

  test('equal ones are shown as one, after the rare ones', () => {
    expect(groupsOf(ranks(waits, waits, { frames: ['x'] }, waits)).map(({ ranks }) => ranks)).toEqual(['2', '0-1,3']);
  });

  test("a line that only looks like the agent's is none", () => {
    expect(
      ['{', '{"state":"asleep"}', '{"state":"answered","pending":"\\u001b[2J"}'].map((json) =>
        stackIn(`jobset agent: stack ${json}`),
      ),
    ).toEqual([undefined, undefined, undefined]);
  });
});
