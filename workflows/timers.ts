/** The deadline, the start-up timeout, and the wait between passes. */
import { condition } from '@temporalio/workflow';
import { backoffEndsAt, deadlineAt, startupEndsAt } from '../model/clocks.js';
import { formatDuration } from '../model/duration.js';
import { type JobView, keyOf, refOf } from '../model/job-view.js';
import { lastingRefusal } from '../model/obstacles.js';
import { clip, printable } from '../model/text.js';
import { quick } from './calls.js';
import { adoptEdits } from './catch-up.js';
import { show } from './dashboard.js';
import { end, judge } from './judge.js';
import { readCluster } from './read.js';
import type { Run } from './run.js';
import { forgetFailure, tryStep } from './step.js';

/** A timer that has run out fails nothing until a live read bears it out: the news may be late. */
export async function enforceTimers(run: Run): Promise<void> {
  await enforceDeadline(run);
  await enforceStartupTimeout(run);
}

async function enforceDeadline(run: Run): Promise<void> {
  const isPast = (): boolean =>
    !run.ledger.end && !run.dismissed && deadlineAt(run.ledger, run.state.options) <= Date.now();
  if (!isPast()) return;
  await readCluster(run);
  await adoptEdits(run);
  judge(run);
  if (!isPast() || run.state.stale) return;
  const message = `the JobSet ran past its deadline of ${formatDuration(run.state.options.deadline ?? 0)}`;
  end(run, 'Failed', { reason: 'DeadlineExceeded', message });
}

function startupEnd({ state }: Run, job: JobView | undefined): number {
  return job && !state.spec.suspend ? startupEndsAt(job, state.options, state.knownSince) : Infinity;
}

async function enforceStartupTimeout(run: Run): Promise<void> {
  if (run.ledger.end || run.interrupted) return;
  if (run.state.options.startupTimeout === undefined) return forgetFailure(run, 'startup');
  const late = run.survey.slots.find(({ live }) => startupEnd(run, live) <= Date.now())?.live;
  if (!late) return forgetFailure(run, 'startup');
  const reply = await tryStep(run, 'startup', () =>
    quick('checkStartup', 'find out why a Job is not ready', { ...run.basis, job: refOf(late) }),
  );
  const job = run.survey.slots.find((slot) => keyOf(slot) === keyOf(late))?.live;
  const why = reply?.why ?? lastingRefusal(run.state.holds, 'startup')?.message;
  if (!why || run.interrupted || job?.uid !== late.uid || startupEnd(run, job) > Date.now()) return;
  const message = `not ready within ${formatDuration(run.state.options.startupTimeout)}: ${why}`;
  judge(run, { ...refOf(job), reason: 'StartupTimeout', message, at: Date.now() });
}

/** Ends a pass. With no timer running and no news, this costs nothing for as long as it lasts. */
export async function untilStirred(run: Run): Promise<void> {
  if (run.stirred) return;
  run.rested = true;
  const { waitingFor } = show(run);
  const { ledger, options, holds, contested } = run.state;
  const times = [
    deadlineAt(ledger, options),
    backoffEndsAt(ledger, options),
    contested?.until ?? 0,
    ...holds.map((hold) => hold.retryAt),
    ...(options.startupTimeout === undefined ? [] : run.survey.slots.map(({ live }) => startupEnd(run, live))),
  ];
  const now = Date.now();
  const wakeAt = times.reduce((first, time) => (time > now ? Math.min(first, time) : first), Infinity);
  if (wakeAt === Infinity) return condition(() => run.stirred);
  // The timeline shows a summary as plain text, and escapes would show too.
  const summary = clip(printable(`attempt ${ledger.restarts}: wait for ${waitingFor ?? 'the end'}`), 160).replace(
    /[`*_[\]<>]/g,
    '',
  );
  await condition(() => run.stirred, Math.ceil(wakeAt - now), { summary });
}
