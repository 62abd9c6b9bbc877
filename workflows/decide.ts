import { judge } from './judge.js';
import { record } from './record.js';
import type { Run } from './run.js';
import { enforceTimers } from './timers.js';

/** Judges what has happened, and stores any decision before a Job is touched on the strength of it. */
export async function decide(run: Run): Promise<void> {
  judge(run);
  await enforceTimers(run);
  if (run.state.unstored === 'decision') await record(run);
}
