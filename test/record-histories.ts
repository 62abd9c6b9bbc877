/** `npm run histories`: records the histories that test/histories/ lacks. One that exists is never written again. */
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { fileURLToPath } from 'node:url';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import setUp from './support/global-setup.js';
import tearDown from './support/global-teardown.js';
import type { RecordedRun } from './support/histories.js';
import { sandbox } from './support/sandbox.js';
import { CONTINUED, SCENARIOS } from './support/saved-scenarios.js';
import { Site } from './support/site.js';

const FOLDER = new URL('histories/', import.meta.url);
const fileOf = (name: string) => new URL(`${name}.json`, FOLDER);

/** These tell of the machine and the build, and replay needs none of them. */
const DROPPED = [
  'identity',
  'stackTrace',
  'binaryChecksum',
  'workerVersion',
  'meteringMetadata',
  'requestId',
  'taskId',
];

function scrubbed(key: string, value) {
  if (DROPPED.includes(key)) return undefined;
  // A worker names its sticky queue after its process and its machine.
  return key === 'taskQueue' && value.normalName ? { name: value.normalName } : value;
}

/** Temporal's own JSON, with a line for each event. */
function save(name: string, { history }: RecordedRun) {
  const { events } = JSON.parse(historyToJSON(history), scrubbed);
  const text = `{"events":[\n${events.map((event) => JSON.stringify(event)).join(',\n')}\n]}\n`;
  const payloads = [...text.matchAll(/"data":"([^"]*)"/g)].map(([, data]) => Buffer.from(data!, 'base64').toString());
  const traces = [`@${hostname()}`, `${homedir()}/`, fileURLToPath(new URL('..', import.meta.url)), 'node_modules'];
  const trace = traces.find((trace) => [text, ...payloads].some((part) => part.includes(trace)));
  if (trace) throw new Error(`the history ${name} was not saved, since it holds "${trace}"`);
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
