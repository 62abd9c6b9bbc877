/** Puts the ledger and the status on the object. */
import { upsertMemo, uuid4, workflowInfo } from '@temporalio/workflow';
import type { Milestone } from '../activities/record.js';
import { same } from '../model/digest.js';
import { isLasting, lastingRefusal, mainCause, type Obstacle } from '../model/obstacles.js';
import { describeProblems } from '../model/problems.js';
import { nextStatus } from '../model/status.js';
import { clip } from '../model/text.js';
import { obstacleOf, queued, quick } from './calls.js';
import { UNRECORDED_MEMO } from './messages.js';
import { afterFormat1 } from './patches.js';
import type { Run } from './run.js';
import { forgetFailure, tryStep } from './step.js';

const MILESTONES_KEPT = 20;

export function announce({ state }: Run, milestone: Omit<Milestone, 'id'>): void {
  state.milestones = [...state.milestones, { ...milestone, id: uuid4() }].slice(-MILESTONES_KEPT);
}

/** Gives true once the object says all that the workflow knows. */
export async function record(run: Run): Promise<boolean> {
  // A conflict usually means no more than that someone has touched the object, so the first is not held against it.
  let stored = false;
  await tryStep(run, 'record', async () => {
    for (let tries = 0; tries < 2 && !stored; tries++) {
      if (!mayRecord(run)) return undefined;
      const result = await store(run);
      if (result === 'nothing new') return void (stored = true);
      if (typeof result === 'object') return { obstacles: [result] };
      stored = result === 'stored';
    }
    return { obstacles: stored ? [] : [{}] };
  });
  if (stored) {
    forgetFailure(run, 'record');
    run.state.unrecorded = undefined;
  }
  const refusal = lastingRefusal(run.state.holds, 'record');
  if (refusal && mayRecord(run)) await goOnUnrecorded(run, refusal.message);
  // The memo shows it to whoever lists the workflows, with no worker asked.
  const why = run.state.unrecorded?.why;
  if (why !== workflowInfo().memo?.[UNRECORDED_MEMO] && afterFormat1()) upsertMemo({ [UNRECORDED_MEMO]: why ?? null });
  return stored;
}

function mayRecord(run: Run): boolean {
  const unjudged = run.state.unstored !== 'decision' && !run.ledger.end && (run.state.stale || run.failureSeen);
  return !run.dismissed && !run.behind && !unjudged;
}

/** Temporal keeps the decisions meanwhile. The status may get through without the ledger, and Events without either. */
async function goOnUnrecorded(run: Run, why: string): Promise<void> {
  const { state } = run;
  if (state.unstored === 'decision') state.unstored = 'counts';
  const { status, notices } = statusOf(run);
  const isNew = !same(status, state.unrecorded?.status);
  state.unrecorded = { status, why };
  if (!isNew || state.status.terminalState) return;
  for (const notice of notices) announce(run, notice);
  const { spec, ledger, ...basis } = run.basis;
  for (let tries = 0; tries < 2; tries++) {
    const input = { ...basis, version: state.view.version, status, milestones: state.milestones };
    state.milestones = [];
    const reply = await quick('record', 'record the status alone', { ...input, regardless: true }).catch(
      (error) => void obstacleOf(error),
    );
    run.absorb({ jobSet: reply?.jobSet });
    if (!reply?.jobSet || reply.obstacle) return;
    if (reply.statusStored) return void Object.assign(state, { status, statusDigest: reply.jobSet.statusDigest });
  }
}

function statusOf(run: Run): ReturnType<typeof nextStatus> {
  const { spec, ledger, view, holds, watchFailure, refusedEdit, unrecorded, status } = run.state;
  const problems = [...refusedEdit, ...(view.optionProblems ?? [])];
  const roles = run.survey.roles.map((role) => role.status);
  const unwatched = watchFailure && { reason: 'WatchFailed', message: watchFailure };
  const situation = {
    spec,
    ledger,
    roles,
    // A request that fails for a moment is not worth a write.
    blocked: mainCause(holds.filter((hold) => !hold.failure || isLasting(hold))) ?? (unwatched || undefined),
    refusedEdit: problems.length > 0 ? clip(describeProblems(problems), 2000) : undefined,
    queued: view.queued && roles.some(({ succeeded }) => succeeded > 0) && afterFormat1(),
  };
  return nextStatus(unrecorded?.status ?? status, situation, Date.now());
}

async function store(run: Run): Promise<'stored' | 'conflict' | 'nothing new' | Obstacle> {
  const { state } = run;
  const { spec, ledger, view, unstored, milestones } = state;
  const { status, notices } = statusOf(run);
  // Either may also have been overwritten by someone else. A terminal status is written once.
  const ledgerIsNew = unstored !== undefined || view.revision < Math.max(1, state.revision);
  const statusIsNew =
    !state.status.terminalState && (view.statusDigest !== state.statusDigest || !same(status, state.status));
  if (!ledgerIsNew && !statusIsNew && milestones.length === 0) return 'nothing new';

  const call = unstored === 'decision' ? queued : quick;
  const { spec: _, ...basis } = run.basis;
  const { jobSet, ledgerStored, statusStored, obstacle } = await call('record', summary(run), {
    ...basis,
    version: view.version,
    ledger: ledgerIsNew ? ledger : undefined,
    status: statusIsNew ? status : undefined,
    milestones: [...milestones, ...(statusIsNew ? notices : []).map((notice) => ({ ...notice, id: uuid4() }))],
  });
  if (ledgerIsNew && ledgerStored) state.revision++;
  run.absorb({ jobSet });
  // A TTL of 0 can remove the JobSet before an activity that lost its reply looks again.
  const endedAndGone =
    !jobSet && ledger.end && !view.deleting && (view.finished ?? spec.ttlSecondsAfterFinished !== undefined);
  if (endedAndGone) state.status = status;
  if (obstacle && !statusStored && afterFormat1()) return obstacle;
  if (!jobSet || !ledgerStored || !statusStored) return 'conflict';

  Object.assign(state, { unstored: undefined, milestones: [] });
  if (statusIsNew) Object.assign(state, { status, statusDigest: jobSet.statusDigest });
  return 'stored';
}

function summary({ ledger, state }: Run): string {
  if (state.unstored !== 'decision') return 'record the status';
  if (ledger.end) return `record the end: ${ledger.end.state}, ${ledger.end.reason}`;
  return ledger.restarts > state.status.restarts
    ? `record the restart into attempt ${ledger.restarts}`
    : 'record which Jobs are to be replaced';
}
