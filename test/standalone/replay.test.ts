/** What was written by an earlier release must stay readable: its histories, and its annotation. */
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { withDefaults } from '../../model/api/defaults.js';
import { followRuns } from '../../model/handover/read.js';
import {
  encodeLedger,
  ledgerOf,
  openLedger,
  type StoredLedger,
  storedLedger,
  storeLedger,
} from '../../model/state/annotation.js';
import { packJobs, unpackJobs } from '../../model/state/packing.js';
import { OTHER_BUILD } from '../../workflows/messages.js';
import { inputOf, isOfJobSet, readCorpus, releases } from '../corpus/file.js';
import { entriesIn, misread } from '../corpus/read.js';
import { replayFailures } from '../support/histories.js';
import { jobSet } from '../support/manifests.js';

const FOLDER = new URL('../histories/', import.meta.url);
const files = readdirSync(FOLDER).filter((file) => file.endsWith('.json'));

function saved(file: string, change = (text: string) => text) {
  const history = historyFromJSON(JSON.parse(change(readFileSync(new URL(file, FOLDER), 'utf8'))));
  const { workflowId, originalExecutionRunId } = history.events![0]!.workflowExecutionStartedEventAttributes!;
  return { workflowId: workflowId!, runId: originalExecutionRunId!, history };
}

const named = files.map((file) => saved(file));

test('the saved histories of the other workflows replay', async () => {
  const others = named.filter((run) => !isOfJobSet(run));
  expect(others.length).toBeGreaterThan(3);
  expect(await replayFailures(others)).toEqual([]);
});

test("a JobSet's run of an earlier release is never replayed, and its history gives its attempts", async () => {
  const runs = named.filter(isOfJobSet);
  expect(await replayFailures(runs)).toEqual(runs.map(() => expect.stringContaining(OTHER_BUILD)));
  const entries = await entriesIn(saved('blocking-restart.json'));
  expect((await followRuns(entries, () => Promise.resolve([]))).checkpoint).toMatchObject({
    attempts: [
      { outcome: 'Restarted', cause: { exitCode: 137, lastLines: ['out of memory'] } },
      { outcome: 'Completed' },
    ],
    report: { state: 'Completed', restarts: 1 },
  });
});

describe.each(releases())('the corpus of %s', (release) => {
  const { runs, annotations } = readCorpus(release);

  test('gives the attempts and logs that its own release reported, after every workflow task', async () => {
    const { compared, offByOne, found } = await misread(release);
    expect(found).toEqual([]);
    expect(compared).toBeGreaterThan(1500);
    expect(offByOne).toBeLessThan(5);
  });

  test('has runs of the other workflows, which replay', async () => {
    const others = runs.filter((run) => !isOfJobSet(run));
    expect(others.length).toBeGreaterThan(10);
    expect(await replayFailures(others)).toEqual([]);
  });

  test('has state annotations that open whole', () => {
    expect(annotations.length).toBeGreaterThan(100);
    for (const state of annotations) {
      const { uid, revision } = JSON.parse(state);
      const object: any = jobSet({ w: {} }, { options: { state } });
      object.metadata.uid = uid;
      const stored = ledgerOf(object, withDefaults(object.spec, 'js'));
      expect(encodeLedger(stored, uid, revision)).toBe(state);
      // A worker of that release finds the same in what we write back. After the end, only the end matters.
      const again = storeLedger(openLedger(stored));
      const meant = ({ stage, hookAsked, ...flags }: StoredLedger) =>
        flags.end
          ? [flags.end, flags.restarts, flags.roles]
          : {
              ...flags,
              asked:
                flags.teardown && (hookAsked === flags.restarts || !flags.restarting?.reason.includes('FailurePolicy')),
            };
      expect(meant(again)).toEqual(meant(stored));
      expect(openLedger(JSON.parse(JSON.stringify(again)))).toEqual(openLedger(stored));
    }
  });

  test('has carried Jobs that open whole, and can be carried on', () => {
    const inputs = runs.map(({ history }) => inputOf(history.events![0]!.workflowExecutionStartedEventAttributes));
    const carried = inputs.flatMap((input) => (input?.carried?.jobs?.length ? [unpackJobs(input.carried.jobs)] : []));
    expect(carried.length).toBeGreaterThan(10);
    for (const jobs of carried) {
      for (const { uid, version } of jobs) expect(`${uid} ${version}`).toMatch(/^[\da-f-]{36} \d+$/);
      const again = unpackJobs(packJobs(jobs));
      expect(again).toEqual(expect.arrayContaining(jobs.map((job) => ({ ...job, version: String(job.version) }))));
    }
  });
});

