/** Each policy as a transcript, played in the simulator. A line with `>` is done to the JobSet; the rest follows. */
import { describe, expect, test } from '@jest/globals';
import { loadSimulator } from '../simulator/bundle.js';
import { free } from '../support/gang.js';
import { IN_PLACE_JOB, jobSet } from '../support/manifests.js';

const simulator = await loadSimulator();

/** Reads, checkpoints, and writes of the counters depend on how the news falls. */
const ROUTINE = /^(take up|read the|check the last run|cancel this run|create the Service and claims|save a checkpoint|record the status$|> wait 0?5s$)/;

type Check = (played: typeof simulator) => Promise<void>;
const checks = new Map<string, Check>();

/** `more` has the script's other settings, and what the workflow's result must hold. */
function scenario(name: string, manifest: object, text: string, { result: wanted, ...more }: any = {}) {
  const check: Check = async ({ transcriptOf }) => {
    const lines = text.trim().split(/\n\s*/);
    const actions = lines.flatMap((line) => (line.startsWith('> ') ? [line.slice(2), 'wait 5s'] : []));
    const { log, breaches, result } = await transcriptOf({ manifest, actions: ['stop-pods-in 500ms', 'wait 5s', ...actions], ...more });
    expect(breaches).toEqual([]);
    // A step that is tried again is told once.
    const told = log.slice(1).filter((line) => !ROUTINE.test(line));
    expect(told.filter((line, i) => line !== told[i - 1] || line.startsWith('>'))).toEqual(lines);
    if (wanted) expect(result).toMatchObject(wanted);
  };
  checks.set(name, check);
  test(name, () => check(simulator));
}

const two = { a: {}, b: {} };
const policy = (failurePolicy, options?) => ({ failurePolicy: { maxRestarts: 1, ...failurePolicy }, options });
const blocking = { restartStrategy: 'BlockingRestart' };

describe('the success policy', () => {
  scenario('All waits for every Job, and a Job that its TTL removed stays counted', jobSet({ a: { ttlSecondsAfterFinished: 0 }, b: {} }), `
    attempt 0: create 2 Jobs
    > succeed a
    attempt 0: release 1 Job
    > succeed b
    record the end: Completed, AllJobsCompleted
    attempt 0: release 1 Job
    = Completed`);

  scenario('Any ends with the first, and stops the rest', jobSet(two, { successPolicy: { operator: 'Any' } }), `
    attempt 0: create 2 Jobs
    > succeed a
    record the end: Completed, AllJobsCompleted
    attempt 0: delete 1 Job
    attempt 0: release 1 Job
    = Completed`);
});

describe('the failure policy', () => {
  scenario('with none, a failure is the end', jobSet(two), `
    attempt 0: create 2 Jobs
    > fail a
    record the end: Failed, FailedJobs
    attempt 0: delete 1 Job
    attempt 0: release 1 Job
    = FailedJobs`);

  scenario('a blocking restart is recorded first, and passes the barrier; then the budget is spent', jobSet(two, policy(blocking)), `
    attempt 0: create 2 Jobs
    > fail all
    record the restart into attempt 1
    attempt 1: delete 2 old Jobs
    attempt 1: confirm that the old pods are gone
    attempt 1: create 2 Jobs
    > fail b
    record the end: Failed, ReachedMaxRestarts
    attempt 1: delete 1 Job
    attempt 1: release 1 Job
    = ReachedMaxRestarts`);

  scenario('with no policy at all, a restart waits for every old pod', jobSet(two), `
    attempt 0: create 2 Jobs
    > signal restart
    record the restart into attempt 1
    attempt 1: delete 2 old Jobs
    attempt 1: confirm that the old pods are gone
    attempt 1: create 2 Jobs`);

  scenario('under Recreate each Job comes back once it is gone', jobSet(two, policy({ restartStrategy: 'Recreate' })), `
    attempt 0: create 2 Jobs
    > stop-pods-in 8s
    > fail a
    record the restart into attempt 1
    attempt 1: delete 2 old Jobs
    attempt 1: create 1 Job
    attempt 1: see which old pods are left
    > wait 1s
    attempt 1: see which old pods are left
    attempt 1: create 1 Job`);

  scenario('a rule restarts one Job alone, or fails the JobSet', jobSet(two, policy({ rules: [{ action: 'RestartJob', targetReplicatedJobs: ['a'] }, { action: 'FailJobSet' }] })), `
    attempt 0: create 2 Jobs
    > fail a
    record which Jobs are to be replaced
    attempt 0: delete 1 old Job
    attempt 0: create 1 Job
    > fail b
    record the end: Failed, FailJobSetFailurePolicyAction
    attempt 0: delete 1 Job
    attempt 0: release 1 Job
    = FailJobSetFailurePolicyAction`);
});

