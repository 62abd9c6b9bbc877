import { expect, jest, test } from '@jest/globals';
import { Cache } from '../../watcher/cache.js';
import { Departures } from '../../watcher/departures.js';

/** Shows the watcher a pod in these states, two minutes apart, and gives what it has noted. */
function noted(...states: object[]) {
  const cache = new Cache();
  const ref = { namespace: 'ns', name: 'js', uid: 'u' };
  cache.jobSets.set('u', { ref, view: { options: { keepLogs: 'off' } } } as any);
  cache.jobs.set('j', { owner: ref, view: { uid: 'j', index: 0 } } as any);
  const departures = new Departures({ signal: new AbortController().signal } as any, cache, () => undefined);
  const now = jest.spyOn(performance, 'now');
  states.reduce((before: any, { afterMs = 120_000, ...state }: any) => {
    now.mockReturnValue(performance.now() + afterMs || afterMs);
    const pod = {
      name: 'p',
      job: 'j',
      attempt: 0,
      index: 0,
      phase: 'Running',
      containerRestarts: 0,
      ...before,
      ...state,
    };
    departures.see(before, pod);
    return pod;
  }, undefined);
  now.mockRestore();
  return cache.jobs.get('j')!.departures ?? [];
}

const deleted = { phase: 'Terminating', deleted: true };

test('a pod that is deleted out of the blue is noted', () => {
  expect(noted({}, deleted)).toMatchObject([{ pod: 'p', toldAt: expect.any(Number) }]);
});

test('a pod that its Job deletes as its container starts again has crashed, however long ago', () => {
  const [witness, ...more] = noted(
    {},
    { crash: { exitCode: 1, at: 5 } },
    { containerRestarts: 1 },
    { ...deleted, afterMs: 10 },
  );
  expect([witness!.fate, witness!.toldAt, more]).toEqual(['crashedEarlier', undefined, []]);
});

test('the eviction of a pod that has finished is no disruption', () => {
  expect(noted({ phase: 'Succeeded' }, { disruption: 'EvictionByEvictionAPI', deleted: true })).toEqual([]);
});
