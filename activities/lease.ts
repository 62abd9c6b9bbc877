/** Keeps an activity from acting on a decision that has been overtaken. */
import type { CallOptions } from '../kube/client.js';
import type { JobSetView, News } from '../model/jobset-view.js';
import type { Ledger } from '../model/ledger.js';
import type { Obstacle } from '../model/obstacles.js';
import type { Owner } from '../model/render.js';
import type { JobSet, JobSetRef, Spec } from '../model/types.js';
import { isOlder, type Version } from '../model/versions.js';
import type { Cluster, Task } from './context.js';
import { getJobSet, inspect } from './read.js';

/** The state of the object on which the workflow based a step. */
export interface Basis extends JobSetRef {
  version?: Version;
  generation: number;
  revision: number;
  specDigest: string;
  /** Only where the object's own spec holds an edit that was refused. Otherwise templates stay out of history. */
  spec?: Spec;
  /** Only where the cluster refuses to store it. */
  ledger?: Ledger;
}

export type Reply = Omit<News, 'uid'> & { obstacles?: Obstacle[] };

/** A task whose requests go out only while a recent live read bears out its basis. */
export interface Lease extends Task {
  jobSet: JobSet;
  view: JobSetView;
  spec: Spec;
  owner: Owner;
}

export class Overtaken extends Error {
  constructor(readonly jobSet: JobSetView | null) {
    super('the JobSet has changed');
  }
}

/** A read is renewed well before it runs out, so that a batch need not stand still for it. */
const RENEW_MS = 250;
const LEASE_MS = 750;

/** With the spec only if the workflow lacks it. */
export function viewFor(cluster: Cluster, basis: Basis, jobSet: JobSet): JobSetView {
  const { view, spec } = inspect(cluster, jobSet);
  return view.generation > basis.generation && view.specDigest !== basis.specDigest ? { ...view, spec } : view;
}

export async function withLease<R extends Reply>(
  task: Task,
  basis: Basis,
  work: (lease: Lease) => Promise<R>,
): Promise<R | Reply> {
  const confirm = async (call: CallOptions): Promise<JobSet> => {
    const jobSet = await getJobSet({ ...task, call }, basis);
    if (!jobSet) throw new Overtaken(null);
    const view = viewFor(task, basis, jobSet);
    const holds = view.generation === basis.generation && view.revision <= basis.revision;
    if (!holds || isOlder(view.version, basis.version ?? 0) || view.deleting || view.foreign) throw new Overtaken(view);
    return jobSet;
  };

  try {
    let readAt = performance.now();
    const jobSet = await confirm(task.call);
    let renewal: Promise<void> | undefined;
    const renew = async (now: number): Promise<void> => {
      await confirm({ ...task.call, nested: true });
      readAt = now;
      renewal = undefined;
    };
    const before = async (): Promise<void> => {
      await task.call.before?.();
      const now = performance.now();
      if (!renewal && now - readAt > RENEW_MS) {
        renewal = renew(now);
        // One that fails stays, and ends the lease, and so stops every later request.
        renewal.catch(() => (readAt = -Infinity));
      }
      if (now - readAt <= LEASE_MS) return;
      await renewal;
      await task.call.before?.();
    };
    const { view, spec } = inspect(task, jobSet);
    const { namespace, name, uid, annotations } = jobSet.metadata;
    // Under --kubernetes-only, nothing that came through Temporal may say what runs.
    const held = task.settings.kubernetesOnly ? undefined : basis.spec;
    const owner = { namespace, name, uid, annotations };
    return await work({ ...task, call: { ...task.call, before }, jobSet, view, spec: held ?? spec, owner });
  } catch (error) {
    if (error instanceof Overtaken) return { jobSet: error.jobSet, obstacles: [{}] };
    throw error;
  }
}
