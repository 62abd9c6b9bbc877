/** The behaviours that the project exists for. They run on an ordinary worker, and on one that always continues as new. */
import { expect } from '@jest/globals';
import { EXECUTION_ATTEMPT_ANNOTATION, Label } from '../../model/api/names.js';
import type { Cascade } from '../../model/api/requests.js';
import { withoutNulls } from '../../model/json.js';
import { jobSet, POOL_LABEL } from './manifests.js';
import { attemptOf, countersOf, hasFailed, holds, isDeleting, isReady, isTracked, jobAttemptOf } from './objects.js';
import { courseOf, first, firstCreated, lastTrace } from './order.js';
import type { Run } from './run.js';
import type { Scene } from './scene.js';

/** A role whose pods outlive their deletion until `letStop`. */
export const SLOW_TO_STOP = { simulate: { 'stop-after': 'forever' }, pod: { terminationGracePeriodSeconds: 600 } };

export const letStop = (run: Run, target?: string) => run.simulate(target, { 'stop-after': '0s' });

export const blocking = (maxRestarts = 1) => ({ failurePolicy: { maxRestarts, restartStrategy: 'BlockingRestart' } });

export const uidsOf = (objects) => objects.map(({ metadata }) => metadata.uid).sort();

/** All five fields that Kueue sets on admission, as `jobSet` takes them in `pod`. */
export const admittedTo = (pool: string) => ({
  labels: { [`flavor-${pool}`]: 'yes' },
  annotations: { [`flavor-${pool}`]: 'yes' },
  nodeSelector: { [POOL_LABEL]: pool, ...(pool === 'a' && { 'kubernetes.io/os': 'linux' }) },
  tolerations: [{ key: `flavor-${pool}`, operator: 'Exists' }],
  schedulingGates: [{ name: `example.com/flavor-${pool}` }],
});

/** Like `submit`, but with the real `kubectl apply`, which needs its own record to remove a field later. */
export async function applied({ door, submit, kubectl, follow }: Scene, manifest) {
  if (door === 'client') return submit(manifest);
  await kubectl(['apply', '-f', '-'], { input: manifest });
  return follow(manifest.metadata.name);
}

/** Starts a blocking restart, and holds it where only the pod of `slow` is left of the old attempt. */
export async function heldAtBarrier({ submit }: Scene, slow: object = SLOW_TO_STOP) {
  const run = await submit(jobSet({ quick: { replicas: 2 }, slow }, blocking()));
  await run.untilReady();
  await run.fail('quick');
  await run.untilGone('quick');
  await run.until(() => run.pods('slow').some(isDeleting));
  return run;
}

async function blockingRestart(scene: Scene) {
  const run = await heldAtBarrier(scene);
  expect(run.job('slow').metadata.finalizers).toContain('foregroundDeletion');
  expect(await run.status()).toMatchObject({ state: 'Restarting', restarts: 1 });
  await letStop(run);
  await run.untilReady();
  await run.untilCondition('RestartingJobSet', 'False');
  await run.succeed();

  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1, restartsCountTowardsMax: 1 });
  expect(first(run, 'JobSet', undefined, (js) => js.status?.restarts)).toBeLessThan(
    first(run, 'Job', undefined, isDeleting),
  );
  expect(firstCreated(run, undefined, 1)).toBeGreaterThan(lastTrace(run));
  expect(run.timesCreated()).toBe(6);
  expect(courseOf(run, 'RestartingJobSet')).toEqual(['True DefaultFailurePolicy', 'False JobsReady']);
}

async function recreate({ submit }: Scene) {
  const run = await submit(
    jobSet({ quick: {}, slow: SLOW_TO_STOP }, { failurePolicy: { maxRestarts: 1, restartStrategy: 'Recreate' } }),
  );
  await run.untilReady();
  await run.fail('quick');
  await run.untilAttempt(1);
  await run.untilReady('quick');
  expect(run.jobs('slow').map(attemptOf)).toEqual([0]);
  await run.until(() => run.pods('slow').some(isDeleting));
  await letStop(run);
  await run.succeed();

  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1, restartsCountTowardsMax: 1 });
  for (const role of ['quick', 'slow']) expect(firstCreated(run, role, 1)).toBeGreaterThan(lastTrace(run, role));
  expect(run.timesCreated()).toBe(4);
}

