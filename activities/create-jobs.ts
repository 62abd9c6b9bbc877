import { orNothing, unless } from '../kube/errors.js';
import { holdsRefusedEdit, REFUSED_EDIT } from '../model/api/edits.js';
import type { Draft, JobSpec } from '../model/api/kubernetes.js';
import { jobs } from '../model/api/resources.js';
import type { CreateJobs } from '../model/plan/jobs.js';
import { storedLedger } from '../model/state/annotation.js';
import { keyOf, ownerOf, viewJob } from '../model/state/job-view.js';
import type { Reply } from '../model/state/replies.js';
import { causeFrom, forEachJob, type Outcome } from './batch.js';
import type { Task } from './context.js';
import { type FencedTask, withFence } from './fence.js';
import { labelNodes } from './nodes.js';
import { oldPods, positionOf } from './old-pods.js';
import { prepare } from './prepare.js';
import { rendererFor } from './renderer.js';
import { readNodesToAvoid } from './node-record.js';

export function createJobs(
  task: Task,
  input: CreateJobs,
): Promise<Reply & { prepared?: boolean; reusedClaims?: string[]; sharedNodes?: string[] }> {
  return withFence(task, input, async (fenced) => {
    const refuse = (message: string): Reply => ({ obstacles: [{ cause: causeFrom('JobCreationFailed', message) }] });
    if (input.spec && input.spec !== fenced.spec) {
      return refuse('no Job is created while the spec holds a refused edit; undo it');
    }
    if (holdsRefusedEdit(fenced.spec, storedLedger(fenced.jobSet)?.accepted)) {
      return refuse(`no Job is created, since the spec ${REFUSED_EDIT.message}`);
    }
    const { obstacles = [], reusedClaims } = input.prepare ? await prepare(fenced) : {};
    if (obstacles.length > 0) return { obstacles };

    const render = await rendererFor(fenced, input.jobs);
    // A Job that was deleted in the background is gone before its pods are.
    const lingering =
      input.replacing && input.jobs.length > 0 ? await oldPods(fenced, { ledger: input.ledger, near: input.jobs }) : [];
    const waiting = new Set(lingering.map((pod) => keyOf(positionOf(pod))));
    const { attempt, round, executionAttempt } = input;
    const sharedNodes = (await foundBadByOthers(fenced, input)).filter((node) => !input.avoid?.includes(node));
    const avoid = await labelNodes(fenced, [...(input.avoid ?? []), ...sharedNodes]);
    const reply = await forEachJob(input, 'JobCreationFailed', async (job) =>
      waiting.has(keyOf(job))
        ? { stuck: true }
        : create(fenced, render({ ...job, attempt, round, avoid, executionAttempt })),
    );
    return { ...reply, prepared: input.prepare, reusedClaims, ...(sharedNodes.length > 0 && { sharedNodes }) };
  });
}

/** No Job waits for a record that cannot be read. */
async function foundBadByOthers(
  { kube, call, settings, view, owner }: FencedTask,
  input: CreateJobs,
): Promise<string[]> {
  if (!input.avoidShared || input.jobs.length === 0) return [];
  const place = { ...settings, kube, call: { ...call, timeoutMs: 2000, tries: 1 } };
  return (await orNothing(readNodesToAvoid(place, owner.namespace, view.options.avoidNodeAfter ?? Infinity))) ?? [];
}

async function create({ kube, call, owner }: FencedTask, draft: Draft<JobSpec>): Promise<Outcome> {
  const { namespace, name } = draft.metadata;
  const job =
    (await unless([409], kube.create(jobs, { namespace }, draft, call))) ??
    (await kube.get(jobs, { namespace, name }, call));
  if (!job) return { stuck: true };
  // An earlier try may have made it and lost the reply.
  const holder = ownerOf(job.metadata);
  if (holder?.uid === owner.uid) return { job: viewJob(job) };
  const whose = !holder
    ? 'a Job that is not ours'
    : `a Job of ${holder.name === owner.name ? 'an earlier' : 'the'} JobSet ${holder.name}`;
  return { stuck: `the name ${name} is taken by ${whose}` };
}