describe('the order of roles', () => {
  scenario('a role waits for the one that it depends on', jobSet({ a: {}, b: { dependsOn: { a: 'Complete' } } }), `
    attempt 0: create 1 Job
    > succeed a
    attempt 0: create 1 Job
    attempt 0: release 1 Job`);

  scenario('InOrder applies to a resume', jobSet(two, { suspend: true, startupPolicy: { startupPolicyOrder: 'InOrder' } }), `
    attempt 0: create 2 Jobs
    > resume
    attempt 0: resume 1 Job`);
});

describe('a suspension', () => {
  scenario('under BlockingRestart a resume waits for the pods', jobSet(two, policy(blocking)), `
    attempt 0: create 2 Jobs
    > stop-pods-in 13s
    > signal suspend
    suspend the JobSet
    attempt 0: suspend 2 Jobs
    > resume
    record the resume
    attempt 0: see which old pods are left
    > wait 1s
    attempt 0: see which old pods are left
    attempt 0: resume 2 Jobs`);

  scenario('Recreate keeps no Jobs, and spends no restart', jobSet(two, { options: { 'suspend-strategy': 'Recreate' } }), `
    attempt 0: create 2 Jobs
    > suspend
    record which Jobs are to be replaced
    attempt 0: delete 2 old Jobs
    attempt 0: confirm that the old pods are gone
    > resume
    record the resume
    attempt 0: create 2 Jobs`);
});

describe('the recovery controls', () => {
  scenario('a backoff follows the barrier', jobSet({ a: {} }, policy(blocking, { 'restart-backoff': '1m' })), `
    attempt 0: create 1 Job
    > fail a
    record the restart into attempt 1
    attempt 1: delete 1 old Job
    attempt 1: confirm that the old pods are gone
    > wait 45s
    > wait 1s
    attempt 1: create 1 Job`);

  scenario('a suspension is no running time', jobSet({ a: {} }, { options: { deadline: '1m' } }), `
    attempt 0: create 1 Job
    > suspend
    attempt 0: suspend 1 Job
    > wait 1h
    > resume
    record the resume
    attempt 0: resume 1 Job
    > wait 40s
    > wait 1s
    record the end: Failed, DeadlineExceeded
    attempt 0: delete 1 Job
    = DeadlineExceeded`);

  scenario('activeDeadlineSeconds starts over with a resume and with a restart', jobSet({ a: {} }, { ...policy(blocking), activeDeadlineSeconds: 60 }), `
    attempt 0: create 1 Job
    > wait 40s
    > suspend
    attempt 0: suspend 1 Job
    > wait 1h
    > resume
    record the resume
    attempt 0: resume 1 Job
    > wait 40s
    > fail a
    record the restart into attempt 1
    attempt 1: delete 1 old Job
    attempt 1: confirm that the old pods are gone
    attempt 1: create 1 Job
    > wait 45s
    > wait 3s
    record the end: Failed, DeadlineExceeded
    attempt 1: delete 1 Job
    = DeadlineExceeded`);

  scenario('activeDeadlineSeconds runs on through a RestartJob', jobSet({ a: {} }, { ...policy({ rules: [{ action: 'RestartJob' }] }), activeDeadlineSeconds: 60 }), `
    attempt 0: create 1 Job
    > wait 40s
    > fail a
    record which Jobs are to be replaced
    attempt 0: delete 1 old Job
    attempt 0: create 1 Job
    > wait 3s
    record the end: Failed, DeadlineExceeded
    attempt 0: delete 1 Job
    = DeadlineExceeded`);

  scenario('past activeDeadlineSeconds a success still counts', jobSet({ a: {} }, { activeDeadlineSeconds: 20 }), `
    attempt 0: create 1 Job
    > crash 30s
    > succeed a
    > wait 40s
    record the end: Completed, AllJobsCompleted
    attempt 0: release 1 Job
    = Completed`);

  scenario('past activeDeadlineSeconds a failure restarts nothing', jobSet({ a: {} }, { ...policy(blocking), activeDeadlineSeconds: 20 }), `
    attempt 0: create 1 Job
    > crash 30s
    > fail a
    > wait 40s
    record the end: Failed, DeadlineExceeded
    = DeadlineExceeded`);

  scenario('a Job that does not start fails', jobSet({ a: {} }, { suspend: true, options: { 'startup-timeout': '30s' } }), `
    attempt 0: create 1 Job
    > starve
    > resume
    attempt 0: resume 1 Job
    > wait 30s
    find out why a Job is not ready
    record the end: Failed, FailedJobs
    attempt 0: delete 1 Job
    = FailedJobs`);

  scenario('a pod that does not stop holds the barrier until it may be forced', jobSet(two, policy(blocking)), `
    attempt 0: create 2 Jobs
    > stop-pods-in 24h
    > fail a
    record the restart into attempt 1
    attempt 1: delete 2 old Jobs
    attempt 1: see which old pods are left
    > wait 1m
    attempt 1: see which old pods are left
    > set force-delete-after 1s
    attempt 1: see which old pods are left
    attempt 1: confirm that the old pods are gone
    attempt 1: create 2 Jobs`);
});