async function removedByTtl({ submit }: Scene) {
  const run = await submit(jobSet({ early: { replicas: 2, ttlSecondsAfterFinished: 0 }, late: {} }));
  await run.succeed('early');
  await run.untilGone('early');
  await run.succeed('late');

  expect(await run.result()).toMatchObject({ replicatedJobsStatus: [{ succeeded: 2 }, { succeeded: 1 }] });
  expect(run.timesCreated('early')).toBe(2);
  expect(first(run, 'JobSet', undefined, (js) => countersOf(js, 'early')?.succeeded)).toBeLessThan(
    first(run, 'Job', 'early', (job, type) => type === 'DELETED' || !isTracked(job)),
  );
}

async function exactResume(scene: Scene) {
  const manifest = (pod, suspend) => jobSet({ a: { replicas: 2, pod } }, { suspend });
  const run = await applied(scene, manifest({}, true));
  await run.until((js) => countersOf(js, 'a')?.suspended === 2);
  const uids = uidsOf(run.jobs());
  const original = run.job('a').spec.template;

  for (const [execution, pod] of [admittedTo('a'), admittedTo('b'), {}].entries()) {
    await run.apply(manifest(pod, true));
    await run.resume();
    await run.until((js) => countersOf(js, 'a')?.active === 2 && run.pods().length === 2);
    const { labels, annotations, ...spec } = pod as any;
    expect(withoutNulls(run.job('a').spec.template)).toEqual({
      metadata: {
        labels: { ...original.metadata.labels, ...labels },
        annotations: {
          ...original.metadata.annotations,
          ...annotations,
          [EXECUTION_ATTEMPT_ANNOTATION]: `${execution}`,
        },
      },
      spec: { ...original.spec, ...spec },
    });
    expect(run.pods().map((each) => each.spec.nodeSelector)).toEqual([spec.nodeSelector, spec.nodeSelector]);
    if (!labels) break;
    await run.suspend();
    await run.untilSuspended();
    await run.until(() => run.pods().length === 0);
    if (labels['flavor-a']) await run.apply(manifest({}, true));
  }

  expect(uidsOf(run.jobs())).toEqual(uids);
  await run.succeed();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 0 });
  expect(courseOf(run, 'Suspended')).toEqual(Array(3).fill(['True SuspendedJobs', 'False ResumeJobs']).flat());
}

export async function untilNothingIsLeft(run: Run) {
  await run.untilDeleted();
  await run.until(() => run.scene.stream.existing('Service').length === 0);
}

const deletion = (cascade: Cascade) => async (scene: Scene) => {
  const run = await scene.submit(jobSet({ a: { replicas: 3 } }, blocking()));
  await run.untilReady();
  await run.succeed('a-0');
  await run.delete(cascade);
  await untilNothingIsLeft(run);
  expect(await run.result()).toMatchObject({ state: 'Deleted', restarts: 0 });
  expect(run.timesCreated()).toBe(3);
};

async function orphaning({ submit, stream }: Scene) {
  const run = await submit(jobSet({ a: { replicas: 2 } }));
  await run.untilReady();
  const pods = uidsOf(run.pods());
  await run.delete('orphan');
  expect(await run.result()).toMatchObject({ state: 'Deleted' });
  await run.until(() => run.gone && !run.jobs().some(isTracked));
  await stream.catchUp();
  expect(run.jobs().filter((job) => isReady(job) && !isDeleting(job))).toHaveLength(2);
  expect(uidsOf(run.pods().filter((pod) => !isDeleting(pod)))).toEqual(pods);
}

