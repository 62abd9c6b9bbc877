import { describe, expect, test } from '@jest/globals';
import { FINALIZER, Label, STATE_ANNOTATION } from '../../model/api/names.js';
import { jobSet } from '../support/manifests.js';
import { checkPromises } from '../support/promises/checker.js';
import { IN_FLIGHT_MS } from '../support/promises/world.js';

/** Writes a stream by hand, for a JobSet with the roles `a` and `b`, each with one Job. */
function story(spec = {}) {
  const changes: any[] = [];
  let now = 0;
  const emit = (type, object) => {
    changes.push({
      kind: object.kind,
      type,
      object: JSON.parse(JSON.stringify(object)),
      version: changes.length,
      at: now,
    });
    return object;
  };
  const add = (kind, metadata, rest = {}) =>
    emit('ADDED', { ...rest, kind, metadata: { ...metadata, uid: `uid-${changes.length}` } });
  const change = (object, edit) => {
    edit(object);
    return emit('MODIFIED', object);
  };
  const annotations = { [STATE_ANNOTATION]: '{}' };
  const manifest = jobSet({ a: {}, b: {} }, { annotations, ...spec });
  const status = { restarts: 0, restartsCountTowardsMax: 0, replicatedJobsStatus: [{ name: 'a' }, { name: 'b' }] };
  const set = add('JobSet', manifest.metadata, { spec: manifest.spec, status });
  const ownedBy = ({ metadata }) => [{ uid: metadata.uid, controller: true }];
  const end = (type) => (job) => change(job, () => (job.status = { conditions: [{ type, status: 'True' }] }));
  return {
    set,
    add,
    change,
    job: (role, attempt = 0, { jobAttempt = 0, suspend = false, pod = {} } = {}) => {
      const labels = {
        [Label.jobSetUid]: set.metadata.uid,
        [Label.role]: role,
        [Label.jobIndex]: '0',
        [Label.attempt]: `${attempt}`,
        [Label.jobAttempt]: `${jobAttempt}`,
      };
      const metadata = { name: `js-${role}-0`, labels, ownerReferences: ownedBy(set), finalizers: [FINALIZER] };
      return add('Job', metadata, { spec: { suspend, template: { metadata: { labels }, spec: pod } } });
    },
    pod: (job) => add('Pod', { name: 'pod', labels: job.metadata.labels, ownerReferences: ownedBy(job) }),
    succeed: end('Complete'),
    fail: end('FailureTarget'),
    count: (counters) => change(set, () => Object.assign(set.status.replicatedJobsStatus[0], counters)),
    restart: () => change(set, ({ status }) => (status.restartsCountTowardsMax = ++status.restarts)),
    finish: (terminalState) => change(set, () => (set.status.terminalState = terminalState)),
    release: (job) => change(job, ({ metadata }) => delete metadata.finalizers),
    startDeleting: (object) => change(object, ({ metadata }) => (metadata.deletionTimestamp = '2030-01-01T00:00:00Z')),
    remove: (object) => emit('DELETED', object),
    later: () => (now += 2 * IN_FLIGHT_MS),
    broken: (context?) => [...new Set(checkPromises(changes, context).map(({ promise }) => promise))],
  };
}

const blocking = { failurePolicy: { restartStrategy: 'BlockingRestart' } };

describe('1. the barrier', () => {
  const restartWithBLeft = (spec) => {
    const s = story(spec);
    const [a, b] = [s.job('a'), s.job('b')];
    s.fail(a);
    s.restart();
    s.remove(a);
    return { s, b };
  };

  test.each([
    ['breaks it under BlockingRestart', blocking, [1]],
    ['breaks it by default', {}, [1]],
    ['is fine under Recreate', { failurePolicy: { restartStrategy: 'Recreate' } }, []],
  ])("a new Job beside another role's old one %s", (_, spec, broken) => {
    const { s } = restartWithBLeft(spec);
    s.job('a', 1);
    expect(s.broken()).toEqual(broken);
  });

  test.each([
    [true, []],
    [false, [1]],
  ])('a pod that outlives its Job holds the barrier too (removed: %s)', (removed, broken) => {
    const { s, b } = restartWithBLeft({});
    const pod = s.pod(b);
    s.remove(b);
    if (removed) s.remove(pod);
    s.job('b', 1);
    expect(s.broken()).toEqual(broken);
  });

  test('a create that was in flight at the restart is excused, if it is removed', () => {
    const s = story(blocking);
    const a = s.fail(s.job('a'));
    s.restart();
    s.remove(a);
    const stray = s.job('b', 0);
    s.job('a', 1);
    expect(s.broken()).toEqual([1]);
    s.remove(stray);
    expect(s.broken()).toEqual([]);
  });
});