describe('a long run', () => {
  scenario('a hang is confirmed, and then is a failure like any other', jobSet({ a: {} }, policy(blocking, { 'progress-timeout': '40s' })), `
    attempt 0: create 1 Job
    > wait 2m
    > hang
    > wait 40s
    confirm that there is no progress
    record the restart into attempt 1
    attempt 1: delete 1 old Job
    attempt 1: confirm that the old pods are gone
    attempt 1: create 1 Job`);

  scenario('an outage, a broken or rotated log and a wrong clock are no hang', jobSet({ a: {} }, policy({}, { 'progress-timeout': '40s', 'node-failure-timeout': '10s' })), `
    attempt 0: create 1 Job
    > skew-clocks -1h
    > stop-api-server 1m
    > wait 1m
    > break-logs 1m
    > wait 1m
    > rotate-logs
    > blip-node n0
    > stop-temporal 1m
    > wait 1m
    > crash 1m
    > wait 2m`);

  scenario('a node is lost once its time is up', jobSet({ a: {} }, { options: { 'node-failure-timeout': '10s' } }), `
    attempt 0: create 1 Job
    > lose-node n0 20s
    > wait 6s
    confirm that a node is lost
    record the end: Failed, FailedJobs
    attempt 0: delete 1 Job
    = FailedJobs`);

  scenario('a node that is back before the workflow hears of it is not lost', jobSet({ a: {} }, { options: { 'node-failure-timeout': '10s' } }), `
    attempt 0: create 1 Job
    > lose-node n0 11s
    > stop-temporal 20s
    > break-signals late
    > wait 20s
    confirm that a node is lost`);

  scenario('a mistyped option leaves those in force as they are, also for the next worker', jobSet({ a: {} }, { options: { 'progress-timeout': '40s' } }), `
    attempt 0: create 1 Job
    > set progress-timeout 2min
    > upgrade 1s
    read what the last run knew
    > hang
    > wait 1m
    confirm that there is no progress
    record the end: Failed, FailedJobs
    attempt 0: delete 1 Job
    = FailedJobs`);

  scenario('old restarts drop out of the window, and a crash loop still ends', jobSet({ a: {} }, policy({ restartStrategy: 'Recreate' }, { 'restart-window': '1m' })), `
    attempt 0: create 1 Job
    > fail a
    record the restart into attempt 1
    attempt 1: delete 1 old Job
    attempt 1: create 1 Job
    > wait 1m
    > fail a
    record the restart into attempt 2
    attempt 2: delete 1 old Job
    attempt 2: create 1 Job
    > fail a
    record the end: Failed, ReachedMaxRestarts
    find the cause of the failure
    attempt 2: release 1 Job
    = ReachedMaxRestarts`);

  scenario('a hold stops the Jobs, and ends with a restart or with the failure that it put off', jobSet(two, { options: { 'hold-on-failure': '1m' } }), `
    attempt 0: create 2 Jobs
    > fail a
    record the hold: FailedJobs
    attempt 0: delete 2 old Jobs
    attempt 0: confirm that the old pods are gone
    > restart-with v2
    record the restart into attempt 1
    attempt 1: confirm that the old pods are gone
    attempt 1: create 2 Jobs
    > fail b
    record the hold: FailedJobs
    attempt 1: delete 2 old Jobs
    attempt 1: confirm that the old pods are gone
    > wait 1m
    record the end: Failed, FailedJobs
    = FailedJobs`);

  scenario('the hook is asked behind the barrier', jobSet({ a: {} }, policy(blocking, { 'recovery-hook': 'check' })), `
    attempt 0: create 1 Job
    > fail a
    record the restart into attempt 1
    attempt 1: delete 1 old Job
    attempt 1: confirm that the old pods are gone
    recovery hook check, after attempt 0
    record the hook's answer
    attempt 1: create 1 Job`);
});

