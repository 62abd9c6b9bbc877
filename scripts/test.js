// Runs every test, two lanes at a time: one that computes beside one that mostly waits. Two cores bear no more.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { start } from '../test/support/global-setup.js';

async function lane(projects, { env, flags = [] } = {}) {
  const args = ['run', '--silent', 'jest', '--', ...flags, '--selectProjects', ...projects];
  const [code] = await once(spawn('npm', args, { env: { ...process.env, ...env }, stdio: 'inherit' }), 'close');
  return code === 0 ? [] : [projects.join(', ')];
}

const sandbox = await start();
const env = { JOBSET_TEST_SANDBOX: sandbox.info.dir };
const shared = await Promise.all([
  lane(['e2e'], { env, flags: ['--maxConcurrency', '8'] }),
  lane(['faults'], { env }),
]).finally(sandbox.stop);
const apart = await Promise.all([lane(['standalone']), lane(['unit', 'exclusive'])]);

const failed = [...shared, ...apart].flat();
console.log(failed.length > 0 ? `\nTests failed in: ${failed.join('; ')}` : '\nAll tests passed.');
process.exitCode = failed.length > 0 ? 1 : 0;
