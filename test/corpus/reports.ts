/** `npm run corpus:reports -- RELEASE`: replays its corpus with its own code, and saves the attempts and logs it gives. */
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { buildRelease } from '../support/release.js';
import { jobSetRunsOf, type Reports, writeReports } from './file.js';

const [release] = process.argv.slice(2);
if (!release) throw new Error('usage: npm run corpus:reports -- RELEASE');

const logger = new DefaultLogger('ERROR');
Runtime.install({ logger, telemetryOptions: { logging: { forward: {} } } });
const workflows = join(dirname(buildRelease(release)), '../workflows');
const interceptors = ['input', 'provenance', 'queries'].map((name) => join(workflows, `${name}.js`)).filter(existsSync);
const workflowBundle = await bundleWorkflowCode({
  workflowsPath: join(workflows, 'index.js'),
  workflowInterceptorModules: [...interceptors, fileURLToPath(new URL('probe.js', import.meta.url))],
  logger,
});

const runs = jobSetRunsOf(release);
const reports: Reports = [];
const probe = {
  begin: { callDuringReplay: true, fn: () => void reports.push({}) },
  tell: { callDuringReplay: true, fn: (_, task, answers) => void (reports.at(-1)![task] = JSON.parse(answers)) },
};
for await (const { error } of Worker.runReplayHistories({ workflowBundle, sinks: { probe } }, runs)) {
  if (error) throw error;
}
if (reports.length !== runs.length) throw new Error(`${reports.length} of ${runs.length} runs began`);
writeReports(release, reports);
console.log(`${reports.flatMap(Object.keys).length} answers of ${runs.length} runs`);
