/** `npm run histories`: records the histories that test/histories/ lacks. One that exists is never written again. */
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { machineTraceIn, scrub } from './corpus/scrub.js';
import setUp from './support/global-setup.js';
import tearDown from './support/global-teardown.js';
import type { RecordedRun } from './support/histories.js';
import { sandbox } from './support/sandbox.js';
import { CONTINUED, SCENARIOS } from './support/saved-scenarios.js';
import { Site } from './support/site.js';

const FOLDER = new URL('histories/', import.meta.url);
const fileOf = (name: string) => new URL(`${name}.json`, FOLDER);

/** Temporal's own JSON, with a line for each event. */
function save(name: string, run: RecordedRun) {
  const trace = machineTraceIn(scrub(run));
  if (trace) throw new Error(`the history ${name} was not saved, since it holds "${trace}"`);
  const { events } = JSON.parse(historyToJSON(run.history));
  const text = `{"events":[\n${events.map((event) => JSON.stringify(event)).join(',\n')}\n]}\n`;
  writeFileSync(fileOf(name), text, { flag: 'wx' });
  console.log(`recorded ${name}: ${events.length} events`);
}

async function record(scenarios: typeof SCENARIOS, flags: string[] = []) {
  if (scenarios.length === 0) return;
  const site = await Site.open(sandbox().info, { namespaces: scenarios.length, flags });
  try {
    const results = await Promise.allSettled(
      scenarios.map(async ({ name, play }) => save(name, await site.play(play))),
    );
    const failed = results.find((result) => result.status === 'rejected');
    if (failed) throw failed.reason;
  } finally {
    await site.close();
  }
}

const missing = (scenarios: typeof SCENARIOS) => scenarios.filter(({ name }) => !existsSync(fileOf(name)));

if (missing([...SCENARIOS, ...CONTINUED]).length === 0) {
  console.log('every scenario has its history');
} else {
  mkdirSync(FOLDER, { recursive: true });
  await setUp();
  try {
    await record(missing(SCENARIOS));
    await record(missing(CONTINUED), ['--max-history-events', '1']);
  } finally {
    await tearDown();
  }
}
