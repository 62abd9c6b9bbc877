// Runs the tests of `npm test`. With --all it goes on to every other tier, and with --parts it runs only a part of each of those.
import { spawn } from 'node:child_process';
import { once } from 'node:events';

const [mode] = process.argv.slice(2);

/** The tiers that are not named here are short enough to run whole. */
const PARTS = {
  faults: ['agent', 'healthy'],
  operators: ['access', 'codec', 'deploy'],
  package: ['install'],
  field: ['report', 'manifests'],
};

const jest = (name, ...flags) => ({ name, args: ['jest', '--', ...flags, '--selectProjects', name] });

function tier(name) {
  const files = mode === '--parts' && PARTS[name]?.map((file) => `${name}/${file}.test`);
  return { name, args: [`test:${name}`, ...(files ? ['--', '--testPathPatterns', ...files] : [])] };
}

// Those of one group run side by side, since they mostly wait.
const usual = [[jest('e2e', '--maxConcurrency', '8')], [jest('unit'), jest('standalone'), jest('exclusive')]];
const others = [['oldest', 'ui'], ['faults'], ['operators', 'package'], ['field'], ['nodes']].map((group) =>
  group.map(tier),
);

async function run({ name, args }) {
  const startedAt = Date.now();
  const [code] = await once(spawn('npm', ['run', '--silent', ...args], { stdio: 'inherit' }), 'close');
  return { name, passed: code === 0, seconds: Math.round((Date.now() - startedAt) / 1000) };
}

const results = [];
for (const group of { '--all': [...usual, ...others], '--parts': others }[mode] ?? usual) {
  results.push(...(await Promise.all(group.map(run))));
}

console.log();
for (const { name, passed, seconds } of results) console.log(`${name} ${passed ? 'passed' : 'FAILED'} in ${seconds} s`);
process.exitCode = results.every(({ passed }) => passed) ? 0 : 1;