test('a history in which another step was taken does not replay', async () => {
  const tampered = saved('ttl.json', (text) =>
    text.replace('"activityType":{"name":"expire"}', '"activityType":{"name":"record"}'),
  );
  expect(await replayFailures([tampered])).toEqual([expect.stringMatching(/nondeterminism/i)]);
});

test('a state annotation of format 1 opens whole', () => {
  const annotation = `{"format":1,"uid":"u-1","revision":12,"restarts":3,"restartsCountTowardsMax":2,"round":1,
    "roles":[{"name":"w","succeeded":"0-1","failed":"3","jobRestarts":[0,0,2,0],"jobRestartsCountTowardsMax":[0,0,1,0]}],
    "teardown":"blocking","restarting":{"reason":"DefaultFailurePolicy","message":"first failed Job: js-w-3"},
    "started":true,"ranMs":5000,"runningSince":1700000000000,"backoff":{"failedAt":1700000060000,"streak":2,"endedAt":1700000062000},
    "lastFailure":{"job":"js-w-3","reason":"BackoffLimitExceeded","message":"","rule":"crash","action":"RestartJobSet",
      "pod":"js-w-3-0-x7k2p","node":"node-3","container":"main","exitCode":137,"podReason":"OOMKilled"},
    "end":{"state":"Failed","reason":"Stopped","message":"the JobSet was stopped"}}`;
  const object: any = jobSet({ w: { replicas: 4 } }, { options: { state: annotation } });
  object.metadata.uid = 'u-1';
  const { format, uid, revision, ...ledger } = JSON.parse(annotation);
  expect(storedLedger(object)).toEqual({ format, uid, revision, ...ledger });
  expect(ledgerOf(object, withDefaults(object.spec, 'js'))).toEqual(ledger);
});

test('a checkpoint of format 2 opens whole, from the changes in a history', async () => {
  const [first, ended] = [
    { attempt: 0, startedAt: '2030-01-01T00:00:00.000Z' },
    { endedAt: '2030-01-01T00:01:00.000Z', outcome: 'Restarted' },
  ];
  const culprit = { role: 'w', index: 3, uid: 'j' };
  const steps = [
    { kind: 'start', input: {} },
    { kind: 'build' },
    {
      kind: 'result',
      name: 'record',
      output: { checkpoint: { format: 2, uid: 'u', knownSince: 5, restarts: 0, attempts: [first], signals: {} } },
    },
    { kind: 'signal', name: 'resume', input: [] },
    {
      kind: 'call',
      name: 'record',
      input: { checkpoint: { restarts: 1, attempts: [{ ...first, ...ended }], culprit, heardUntil: 4 } },
    },
    {
      kind: 'result',
      name: 'checkpoint',
      output: { checkpoint: { culprit: null, logs: [{ attempt: 0, logs: 'H4sI' }] } },
    },
    { kind: 'signal', name: 'restart', input: ['why'] },
    { kind: 'cancel' },
  ];
  const entries: any = steps.map((step, i) => ({ id: i + 1, at: 0, ...step }));
  expect(await followRuns(entries, () => Promise.resolve([]))).toEqual({
    cancelled: true,
    checkpoint: {
      ...{ format: 2, uid: 'u', knownSince: 5, restarts: 1 },
      attempts: [{ ...first, ...ended }],
      logs: [{ attempt: 0, logs: 'H4sI' }],
      signals: {},
    },
    signals: { restart: 1, reason: 'why' },
  });
});
