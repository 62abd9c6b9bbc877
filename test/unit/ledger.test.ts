import fc from 'fast-check';
import { expect, test } from '@jest/globals';
import { withDefaults } from '../../model/api/defaults.js';
import { STATE_ANNOTATION } from '../../model/api/names.js';
import { fromRanges, toRanges } from '../../model/ranges.js';
import { encodeLedger, ledgerOf, openLedger, storedLedger, storeLedger } from '../../model/state/annotation.js';
import { childJobs } from '../../model/state/child-jobs.js';
import {
  afterDiscard,
  afterJobRestart,
  afterRestart,
  restartsCounted,
  withOutcomes,
} from '../../model/state/ledger.js';
import { jobSet } from '../support/manifests.js';

const manifest = jobSet(
  { a: { replicas: 3 }, b: { replicas: 3 } },
  { failurePolicy: { restartStrategy: 'BlockingRestart' } },
);
const spec = withDefaults(manifest.spec, 'js');
const stored = (state?, status?): any => ({
  ...manifest,
  metadata: { uid: 'u', annotations: { [STATE_ANNOTATION]: state } },
  status,
});
const fresh = openLedger(ledgerOf(stored(), spec));
const cause = { reason: 'DefaultFailurePolicy', message: '' };

test('ranges are written as Kubernetes writes them, and read back the same', () => {
  expect([[], [7, 2, 0, 1, 3, 3], [10, 9]].map(toRanges)).toEqual(['', '0-3,7', '9-10']);
  const property = fc.property(fc.array(fc.nat(30)), fc.nat(35), (indexes, end) => {
    expect(fromRanges(toRanges(indexes), end)).toEqual(new Set(indexes.filter((index) => index < end)));
  });
  fc.assert(property, { seed: 1 });
});

test('through any history, and a trip through the annotation at each step, the counts are those of a naive model', () => {
  const step = fc.record({
    kind: fc.constantFrom('succeeded', 'failed', 'restartAll', 'restartJob', 'discard'),
    role: fc.nat(1),
    index: fc.nat(2),
    counted: fc.boolean(),
  });
  const property = fc.property(fc.array(step, { maxLength: 20, size: 'max' }), (steps) => {
    let ledger = fresh;
    for (const { kind, role: position, index, counted } of steps) {
      const role = spec.replicatedJobs[position];
      if (kind === 'restartAll') ledger = afterRestart(ledger, { blocking: true, restarting: cause }, counted);
      else if (kind === 'restartJob') ledger = afterJobRestart(ledger, spec, { role: role.name, index }, counted);
      else if (kind === 'discard') ledger = afterDiscard(ledger);
      else ledger = withOutcomes(ledger, role, kind, [index]);
      ledger = openLedger(ledgerOf(stored(encodeLedger(storeLedger(ledger), 'u', 1)), spec));
    }

    const all = (wanted, among = steps) =>
      among.filter((each) => Object.entries(wanted).every(([key, value]) => each[key] === value));
    expect(ledger.restarts).toBe(all({ kind: 'restartAll' }).length);
    expect(ledger.restartsCountTowardsMax).toBe(all({ kind: 'restartAll', counted: true }).length);
    expect(restartsCounted(ledger)).toBe(
      all({ counted: true }).filter(({ kind }) => kind.startsWith('restart')).length,
    );

    const attempt = steps.slice(steps.findLastIndex(({ kind }) => kind === 'restartAll' || kind === 'discard') + 1);
    for (const [role, { status }] of childJobs(spec, ledger, new Map()).roles.entries()) {
      const ended = (kind) => new Set(all({ kind, role }, attempt).map(({ index }) => index)).size;
      const alone = all({ kind: 'restartJob', role });
      const perJob = (wanted) =>
        all(wanted, alone).length > 0 ? [0, 1, 2].map((index) => all({ ...wanted, index }, alone).length) : undefined;
      expect([status.succeeded, status.failed]).toEqual([ended('succeeded'), ended('failed')]);
      expect([status.jobRestarts, status.jobRestartsCountTowardsMax]).toEqual([perJob({}), perJob({ counted: true })]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  ['cut off', encodeLedger(fresh, 'u', 1).slice(0, -5)],
  ['copied from another JobSet', encodeLedger(fresh, 'other', 1)],
  ['incomplete', '{"uid":"u"}'],
  ['null', 'null'],
])('an annotation that is %s is not trusted', (_, state) => {
  expect(storedLedger(stored(state))).toBeUndefined();
});

test('restarts that another controller made since count', () => {
  const state = encodeLedger(withOutcomes(fresh, spec.replicatedJobs[0], 'succeeded', [0]), 'u', 1);
  const ledger = ledgerOf(stored(state, { restarts: 2, restartsCountTowardsMax: 1 }), spec);
  expect(ledger).toMatchObject({ restarts: 2, restartsCountTowardsMax: 1, roles: [], teardown: 'blocking' });
});

test('a terminal state on the object stands, whatever the annotation says', () => {
  const status = { terminalState: 'Failed', conditions: [{ type: 'Failed', reason: 'FailedJobs', message: 'm' }] };
  expect(ledgerOf(stored(encodeLedger(fresh, 'u', 1), status), spec).end).toEqual({
    state: 'Failed',
    reason: 'FailedJobs',
    message: 'm',
  });
});