describe('what is done from outside', () => {
  scenario('a restart by hand needs no budget, and a cancellation stops the JobSet', jobSet({ a: {} }), `
    attempt 0: create 1 Job
    > signal restart
    record the restart into attempt 1
    attempt 1: delete 1 old Job
    attempt 1: confirm that the old pods are gone
    attempt 1: create 1 Job
    > signal cancel
    record the end: Failed, Stopped
    attempt 1: delete 1 Job
    = the JobSet was stopped`);

  scenario('a Job that is deleted comes back, but not once its JobSet is', jobSet({ a: {} }), `
    attempt 0: create 1 Job
    > delete-job a Foreground
    attempt 0: release 1 Job
    attempt 0: create 1 Job
    > delete Foreground
    = Deleted`);
});

describe('a restart in place', () => {
  const inPlace = (roles, maxRestarts = 1, options = {}) =>
    jobSet(Object.fromEntries(Object.entries<any>(roles).map(([name, role]) => [name, { ...IN_PLACE_JOB, ...role }])), policy({ maxRestarts, restartStrategy: 'InPlaceRestart' }, options));

  scenario('keeps the Jobs, and spends the budget', inPlace(two), `
    attempt 0: create 2 Jobs
    > fail-command a
    record the restart in place
    find the cause of the failure
    > fail-command all
    record the end: Failed, ReachedMaxRestarts
    attempt 0: delete 2 Jobs
    = ReachedMaxRestarts`);

  scenario('becomes a blocking one when its time is up, and counts once', inPlace(two, 1, { 'in-place-timeout': '20s' }), `
    attempt 0: create 2 Jobs
    > lose-node n0 30s
    > fail-command a
    record the restart in place
    find the cause of the failure
    > wait 30s
    record the restart into attempt 1
    attempt 1: delete 2 old Jobs
    attempt 1: see which old pods are left
    attempt 1: confirm that the old pods are gone
    attempt 1: create 2 Jobs`);

  scenario('is not charged again for a Job that fails meanwhile', inPlace(two, 1), `
    attempt 0: create 2 Jobs
    > lose-node n0 30s
    > fail-command a
    record the restart in place
    find the cause of the failure
    > fail b
    record the restart into attempt 1
    attempt 1: delete 2 old Jobs
    attempt 1: see which old pods are left`);

  scenario('waits for no role that is held back or has finished, and neither spends anything', inPlace({ a: {}, b: { dependsOn: { a: 'Complete' } } }), `
    attempt 0: create 1 Job
    > succeed a
    attempt 0: create 1 Job
    attempt 0: release 1 Job
    > fail-command b
    record the restart in place
    find the cause of the failure
    > succeed b
    record the end: Completed, AllJobsCompleted
    attempt 0: release 1 Job
    = Completed`);

  scenario('cannot bring back a rank that has finished', inPlace({ a: { replicas: 2 } }), `
    attempt 0: create 2 Jobs
    > succeed a-0
    attempt 0: release 1 Job
    > fail-command a-1
    record the restart in place
    find the cause of the failure
    record the restart into attempt 1
    attempt 1: delete 2 old Jobs
    attempt 1: confirm that the old pods are gone
    attempt 1: create 2 Jobs`);

  scenario('is not charged for a resume', inPlace(two, 0), `
    attempt 0: create 2 Jobs
    > suspend
    attempt 0: suspend 2 Jobs
    > resume
    record the resume
    attempt 0: resume 2 Jobs
    > succeed a
    attempt 0: release 1 Job
    > succeed b
    record the end: Completed, AllJobsCompleted
    attempt 0: release 1 Job
    = Completed`);

  scenario('is tried first for a hang, and the next hang gets new pods', inPlace(two, 2, { 'progress-timeout': '40s' }), `
    attempt 0: create 2 Jobs
    > hang
    > wait 40s
    confirm that there is no progress
    record the restart in place
    find the cause of the failure
    > hang
    > wait 50s
    confirm that there is no progress
    record the restart into attempt 1
    attempt 1: delete 2 old Jobs
    attempt 1: confirm that the old pods are gone
    attempt 1: create 2 Jobs`);

  scenario('gives way to new pods when the node is to be avoided', inPlace(two, 1, { 'avoid-node-after': '1' }), `
    attempt 0: create 2 Jobs
    > fail-command a ECC
    record the restart in place
    find the cause of the failure
    record the restart into attempt 1
    attempt 1: delete 2 old Jobs
    attempt 1: confirm that the old pods are gone
    attempt 1: create 2 Jobs`);
});

