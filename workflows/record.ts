/** Puts the ledger and the status on the object. */
import { uuid4 } from '@temporalio/workflow';
import type { Milestone } from '../activities/record.js';
import { same } from '../model/digest.js';
import { mainCause } from '../model/obstacles.js';
import { describeProblems } from '../model/problems.js';
import { nextStatus } from '../model/status.js';
import { clip } from '../model/text.js';
import { queued, quick } from './calls.js';
import type { Run } from './run.js';
import { tryStep } from './step.js';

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
      const unjudged = run.state.unstored !== 'decision' && !run.ledger.end && (run.state.stale || run.failureSeen);
      if (run.dismissed || run.behind || unjudged) return undefined;
      const result = await store(run);
      if (result === 'nothing new') return void (stored = true);
      stored = result === 'stored';
    }
    return { obstacles: stored ? [] : [{}] };
  });
  return stored;
}

async function store(run: Run): Promise<'stored' | 'conflict' | 'nothing new'> {
  const { state } = run;
  const { spec, ledger, view, unstored, milestones } = state;
  const problems = [...state.refusedEdit, ...(view.optionProblems ?? [])];
  const situation = {
    spec,
    ledger,
    roles: run.survey.roles.map((role) => role.status),
    blocked: mainCause(state.holds),
    refusedEdit: problems.length > 0 ? clip(describeProblems(problems), 2000) : undefined,
  };
  const { status, notices } = nextStatus(state.status, situation, Date.now());
  // Either may also have been overwritten by someone else. A terminal status is written once.
  const ledgerIsNew = unstored !== undefined || view.revision < Math.max(1, state.revision);
  const statusIsNew =
    !state.status.terminalState && (view.statusDigest !== state.statusDigest || !same(status, state.status));
  if (!ledgerIsNew && !statusIsNew && milestones.length === 0) return 'nothing new';

  const call = unstored === 'decision' ? queued : quick;
  const { spec: _, ...basis } = run.basis;
  const { jobSet, ledgerStored, statusStored } = await call('record', summary(run), {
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
