/** One scenario that makes nearly every kind of write, and must end alike whatever is done to it on the way. */
import { expect } from '@jest/globals';
import { jobSet, POOL_LABEL } from './manifests.js';
import type { Run } from './run.js';
import type { Scene } from './scene.js';
import { QUIET_MS } from './site.js';

const claim = {
  metadata: { name: 'data' },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
};

// No volume would ever be bound to the claim, so the role that mounts it has no Jobs.
const mounting = {
  containers: [{ name: 'main', image: 'busybox', volumeMounts: [{ name: 'data', mountPath: '/d' }] }],
};

interface Variation {
  /** Further fields of the JobSet's spec. */
  spec?: object;
  /** Runs before each step that the workers must answer. */
  beforeStep?: (step: 'suspend' | 'resume' | 'fail' | 'succeed' | 'finish') => unknown;
}

export async function wholeLife({ submit }: Scene, { spec, beforeStep }: Variation = {}) {
  const run = await submit(
    jobSet(
      {
        early: { ttlSecondsAfterFinished: 0 },
        late: { pod: { nodeSelector: { [POOL_LABEL]: 'a' } } },
        reader: { replicas: 0, pod: mounting },
      },
      {
        failurePolicy: { maxRestarts: 3, restartStrategy: 'BlockingRestart' },
        volumeClaimPolicies: [{ templates: [claim] }],
        ...spec,
      },
    ),
  );
  await run.untilReady();

  await beforeStep?.('suspend');
  await run.workflow.signal('suspend');
  await run.untilSuspended();

  await beforeStep?.('resume');
  await run.edit(({ spec }) => {
    spec.suspend = false;
    spec.replicatedJobs[1].template.spec.template.spec.nodeSelector = { [POOL_LABEL]: 'b' };
  });
  await run.untilReady();

  await beforeStep?.('fail');
  await run.fail('late');
  await run.untilAttempt(1);

  await beforeStep?.('succeed');
  await run.succeed('early');
  await run.untilGone('early');

  await beforeStep?.('finish');
  await run.succeed('late');
  await expectUndisturbedEnd(run);
  return run;
}

async function expectUndisturbedEnd(run: Run) {
  const idle = { ready: 0, active: 0, suspended: 0, failed: 0 };
  const end = {
    terminalState: 'Completed',
    restarts: 1,
    restartsCountTowardsMax: 1,
    replicatedJobsStatus: [
      { name: 'early', ...idle, succeeded: 1 },
      { name: 'late', ...idle, succeeded: 1 },
      { name: 'reader', ...idle, succeeded: 0 },
    ],
  };
  expect(await run.result()).toMatchObject(end);
  await run.untilQuiet(QUIET_MS);
  const { status } = run.object;
  expect(status).toMatchObject(end);
  expect(status.conditions.filter((c) => c.status === 'True').map((c) => c.type)).toEqual(['Completed']);
  const created = run.scene.stream.changes.filter(({ kind, type }) => type === 'ADDED' && kind !== 'Pod');
  expect(created.map(({ kind, object }) => `${kind} ${object.metadata.name}`).sort()).toEqual([
    'Claim data-js',
    'Job js-early-0',
    'Job js-early-0',
    'Job js-late-0',
    'Job js-late-0',
    'JobSet js',
    'Service js',
  ]);
}
