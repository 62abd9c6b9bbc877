// Runs every test, two lanes at a time: one that computes beside one that mostly waits. Two cores bear no more.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { start } from '../test/support/global-setup.js';

async function lane(projects, { env, flags = [] } = {}) {
  // With its cache jest runs the slowest files first, and so the heaviest of both lanes at once.
  const args = ['run', '--silent', 'jest', '--', '--no-cache', ...flags, '--selectProjects', ...projects];
  const [code] = await once(spawn('npm', args, { env: { ...process.env, ...env }, stdio: 'inherit' }), 'close');
  return code === 0 ? [] : [projects.join(', ')];
}

const sandbox = await start();
const env = { JOBSET_TEST_SANDBOX: sandbox.info.dir };
const shared = [lane(['e2e'], { env, flags: ['--maxConcurrency', '8'] }), lane(['faults'], { env })];
const next = [['standalone'], ['unit', 'exclusive']];
const results = await Promise.all([
  Promise.all(shared).finally(sandbox.stop),
  ...shared.map((done) => done.then(() => lane(next.shift()))),
]);

const failed = results.flat(2);
console.log(failed.length > 0 ? `\nTests failed in: ${failed.join('; ')}` : '\nAll tests passed.');
process.exitCode = failed.length > 0 ? 1 : 0;
