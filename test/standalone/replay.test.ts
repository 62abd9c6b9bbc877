/** What was written by an earlier release must stay readable: its histories, and its annotation. */
import { describe, expect, test } from '@jest/globals';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { readdirSync, readFileSync } from 'node:fs';
import { withDefaults } from '../../model/api/defaults.js';
import { encodeLedger, ledgerOf, storedLedger } from '../../model/state/ledger.js';
import { packJobs, unpackJobs } from '../../model/state/packing.js';
import { inputOf, readCorpus, releases } from '../corpus/file.js';
import { replayFailures } from '../support/histories.js';
import { jobSet } from '../support/manifests.js';
import { CONTINUED, SCENARIOS } from '../support/saved-scenarios.js';

const FOLDER = new URL('../histories/', import.meta.url);
const files = readdirSync(FOLDER).filter((file) => file.endsWith('.json'));

function saved(file: string, change = (text: string) => text) {
  const history = historyFromJSON(JSON.parse(change(readFileSync(new URL(file, FOLDER), 'utf8'))));
  const { workflowId, originalExecutionRunId } = history.events![0]!.workflowExecutionStartedEventAttributes!;
  return { workflowId: workflowId!, runId: originalExecutionRunId!, history };
}

test('every scenario has a saved history', () => {
  expect(files).toEqual(expect.arrayContaining([...SCENARIOS, ...CONTINUED].map(({ name }) => `${name}.json`)));
});

test('every saved history replays', async () => {
  expect(await replayFailures(files.map((file) => saved(file)))).toEqual([]);
});

describe.each(releases())('the corpus of %s', (release) => {
  const { runs, annotations } = readCorpus(release);

  test('replays', async () => {
    expect(runs.length).toBeGreaterThan(100);
    expect(await replayFailures(runs)).toEqual([]);
  });

  test('has state annotations that open whole', () => {
    expect(annotations.length).toBeGreaterThan(100);
    for (const state of annotations) {
      const { uid, revision } = JSON.parse(state);
      const object: any = jobSet({ w: {} }, { options: { state } });
      object.metadata.uid = uid;
      expect(encodeLedger(ledgerOf(object, withDefaults(object.spec, 'js')), uid, revision)).toBe(state);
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
  const tampered = saved('blocking-restart.json', (text) =>
    text.replace('"activityType":{"name":"record"}', '"activityType":{"name":"deleteJobs"}'),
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
