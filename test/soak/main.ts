/** `npm run soak`: plays random histories until the count or the time is reached. See docs/promises.md. */
import { Command, InvalidArgumentError } from 'commander';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runningSandbox } from '../../sandbox/info.js';
import { type BlockResult, playBlock } from './block.js';
import { BLOCK, historyOf } from './history.js';

const wholeFrom = (least: number) => (text: string) => {
  if (!/^\d{1,9}$/.test(text) || Number(text) < least)
    throw new InvalidArgumentError(`Give a whole number from ${least}.`);
  return Number(text);
};

const { count, minutes, seed, concurrency } = new Command('npm run soak --')
  .option('--count <n>', 'how many histories to play', wholeFrom(1), 200)
  .option('--minutes <n>', 'begin no further history after this long', wholeFrom(1), 30)
  .option('--seed <n>', 'the first seed; the others follow it', wholeFrom(0), 0)
  .option('--concurrency <n>', 'how many to play at once', wholeFrom(1), 12)
  .parse()
  .opts();

async function reachSandbox() {
  const given = process.env.JOBSET_TEST_SANDBOX;
  if (given) {
    const info = await runningSandbox(given);
    if (!info) throw new Error(`JOBSET_TEST_SANDBOX names ${given}, where no sandbox is running`);
    return { info, controls: undefined, stop: () => Promise.resolve() };
  }
  // The built one, which finds the package's files from where it stands.
  const { startSandbox } = await import(new URL('../../dist/sandbox/sandbox.js', import.meta.url).href);
  const dir = mkdtempSync(join(tmpdir(), 'jobset-soak-'));
  const sandbox = await startSandbox({ dir, worker: false, log: console.log });
  const stop = () => sandbox.stop().then(() => rmSync(dir, { recursive: true, force: true }));
  return { info: sandbox.info, controls: sandbox, stop };
}

function explain(failed: number, failure: string) {
  const { shape, door, steps } = historyOf(failed);
  const lines = steps.map(({ before, ...step }, i) => `  ${i}: ${JSON.stringify(step)}`);
  console.log([`\nSeed ${failed} FAILED, through ${door}: ${JSON.stringify(shape)}`, ...lines, failure].join('\n'));
}

function summarise(results: BlockResult[], seconds: number) {
  const played = results.flatMap((result) => result.played);
  const failed = results.flatMap((result) => [...result.failures.keys()]);
  const steps = played.flatMap((each) => historyOf(each).steps);
  const sum = (key) => results.reduce((total, result) => total + result[key], 0);
  const takeovers = results.flatMap((result) => result.takeovers).sort((a, b) => a - b);
  console.log(
    `\n${played.length} histories with ${steps.length} steps in ${seconds.toFixed(0)} s: ${failed.length} failed`,
  );
  console.log(
    `${sum('runsReplayed')} workflow runs, ${sum('resets')} of them reset; ${sum('upgrades')} workers replaced by another build`,
  );
  if (takeovers.length > 0) {
    const [median, most] = [takeovers[takeovers.length >> 1]!, takeovers.at(-1)!].map((time) => time.toFixed(1));
    console.log(
      `From a SIGKILL until work went on: median ${median} s, most ${most} s, over ${takeovers.length} kills`,
    );
  }
  for (const each of failed) console.log(`Replay with: npm run soak -- --seed ${each} --count 1`);
  return failed.length === 0;
}

const sandbox = await reachSandbox();
const startedAt = Date.now();
const ending = new AbortController();
setTimeout(() => ending.abort(), minutes * 60_000).unref();
process.once('SIGINT', () => ending.abort());

const results: BlockResult[] = [];
try {
  for (let first = seed; first < seed + count && !ending.signal.aborted;) {
    const next = Math.min(seed + count, (Math.floor(first / BLOCK) + 1) * BLOCK);
    const seeds = Array.from({ length: next - first }, (_, i) => first + i);
    const told = new Set<number>();
    const onPlayed = (each: number, failure?: string) => {
      if (failure) explain(each, failure);
      else process.stdout.write(`${each} `);
      if (failure) told.add(each);
    };
    const { info, controls } = sandbox;
    const result = await playBlock(info, seeds, { concurrency, controls, signal: ending.signal, onPlayed });
    for (const [each, failure] of result.failures) if (!told.has(each)) explain(each, failure);
    results.push(result);
    first = next;
  }
} finally {
  process.exitCode = summarise(results, (Date.now() - startedAt) / 1000) ? 0 : 1;
  await sandbox.stop();
}