async function dependencies({ submit }: Scene) {
  const run = await submit(
    jobSet(
      {
        load: { replicas: 2 },
        serve: { dependsOn: { load: 'Complete' }, simulate: { 'ready-after': 'never' } },
        train: { dependsOn: { load: 'Complete', serve: 'Ready' } },
      },
      { failurePolicy: { maxRestarts: 1 } },
    ),
  );
  for (const attempt of [0, 1]) {
    const ofAttempt = (object) => attemptOf(object) === attempt;
    await run.untilAttempt(attempt);
    await run.succeed('load-0');
    await run.until((js) => countersOf(js, 'load')?.succeeded === 1);
    await run.succeed('load-1');
    await run.until((js) => countersOf(js, 'serve')?.active === 1 && run.pods('serve').some(ofAttempt));
    await run.simulate('serve', { 'ready-after': '0s' });
    await run.untilReady();

    const loaded = first(run, 'Job', 'load-1', (job) => ofAttempt(job) && holds(job, 'SuccessCriteriaMet'));
    const serving = first(run, 'Job', 'serve', (job) => ofAttempt(job) && isReady(job));
    expect(firstCreated(run, 'serve', attempt)).toBeGreaterThan(loaded);
    expect(firstCreated(run, 'train', attempt)).toBeGreaterThan(serving);
    if (attempt === 0) await run.fail('train');
  }
  await run.succeed();
  expect(await run.result()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
  expect(run.timesCreated()).toBe(8);
}

async function restartJob({ submit }: Scene) {
  const rules = [{ action: 'RestartJob', targetReplicatedJobs: ['workers'] }];
  const run = await submit(
    jobSet({ driver: {}, workers: { replicas: 2 } }, { failurePolicy: { maxRestarts: 3, rules } }),
  );
  const failWorker = async (counts: number[]) => {
    await run.fail('workers-1');
    await run.until((js) => String(countersOf(js, 'workers')?.jobRestarts) === String(counts));
    await run.untilReady();
  };
  await run.untilReady();
  expect(run.counters('workers')).not.toHaveProperty('jobRestarts');

  await failWorker([0, 1]);
  expect([run.timesCreated('workers-1'), run.timesCreated(), run.object.status.restarts]).toEqual([2, 4, 0]);
  expect(run.pods('workers-1')[0].metadata.labels).toMatchObject({ [Label.attempt]: '0', [Label.jobAttempt]: '1' });
  expect(run.condition('RestartingJobSet')).toBeUndefined();
  await run.untilEvent('RestartJobFailurePolicyAction');

  await run.fail('driver');
  await run.untilAttempt(1);
  await run.untilReady();
  expect(jobAttemptOf(run.job('workers-1'))).toBe(1);
  await failWorker([0, 2]);

  await run.fail('workers-0');
  expect(await run.result()).toMatchObject({
    terminalState: 'Failed',
    restarts: 1,
    restartsCountTowardsMax: 1,
    replicatedJobsStatus: [{}, { failed: 1, jobRestarts: [0, 2], jobRestartsCountTowardsMax: [0, 2] }],
  });
  expect(run.condition('Failed').reason).toBe('ReachedMaxRestarts');
  expect(hasFailed(run.job('workers-0'))).toBe(true);
}

/** The five behaviours, which hold through either door. */
export const CORE_SCENARIOS = {
  'BlockingRestart creates nothing until every Job and pod of the old attempt is gone': blockingRestart,
  'Recreate replaces each Job as soon as it is gone': recreate,
  'a Job removed by its TTL stays counted, and is not run again': removedByTtl,
  'a resumed Job has the present template and nothing of an earlier one, and keeps its UID': exactResume,
  'deletion in the foreground recreates nothing and leaves nothing': deletion('foreground'),
  'deletion in the background recreates nothing and leaves nothing': deletion('background'),
  'orphan deletion leaves the Jobs running, without our finalizer': orphaning,
};

export const POLICY_SCENARIOS = {
  'dependsOn holds a role back in each attempt': dependencies,
  'RestartJob restarts one Job alone, and shares the budget with whole restarts': restartJob,
};