describe('2. outcomes', () => {
  test('counting, then releasing, is fine', () => {
    const s = story();
    const a = s.succeed(s.job('a'));
    s.count({ succeeded: 1 });
    s.remove(s.release(a));
    expect(s.broken()).toEqual([]);
  });

  test.each(['succeed', 'fail'])('releasing before counting breaks it (%s)', (end) => {
    const s = story();
    s.release(s[end](s.job('a')));
    expect(s.broken()).toEqual([2]);
  });

  test('running a finished Job again breaks it, however soon', () => {
    const s = story();
    const a = s.succeed(s.job('a'));
    s.count({ succeeded: 1 });
    s.remove(a);
    s.remove(s.job('a'));
    expect(s.broken()).toEqual([2]);
  });

  test.each([2, 0])('a count that goes from 1 to %i for one Job breaks it', (succeeded) => {
    const s = story();
    s.succeed(s.job('a'));
    s.count({ succeeded: 1 });
    s.count({ succeeded });
    expect(s.broken()).toEqual([2]);
  });
});

describe('3. deletion', () => {
  test('making a Job again during a foreground deletion breaks it, however soon', () => {
    const s = story();
    const a = s.job('a');
    s.startDeleting(s.set);
    s.remove(a);
    s.remove(s.job('a'));
    expect(s.broken()).toEqual([3]);
  });

  test('a late create is excused only just after the deletion, or if it was held since before', () => {
    const s = story();
    s.remove(s.set);
    s.remove(s.job('a'));
    expect(s.broken()).toEqual([]);
    const until = s.later();
    s.remove(s.job('b'));
    expect(s.broken()).toEqual([3]);
    expect(s.broken({ holds: [{ from: 0, until, name: 'js-b-0' }] })).toEqual([]);
    expect(s.broken({ holds: [{ from: 0, until, name: 'another' }] })).toEqual([3]);
    expect(s.broken({ holds: [{ from: until, until }] })).toEqual([3]);
  });

  test('a stray that is counted breaks the promise on outcomes', () => {
    const s = story();
    s.startDeleting(s.set);
    const stray = s.succeed(s.job('a'));
    s.count({ succeeded: 1 });
    s.remove(stray);
    expect(s.broken()).toEqual([2]);
  });
});

describe('4. finalizers', () => {
  test.each([
    ['is deleted', (s, job) => s.startDeleting(job)],
    ['has lost its JobSet', (s) => s.remove(s.set)],
    ['has a finished JobSet', (s) => s.finish('Failed')],
  ])('a Job that %s breaks it until it is released', (_, event) => {
    const s = story();
    const a = s.job('a');
    event(s, a);
    expect(s.broken()).toEqual([4]);
    s.release(a);
    expect(s.broken()).toEqual([]);
  });
});

describe('5. resume', () => {
  test.each([
    ['the present selector', { zone: 'b' }, []],
    ['the earlier selector', { pool: 'a' }, [5]],
    ['both merged', { pool: 'a', zone: 'b' }, [5]],
  ])('a Job resumed with %s', (_, nodeSelector, broken) => {
    const s = story({ suspend: true });
    const a = s.job('a', 0, { suspend: true, pod: { nodeSelector: { pool: 'a' } } });
    s.change(s.set, ({ spec }) => {
      spec.suspend = false;
      spec.replicatedJobs[0].template.spec.template.spec.nodeSelector = { zone: 'b' };
    });
    s.later();
    s.change(a, ({ spec }) => Object.assign(spec, { suspend: false, template: { spec: { nodeSelector } } }));
    s.remove(a);
    expect(s.broken()).toEqual(broken);
  });
});

