import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { censusOf, followJob, viewJob } from '../../model/state/job-view.js';
import { packJobs, unpackJobs } from '../../model/state/packing.js';

const at = (second) => new Date(second * 1000).toISOString();

/** `conditions` gives the second at which each turned True. */
function view({ conditions = {}, deletedAt, uid = 'u', spec = {}, ...status }: any) {
  const metadata = { uid, resourceVersion: '1', deletionTimestamp: deletedAt && at(deletedAt) };
  const listed = Object.entries(conditions).map(([type, second]) => ({
    type,
    status: 'True',
    reason: 'R',
    lastTransitionTime: at(second),
  }));
  return viewJob({ metadata, spec, status: { ...status, conditions: listed } } as any);
}

const outcome = ({ failure, succeeded }: any) => (failure ? 'failed' : succeeded ? 'succeeded' : 'none');

test.each([
  [{ parallelism: 3, completions: 3 }, { ready: 2 }, false],
  [{ parallelism: 3, completions: 3 }, { ready: 2, succeeded: 1 }, true],
  [{ parallelism: 2, completions: 9 }, { ready: 2 }, true],
  [{ parallelism: 9, completions: 2 }, { ready: 2 }, true],
  [{ parallelism: 2 }, { ready: 1 }, false],
  [{}, {}, false],
])('a Job of %j with %j is ready: %s', (spec, status, ready) => {
  expect(view({ spec, ...status }).ready ?? false).toBe(ready);
});

// prettier-ignore
test.each([
  ['FailureTarget alone', { conditions: { FailureTarget: 10 } }, 'failed'],
  ['Failed alone', { conditions: { Failed: 10 } }, 'failed'],
  ['Complete', { conditions: { Complete: 10 } }, 'succeeded'],
  ['SuccessCriteriaMet while pods still stop', { conditions: { SuccessCriteriaMet: 10 } }, 'none'],
  ['a failure before the deletion', { conditions: { FailureTarget: 9, Failed: 12 }, deletedAt: 10 }, 'failed'],
  ['a failure in the second of the deletion', { conditions: { Failed: 10 }, deletedAt: 10 }, 'none'],
  ['a failure after the deletion', { conditions: { Failed: 11 }, deletedAt: 10 }, 'none'],
  ['a failure removed at once by its TTL', { conditions: { Failed: 10 }, deletedAt: 10, spec: { ttlSecondsAfterFinished: 0 } }, 'failed'],
  ['a failure deleted before its TTL', { conditions: { Failed: 10 }, deletedAt: 10, spec: { ttlSecondsAfterFinished: 5 } }, 'none'],
  ['a success removed at once', { conditions: { Complete: 10 }, deletedAt: 10 }, 'succeeded'],
  ['pods that exit 0 when they are deleted', { conditions: { Complete: 11 }, deletedAt: 10 }, 'none'],
])('the outcome of %s', (_, job, expected) => {
  expect(outcome(view(job))).toBe(expected);
});

test('within one second, what was seen first decides', () => {
  const both = (type) => view({ conditions: { [type]: 10 }, deletedAt: 10 });
  expect(outcome(followJob(view({ conditions: { Failed: 10 } }), both('Failed')))).toBe('failed');
  expect(outcome(followJob(view({ deletedAt: 10 }), both('Complete')))).toBe('none');
});

test('the reason of a failure comes from whichever condition has one', () => {
  const reasonOf = (...reasons) => {
    const conditions = ['FailureTarget', 'Failed'].map((type, i) => ({ type, status: 'True', reason: reasons[i] }));
    return viewJob({ metadata: {}, spec: {}, status: { conditions } } as any).failure!.reason;
  };
  expect([reasonOf('', 'Late'), reasonOf('Early', ''), reasonOf('Early', 'Late')]).toEqual(['Late', 'Early', 'Early']);
});

test('a new Job under an old name inherits nothing', () => {
  expect(followJob(view({ ready: 1, conditions: { Failed: 10 } }), view({ uid: 'new' }))).toEqual(view({ uid: 'new' }));
});

test('a Job that was ready is remembered so until it starts again', () => {
  const ready = view({ ready: 1, startTime: at(1) });
  expect([1, 2].map((second) => followJob(ready, view({ startTime: at(second) })).wasReady)).toEqual([true, undefined]);
});

test('a census ignores order and Jobs that are gone, but not how a Job stands', () => {
  const [a, b] = [view({ uid: 'a' }), view({ uid: 'b' })];
  expect(censusOf([b, { ...view({}), gone: true }, a])).toBe(censusOf([a, b]));
  expect(censusOf([a, view({ uid: 'b', conditions: { Complete: 1 } })])).not.toBe(censusOf([a, b]));
});

test('views come through packing and JSON unchanged', () => {
  const states = fc.constantFrom({}, { ready: 1, active: 1 }, { conditions: { Failed: 3 } }, { deletedAt: 4 });
  const places = fc.record({
    role: fc.constantFrom('a', 'b'),
    index: fc.nat(20_000),
    uid: fc.uuid(),
    version: fc.bigInt(0n, 2n ** 64n).map(String),
  });
  const views = fc.tuple(states, places).map(([state, place]) => ({ ...view(state), ...place }));
  const byUid = (jobs) => Object.fromEntries(jobs.map((job) => [job.uid, job]));
  const property = fc.property(fc.uniqueArray(views, { selector: ({ uid }) => uid }), (jobs) => {
    expect(byUid(unpackJobs(JSON.parse(JSON.stringify(packJobs(jobs)))))).toEqual(byUid(jobs));
  });
  fc.assert(property, { seed: 1 });
});
