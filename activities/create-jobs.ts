import { unless } from '../kube/errors.js';
import { holdsRefusedEdit, REFUSED_EDIT } from '../model/edits.js';
import { keyOf, ownerOf, type Position, viewJob } from '../model/job-view.js';
import type { Draft, JobSpec } from '../model/kubernetes.js';
import { storedLedger } from '../model/ledger.js';
import { jobs } from '../model/resources.js';
import { causeFrom, forEachJob, type Outcome } from './batch.js';
import type { Task } from './context.js';
import { type Basis, type Lease, type Reply, withLease } from './lease.js';
import { oldPods, positionOf } from './old-pods.js';
import { prepare } from './prepare.js';
import { rendererFor } from './renderer.js';

export interface CreateJobs extends Basis {
  attempt: number;
  round: number;
  jobs: (Position & { jobAttempt: number })[];
  /** These Jobs replace others, and no barrier has shown that the pods of those are gone. */
  replacing: boolean;
  /** The Service and the claims may be missing, and come first. */
  prepare: boolean;
}

export function createJobs(task: Task, input: CreateJobs): Promise<Reply & { prepared?: boolean }> {
  return withLease(task, input, async (lease) => {
    if (input.spec && task.settings.kubernetesOnly) {
      const message = 'under --kubernetes-only no Job is created while the spec holds a refused edit; undo it';
      return { obstacles: [{ cause: causeFrom('JobCreationFailed', message) }] };
    }
    if (holdsRefusedEdit(lease.spec, storedLedger(lease.jobSet)?.accepted)) {
      const message = `no Job is created, since the spec ${REFUSED_EDIT.message}`;
      return { obstacles: [{ cause: causeFrom('JobCreationFailed', message) }] };
    }
    const obstacles = input.prepare ? await prepare(lease) : [];
    if (obstacles.length > 0) return { obstacles };

    const render = await rendererFor(lease, input.jobs);
    // A Job that was deleted in the background is gone before its pods are.
    const lingering =
      input.replacing && input.jobs.length > 0 ? await oldPods(lease, { ledger: input.ledger, near: input.jobs }) : [];
    const waiting = new Set(lingering.map((pod) => keyOf(positionOf(pod))));
    const reply = await forEachJob(input, 'JobCreationFailed', async (job) =>
      waiting.has(keyOf(job))
        ? { stuck: true }
        : create(lease, render({ ...job, attempt: input.attempt, round: input.round })),
    );
    return { ...reply, prepared: input.prepare };
  });
}

async function create({ kube, call, owner }: Lease, draft: Draft<JobSpec>): Promise<Outcome> {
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
