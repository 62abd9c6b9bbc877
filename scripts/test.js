// Runs the tests of `npm test`, or with --all every tier. Those that mostly wait go side by side.
import { spawn } from 'node:child_process';
import { once } from 'node:events';

const jest = (project, ...flags) => ({ name: project, args: ['jest', '--', ...flags, '--selectProjects', project] });
const tier = (name) => ({ name, args: [`test:${name}`] });

const USUAL = [[jest('e2e', '--maxConcurrency', '8')], [jest('unit'), jest('standalone'), jest('exclusive')]];
const OTHERS = [['oldest', 'ui'], ['faults'], ['operators', 'package'], ['field'], ['nodes']];

async function run({ name, args }) {
  const startedAt = Date.now();
  const [code] = await once(spawn('npm', ['run', '--silent', ...args], { stdio: 'inherit' }), 'close');
  return { name, passed: code === 0, seconds: Math.round((Date.now() - startedAt) / 1000) };
}

const groups = process.argv.includes('--all') ? [...USUAL, ...OTHERS.map((names) => names.map(tier))] : USUAL;
const results = [];
for (const group of groups) results.push(...(await Promise.all(group.map(run))));

console.log();
for (const { name, passed, seconds } of results) console.log(`${name} ${passed ? 'passed' : 'FAILED'} in ${seconds} s`);
process.exitCode = results.every(({ passed }) => passed) ? 0 : 1;