describe('the verdict', () => {
  const gang = (maxRestarts: number) => jobSet({ a: { replicas: 3 } }, policy({ maxRestarts, rules: [free('NodeLost')] }));

  scenario('is awaited where it decides between the end and a restart', gang(0), `
    attempt 0: create 3 Jobs
    > spread
    > signal restart
    record the restart into attempt 1
    attempt 1: delete 3 old Jobs
    attempt 1: confirm that the old pods are gone
    attempt 1: create 3 Jobs
    > strike kill-node 1
    find the cause of the failure
    > wait 45s
    see whether a node was lost
    record the restart into attempt 2
    attempt 2: delete 3 old Jobs
    attempt 2: see which old pods are left`);

  scenario('keeps pods off a faulty node, until one has had no room for a minute', jobSet({ a: { replicas: 3 } }, policy({}, { 'avoid-node-after': '1' })), `
    attempt 0: create 3 Jobs
    > strike break-gpu 0
    record the restart into attempt 1
    attempt 1: delete 3 old Jobs
    attempt 1: confirm that the old pods are gone
    attempt 1: create 3 Jobs
    > wait 10m
    > starve
    > evict a-1
    > wait 45s
    > wait 10s
    record the restart into attempt 2
    attempt 2: delete 3 old Jobs
    attempt 2: confirm that the old pods are gone
    attempt 2: create 3 Jobs`);

  scenario('is awaited for a moment only, if the failure is the program\'s', gang(0), `
    attempt 0: create 3 Jobs
    > fail a-0
    find the cause of the failure
    record the end: Failed, ReachedMaxRestarts
    attempt 0: delete 2 Jobs
    attempt 0: release 1 Job
    = ReachedMaxRestarts`);
});

