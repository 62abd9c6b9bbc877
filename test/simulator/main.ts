/** `npm run simulate`. See docs/promises.md. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { loadSimulator } from './bundle.js';
import { search } from './search.js';

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '0' },
    count: { type: 'string', default: '10000' },
    'no-shrink': { type: 'boolean' },
  },
});
const [seed, count] = [Number(values.seed), Number(values.count)];
if (![seed, count].every((value) => Number.isInteger(value) && value >= 0)) {
  throw new Error('--seed and --count take whole numbers');
}

if (process.send) {
  const failure = await search(await loadSimulator(), seed, count, { shrink: !values['no-shrink'] });
  if (failure) console.log(failure.report);
  process.exitCode = failure ? 1 : 0;
} else {
  // Most of what a history allocates is short-lived.
  const execArgv = [...process.execArgv, '--max-semi-space-size=128'];
  const share = Math.max(1, Math.ceil(count / availableParallelism()));
  const shares = Array.from({ length: Math.ceil(count / share) }, (_, i) => {
    const args = [
      '--seed',
      seed + i * share,
      '--count',
      Math.min(share, count - i * share),
      ...(values['no-shrink'] ? ['--no-shrink'] : []),
    ];
    return once(fork(new URL(import.meta.url), args.map(String), { execArgv }), 'exit');
  });
  const passed = (await Promise.all(shares)).every(([code]) => code === 0);
  if (passed) console.log(`${count} histories passed in ${(performance.now() / 1000).toFixed(0)} s`);
  process.exitCode = passed ? 0 : 1;
}
