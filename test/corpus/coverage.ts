/** Which parts of a workflow bundle a history runs, by V8's block coverage. */
import { readFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import type { RecordedRun } from '../support/histories.js';

const OURS = /^\/\*\*\*\/ "\.\/dist\/((?:workflows|model)\/[^"]+)"$/;

/** For each run that replays, the offsets in the bundle of the words of our code that it ran. */
export async function coverageOf(codePath: string, runs: RecordedRun[]) {
  const code = readFileSync(codePath, 'utf8');
  const words = wordsOf(code);
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { forward: {} } } });

  const covered = new Map<RecordedRun, number[]>();
  // In debug mode workflows run on this thread, where the inspector sees them.
  const options = { workflowBundle: { codePath }, debugMode: true };
  let take = () => undefined as void;
  // The SDK reads ahead, so the next history is held back until this one's coverage is taken.
  async function* oneByOne() {
    for (const run of runs) {
      const taken = new Promise<void>((resolve) => (take = resolve));
      yield run;
      await taken;
    }
  }
  let position = 0;
  for await (const { error } of Worker.runReplayHistories(options, oneByOne())) {
    const { result } = await session.post('Profiler.takePreciseCoverage');
    const ran = new Uint8Array(code.length);
    const ranges = result.filter(({ url }) => url.includes('workflow-bundle')).flatMap((s) => s.functions);
    // Outer ranges come first, and inner ones overrule them.
    for (const range of ranges.flatMap((each) => each.ranges)) {
      ran.fill(Number(range.count > 0), range.startOffset, range.endOffset);
    }
    const offsets = words.flatMap(({ offset }) => (ran[offset] ? offset : []));
    if (error) console.log(`left out ${runs[position]!.workflowId}: ${error.message.slice(0, 100)}`);
    else covered.set(runs[position]!, offsets);
    position++;
    take();
  }
  return { covered, words };
}

function wordsOf(code: string) {
  const words: { file: string; line: string; offset: number }[] = [];
  let file: string | undefined;
  for (const { 0: line, index } of code.matchAll(/^.+$/gm)) {
    if (line.startsWith('/***/ "')) file = OURS.exec(line)?.[1];
    if (!file || /^\s*(\/[/*]|\*|!\*|\\\*)/.test(line)) continue;
    for (const word of line.matchAll(/\w+/g)) words.push({ file, line, offset: index + word.index });
  }
  return words;
}
