/** Live reads, which are the truth: what the workflow knew before one began gives way to it. */
import type { Found } from '../activities/read.js';
import { fixedDigest } from '../model/edits.js';
import { jobWentBack, type JobView, keyOf, refOf } from '../model/job-view.js';
import { changedUnedited, jobSetWentBack } from '../model/jobset-view.js';
import { lastingRefusal, type Obstacle } from '../model/obstacles.js';
import { isOlder } from '../model/versions.js';
import { obstacleOf, quick } from './calls.js';
import { adoptSpec } from './edits.js';
import { afterFormat1 } from './patches.js';
import { announce } from './record.js';
import type { Run } from './run.js';
import { booksOf } from './state.js';
import { tryStep } from './step.js';

/** Where reads are refused for good, the workflow goes by its news until one succeeds. */
export async function readCluster(run: Run): Promise<void> {
  const { state } = run;
  await tryStep(run, 'read', async () => {
    const obstacles: Obstacle[] = [];
    const failed = (error: unknown): void => void obstacles.push(obstacleOf(error));
    state.stale = false;
    if (await readJobSet(run).catch(failed)) state.stale = false;
    if (!run.dismissed) await readJobs(run).catch(failed);
    return { obstacles: obstacles.slice(0, 1) };
  });
  if (isUnread(run)) state.stale = !lastingRefusal(state.holds, 'read');
}

/** The last read failed. */
export function isUnread({ state }: Run): boolean {
  return state.holds.some(({ step }) => step === 'read');
}

/** Gives true if the workflow has taken the JobSet up again. Its Jobs must then be read too. */
export async function readJobSet(run: Run): Promise<boolean> {
  const before = run.state.view;
  const found = await quick('readJobSet', 'read the JobSet', run.state.ref);
  const restored = found && jobSetWentBack(before, found.view) && afterFormat1();
  if (restored) return carryOnFrom(run, found);
  if (found && changedUnedited(before, found.view) && afterFormat1()) respell(run, found);
  run.absorb({ jobSet: found && found.view });
  if (!found || !run.behind) return false;
  // What was decided here and not stored is dropped. It follows again from the Jobs, which still have our finalizer.
  Object.assign(run.state, booksOf(found));
  run.state.stale = true;
  return true;
}

function carryOnFrom(run: Run, found: Found): true {
  const { state } = run;
  Object.assign(state, booksOf(found), { view: found.view, prepared: false, holds: [] });
  state.wishes.restart = undefined;
  adoptSpec(run, found.view.spec, true);
  run.forgetJobs([...run.jobs.values()]);
  const message = 'the cluster has gone back to an earlier state, as after a restore; the JobSet carries on from there';
  announce(run, { type: 'Warning', reason: 'ClusterRestored', message });
  run.absorb({ jobSet: found.view });
  return true;
}

function respell(run: Run, { view }: Found): void {
  const { state } = run;
  state.view = view;
  if (state.refusedEdit.length > 0 || view.generation !== state.generation) return;
  Object.assign(state, { spec: view.spec, specDigest: view.specDigest });
  const accepted = fixedDigest(view.spec);
  if (accepted !== run.ledger.accepted) run.note({ ...run.ledger, accepted });
}

export async function readJobs(run: Run): Promise<void> {
  const before = [...run.jobs.values()];
  const byUid = new Map<string, JobView>();
  const byPlace = new Map<string, JobView>();
  for (let next: string | undefined; ;) {
    const page = await quick('readJobs', 'read the Jobs', { ...run.state.ref, next });
    next = page?.next;
    if (!page) continue;
    for (const job of page.jobs) {
      byUid.set(job.uid, job);
      byPlace.set(keyOf(job), job);
    }
    run.absorb({ jobs: page.jobs });
    if (next) continue;
    const missing = [...run.jobs.values()].filter((job) => !isOlder(page.version, job.version) && !byUid.has(job.uid));
    run.absorb({ vanished: missing.map(refOf) });

    const belied = before.filter((job) => {
      const listed = byUid.get(job.uid) ?? byPlace.get(keyOf(job));
      return listed ? jobWentBack(job, listed) : isOlder(page.version, job.version);
    });
    if (belied.length > 0 && afterFormat1()) run.forgetJobs(belied);
    return;
  }
}
