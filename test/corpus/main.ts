/** `npm run corpus -- RELEASE FOLDER [BUNDLE]`: makes a corpus of the histories in a folder. See docs/upgrades.md. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { encodeLedger } from '../../model/state/annotation.js';
import type { RecordedRun } from '../support/histories.js';
import { WORKFLOW_BUNDLE } from '../support/programs.js';
import { coverageOf } from './coverage.js';
import { inputOf, runFrom, writeCorpus } from './file.js';
import { machineTraceIn, scrub } from './scrub.js';

/** What replays in well under a minute. */
const MOST_EVENTS = 16_000;

const [release, folder, bundle = WORKFLOW_BUNDLE] = process.argv.slice(2);
if (!release || !folder) throw new Error('usage: npm run corpus -- RELEASE FOLDER [BUNDLE]');

const sizeOf = ({ history }: RecordedRun) => history.events!.length;
const recorded = readdirSync(folder)
  .map((file) => scrub(runFrom(readFileSync(join(folder, file)))))
  .filter((run) => sizeOf(run) > 4 && !machineTraceIn(run));
const { covered, words } = await coverageOf(bundle, recorded);

// Each round takes a set that covers all, so that a branch is met in several histories while there is room.
const chosen = new Set<RecordedRun>();
const reached = new Set([...covered.values()].flat());
for (let events = 0, open = new Set(reached); chosen.size < covered.size;) {
  const gains = [...covered]
    .filter(([run]) => !chosen.has(run))
    .map(([run, offsets]) => ({ run, gain: offsets.filter((at) => open.has(at)).length / (sizeOf(run) + 50) }));
  const { run, gain } = gains.reduce((best, each) => (each.gain > best.gain ? each : best));
  if (gain === 0 && events > MOST_EVENTS) break;
  if (gain === 0) open = new Set(reached);
  chosen.add(run);
  events += sizeOf(run);
  for (const offset of covered.get(run)!) open.delete(offset);
}

const annotations = [...chosen]
  .flatMap(({ history }) => history.events!.map((event) => inputOf(event.activityTaskScheduledEventAttributes)))
  .flatMap((input) => (input?.ledger ? encodeLedger(input.ledger, input.uid, input.revision + 1) : []));

const inWorkflows = words.filter(({ file }) => file.startsWith('workflows/'));
const missed = inWorkflows.filter(({ offset }) => !reached.has(offset));
for (const place of new Set(missed.map(({ file, line }) => `${file}: ${line.trim().slice(0, 150)}`))) {
  console.log(`not run in full: ${place}`);
}
const share = (100 * (1 - missed.length / inWorkflows.length)).toFixed(1);
console.log(`${chosen.size} of ${covered.size} histories, and ${annotations.length} annotations`);
console.log(`They run ${share}% of the words in workflows/.`);
if (release !== '-') writeCorpus(release, { runs: [...chosen], annotations });