describe('6. restarts', () => {
  test('a second restart for one failure breaks it', () => {
    const s = story();
    s.fail(s.job('a'));
    s.restart();
    expect(s.broken()).toEqual([]);
    s.restart();
    expect(s.broken()).toEqual([6]);
  });

  test('a Job that fails because it is being deleted is no cause', () => {
    const s = story();
    const a = s.fail(s.startDeleting(s.job('a')));
    s.restart();
    s.remove(a);
    expect(s.broken()).toEqual([6]);
  });

  test('a restart outside the budget needs a request', () => {
    const s = story();
    s.change(s.set, ({ status }) => status.restarts++);
    expect(s.broken()).toEqual([6]);
    expect(s.broken({ manualRestarts: { js: 1 } })).toEqual([]);
  });

  test('restarting both the Job and the JobSet for one failure breaks it', () => {
    const s = story();
    s.fail(s.job('a'));
    s.count({ jobRestarts: [1] });
    expect(s.broken()).toEqual([]);
    s.restart();
    expect(s.broken()).toEqual([6]);
  });

  test('a terminal state that changes breaks it', () => {
    const s = story();
    s.finish('Failed');
    s.finish('Completed');
    expect(s.broken()).toEqual([6]);
  });
});

describe('7. ownership', () => {
  test("deleting a stranger's Job breaks it, unless the test did", () => {
    const s = story();
    s.remove(s.add('Job', { name: 'js-a-0' }, { spec: {} }));
    expect(s.broken()).toEqual([7]);
    expect(s.broken({ deletedByTest: ['js-a-0'] })).toEqual([]);
  });

  test("writing to another controller's JobSet breaks it", () => {
    const s = story({ managedBy: 'example.com/other' });
    s.change(s.set, ({ metadata }) => (metadata.managedFields = [{ manager: 'temporal-jobset' }]));
    expect(s.broken()).toEqual([7]);
  });

  test('a delete with no UID precondition breaks it', () => {
    expect(story().broken({ unfencedDeletes: ['/apis/batch/v1/namespaces/n/jobs/j'] })).toEqual([7]);
  });
});

describe('the barrier at a resume', () => {
  test.each([
    [blocking, false, [1]],
    [blocking, true, []],
    [{}, false, [1]],
    [{ failurePolicy: { restartStrategy: 'Recreate' } }, false, []],
  ])('under %j, with the suspended pod gone (%s), breaks %j', (spec, gone, broken) => {
    const s = story(spec);
    const a = s.job('a');
    const pod = s.pod(a);
    s.change(a, ({ spec }) => (spec.suspend = true));
    s.startDeleting(pod);
    if (gone) s.remove(pod);
    s.change(a, ({ spec }) => (spec.suspend = false));
    expect(s.broken()).toEqual(broken);
  });
});

describe('8. silence', () => {
  const refusals = [{ request: 'list pods', from: 0, until: 60_000, times: 30 }];
  const block = (s, message) =>
    s.change(s.set, ({ status }) => (status.conditions = [{ type: 'Blocked', status: 'True', message }]));

  test('a lasting refusal must be named, on the JobSet or to whoever asks', () => {
    const s = story();
    s.job('a');
    expect(s.broken({ refusals })).toEqual([8]);
    expect(s.broken({ refusals, told: ['cannot list pods: forbidden'] })).toEqual([]);
    block(s, 'cannot list pods: forbidden');
    expect(s.broken({ refusals })).toEqual([]);
  });

  test('a failure must be decided, and an old Job that lingers must be named', () => {
    const s = story(blocking);
    const a = s.fail(s.job('a'));
    expect(s.broken()).toContain(8);
    s.restart();
    s.startDeleting(s.release(a));
    expect(s.broken()).toEqual([8]);
    block(s, '1 old pod is terminating');
    expect(s.broken()).toEqual([]);
  });
});

test('10. a JobSet is not Completed by a pod that exited with 0 after it was told to stop', () => {
  const broken = (deletionTimestamp?: string) => {
    const s = story();
    const job = s.job('a');
    const metadata = {
      name: 'p',
      labels: job.metadata.labels,
      finalizers: ['tracking'],
      deletionTimestamp,
      ownerReferences: [{ uid: job.metadata.uid, controller: true }],
    };
    s.change(s.add('Pod', metadata, { status: { phase: 'Running' } }), ({ status }) => (status.phase = 'Succeeded'));
    s.succeed(job);
    s.change(s.set, ({ status }) => (status.terminalState = 'Completed'));
    return s.broken().includes(10);
  };
  expect([broken(), broken('2030-01-01T00:00:00Z')]).toEqual([false, true]);
});