describe('a run that carries on from another', () => {
  const failed = { attempt: 0, outcome: 'Restarted', cause: { job: 'js-a-0', pod: expect.any(String) } };
  const result = { attempts: [failed, { attempt: 1, outcome: 'Completed' }] };

  for (const [how, then] of [['upgrade 1s', ''], ['terminate', '> wait 30s']]) {
    scenario(`enters at the stored stage after \`${how}\`, with the backoff running on`, jobSet({ a: {} }, policy(blocking, { 'restart-backoff': '2m' })), `
      attempt 0: create 1 Job
      > fail a
      record the restart into attempt 1
      attempt 1: delete 1 old Job
      attempt 1: confirm that the old pods are gone
      > ${how}
      ${then}
      read what the last run knew
      > wait ${then ? 65 : 100}s
      > wait 1s
      attempt 1: create 1 Job
      > succeed a
      record the end: Completed, AllJobsCompleted
      attempt 1: release 1 Job
      = Completed`, { result });
  }

  scenario('still finds the cause after a continue-as-new', jobSet({ a: {} }, policy(blocking)), `
    attempt 0: create 1 Job
    > refuse patch jobsets 7s
    > fail a
    record the restart into attempt 1
    attempt 1: delete 1 old Job
    attempt 1: confirm that the old pods are gone
    attempt 1: create 1 Job
    > succeed a
    record the end: Completed, AllJobsCompleted
    attempt 1: release 1 Job
    = Completed`, { result, maxHistoryEvents: 1 });

  scenario('obeys what was sent while no worker ran', jobSet({ a: {} }), `
    attempt 0: create 1 Job
    > upgrade 12s
    > signal restart
    > signal suspend
    read what the last run knew
    suspend the JobSet
    record the restart into attempt 1
    attempt 1: delete 1 old Job
    attempt 1: confirm that the old pods are gone
    attempt 1: create 1 Job
    > upgrade 7s
    > signal cancel
    read what the last run knew
    record the end: Failed, Stopped
    attempt 1: delete 1 Job
    = the JobSet was stopped`);

  scenario('spares a Job that has been ready from the start-up timeout', jobSet({ a: {} }, { options: { 'startup-timeout': '40s' } }), `
    attempt 0: create 1 Job
    > starve
    > evict a
    > upgrade 1s
    read what the last run knew
    > wait 2m`);

  scenario('is not harmed by an activity of the earlier one', jobSet({ a: {} }, policy(blocking, { 'restart-backoff': '10m' })), `
    attempt 0: create 1 Job
    > delay get jobsets 1m
    > delete-job a Foreground
    attempt 0: release 1 Job
    attempt 0: create 1 Job
    > terminate
    > wait 10s
    read what the last run knew
    attempt 0: create 1 Job
    > fail a
    record the restart into attempt 1
    attempt 1: delete 1 old Job
    attempt 1: confirm that the old pods are gone
    > wait 1m`);
});

const RECOVER = 'workflows/job-set/recover.ts';
const BARRIER = 'a blocking restart is recorded first, and passes the barrier; then the budget is spent';

test.each([
  ['recording the decision', RECOVER, '  await recordDecision(store);', '', BARRIER],
  ['stopping the old attempt', RECOVER, 'await stopOldAttempt(store);', '', BARRIER],
  ['finding the cause', 'model/plan/jobs.ts', ', question: questionOf(state, now)', '', 'still finds the cause after a continue-as-new'],
  ['the barrier', RECOVER, 'await awaitBarrier(store);', '', BARRIER],
  ['the hook', RECOVER, 'await askHook(store);', '', 'the hook is asked behind the barrier'],
  ['the backoff', RECOVER, 'await waitOutBackoff(store);', '', 'a backoff follows the barrier'],
  ['the start', RECOVER, 'store.update(finishRecovery);', 'await wait(store);', BARRIER],
  ["a resume's barrier", 'workflows/job-set/stages.ts', 'await awaitSuspendedPods(store);', '', 'under BlockingRestart a resume waits for the pods'],
  ['the live check of a lost node', 'activities/nodes.ts', '!isNodeReady(found.get(name)!)', 'true', 'a node that is back before the workflow hears of it is not lost'],
  ['the culprit after a continue-as-new', 'model/state/carried.ts', '{ attempts: [],', '{ culprit: undefined, attempts: [],', 'still finds the cause after a continue-as-new'],
  ["the fence's check of the revision", 'activities/fence.ts', '&& view.revision <= expected.revision', '', 'is not harmed by an activity of the earlier one'],
  ['the check that a restart in place has counted', 'model/policy/failures.ts', "stage.name === 'inPlace' && stage.counted", 'false', 'is not charged again for a Job that fails meanwhile'],
  ['the options in force', 'activities/read.ts', 'ledger?.options', 'false', 'a mistyped option leaves those in force as they are, also for the next worker'],
  ['the Jobs that have been ready', 'model/policy/decide.ts', 'noteReadiness,\n    noteProgress', 'noteProgress', 'spares a Job that has been ready from the start-up timeout'],
])('without %s, a scenario fails', async (_, file, from, to, name) => {
  const faulty = await loadSimulator([{ file, from, to }]);
  await expect(checks.get(name)!(faulty)).rejects.toHaveProperty('matcherResult');
});
