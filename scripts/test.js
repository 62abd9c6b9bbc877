// Runs the tests. Those that mostly wait go side by side; the end-to-end tests alone keep two cores busy.
import { spawn } from 'node:child_process';
import { once } from 'node:events';

async function lane(projects, flags = []) {
  const args = ['run', '--silent', 'jest', '--', ...flags, '--selectProjects', ...projects];
  const [code] = await once(spawn('npm', args, { stdio: 'inherit' }), 'close');
  return code === 0 ? [] : [projects.join(', ')];
}

const results = [
  await lane(['e2e'], ['--maxConcurrency', '8']),
  await Promise.all([lane(['unit']), lane(['standalone']), lane(['exclusive'])]),
];

const failed = results.flat(2);
console.log(failed.length > 0 ? `\nTests failed in: ${failed.join('; ')}` : '\nAll tests passed.');
process.exitCode = failed.length > 0 ? 1 : 0;
