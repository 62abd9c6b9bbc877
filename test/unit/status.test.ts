import fc from 'fast-check';
import { expect, test } from '@jest/globals';
import { withDefaults } from '../../model/api/defaults.js';
import { openLedger } from '../../model/state/annotation.js';
import { childJobs } from '../../model/state/child-jobs.js';
import { keyOf } from '../../model/state/job-view.js';
import { nextStatus, NO_STATUS } from '../../model/state/status.js';
import { jobSet } from '../support/manifests.js';

const LEDGER = { restarts: 0, restartsCountTowardsMax: 0, round: 0, roles: [], ranMs: 0 };
const restarting = { reason: 'FailurePolicy_r', message: '' };
const blocked = { reason: 'JobCreationFailed', message: 'quota' };
const completed = { state: 'Completed', reason: 'AllJobsCompleted', message: '' };
const failed = { state: 'Failed', reason: 'ReachedMaxRestarts', message: '' };

function situation({ suspend, inOrder, blocked, refusedEdit, ...ledger }: any) {
  const startupPolicy = { startupPolicyOrder: inOrder ? 'InOrder' : 'AnyOrder' } as const;
  return {
    spec: withDefaults({ suspend, startupPolicy }, 'js'),
    ledger: openLedger({ ...LEDGER, ...ledger }),
    roles: [],
    blocked,
    refusedEdit,
  };
}

/** The status after these situations, a second apart. */
const after = (situations) =>
  situations.reduce((status, each, second) => nextStatus(status, situation(each), second * 1000).status, NO_STATUS);

const IN_PROGRESS = 'InOrderStartupPolicyInProgress';
const STARTED = 'InOrderStartupPolicyCompleted';

// prettier-ignore
test.each([
  ['a plain run', [{}, { started: true }], []],
  ['a suspension', [{ suspend: true }], ['Suspended True SuspendedJobs']],
  ['a resume', [{ suspend: true }, {}], ['Suspended False ResumeJobs']],
  ['a restart', [{ restarting }], ['RestartingJobSet True FailurePolicy_r']],
  ['a recovery and then the end', [{ restarting }, {}, { end: completed }], ['RestartingJobSet False JobsReady', 'Completed True AllJobsCompleted']],
  ['a failure in a restart', [{ restarting }, { restarting, end: failed }], ['RestartingJobSet False JobSetFailed', 'Failed True ReachedMaxRestarts']],
  ['success in a restart', [{ restarting }, { restarting, end: completed }], ['RestartingJobSet False JobSetCompleted', 'Completed True AllJobsCompleted']],
  ['a suspension in a restart', [{ restarting }, { suspend: true }], ['RestartingJobSet False JobSetSuspended', 'Suspended True SuspendedJobs']],
  ['a start in order', [{ inOrder: true }, { inOrder: true, started: true }], [`StartupPolicyInProgress False ${IN_PROGRESS}`, `StartupPolicyCompleted True ${STARTED}`]],
  ['a second start in order', [{ inOrder: true, started: true }, { inOrder: true }], [`StartupPolicyCompleted False ${STARTED}`, `StartupPolicyInProgress True ${IN_PROGRESS}`]],
  ['a stuck step that goes through', [{ blocked }, {}], ['Blocked False Unblocked']],
  ['a refused edit', [{ refusedEdit: 'no' }], ['EditRefused True InvalidEdit']],
])('the conditions after %s', (_, situations, expected) => {
  expect(after(situations).conditions.map(({ type, status, reason }) => `${type} ${status} ${reason}`)).toEqual(expected);
});

test('in any history, conditions keep to their rules', () => {
  const fields = { suspend: true, started: true, restarting, blocked, refusedEdit: 'no' };
  const moment = fc.subarray(Object.entries(fields)).map((entries) => Object.fromEntries(entries));
  const histories = fc.array(moment, { minLength: 1 });
  const property = fc.property(histories, fc.boolean(), fc.constantFrom(completed, failed), (moments, inOrder, end) => {
    let before = NO_STATUS;
    for (const [second, each] of [...moments, { ...moments.at(-1), end }].entries()) {
      const now = situation({ ...each, inOrder });
      const { status, notices } = nextStatus(before, now, second * 1000);
      const old = (type) => before.conditions.find((condition) => condition.type === type);
      const changed = status.conditions.filter(({ type, status: value }) => old(type)?.status !== value);
      expect(notices.map(({ reason }) => reason).sort()).toEqual(changed.map(({ reason }) => reason).sort());
      for (const condition of status.conditions) {
        if (!old(condition.type)) expect(condition.status).toBe('True');
        expect(Date.parse(condition.lastTransitionTime) === second * 1000).toBe(changed.includes(condition));
      }
      expect(nextStatus(status, now, 99_000)).toEqual({ status, notices: [] });
      before = status;
    }
    const holding = before.conditions.filter(({ status }) => status === 'True').map(({ type }) => type);
    expect(holding.filter((type) => type !== 'Suspended' && type !== 'StartupPolicyCompleted')).toEqual([end.state]);
    expect(before.terminalState).toBe(end.state);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('the counters cover every role, and only unfinished Jobs of the present attempt', () => {
  const spec = withDefaults(jobSet({ w: { replicas: 6 }, idle: { replicas: 0 } }).spec, 'js');
  const running = { active: true, ready: true };
  const states = [
    running,
    { active: true },
    { suspended: true },
    { ...running, succeeded: true },
    { ...running, attempt: 0 },
  ];
  const views = states.map((state, index): any => ({ role: 'w', index, attempt: 1, jobAttempt: 0, ...state }));
  const ledger = openLedger({ ...LEDGER, restarts: 1, roles: [{ name: 'w', succeeded: '3', failed: '5' }] });
  const { roles, leftovers } = childJobs(spec, ledger, new Map(views.map((view) => [keyOf(view), view])));
  expect(roles.map(({ status }) => status)).toEqual([
    { name: 'w', ready: 1, active: 2, suspended: 1, succeeded: 1, failed: 1 },
    { name: 'idle', ready: 0, active: 0, suspended: 0, succeeded: 0, failed: 0 },
  ]);
  expect(leftovers).toEqual([views[4]]);
});
