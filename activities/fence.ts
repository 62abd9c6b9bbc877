/** Keeps an activity from acting on a decision that has been overtaken. */
import type { CallOptions } from '../kube/client.js';
import { holdsRefusedEdit } from '../model/api/edits.js';
import type { JobSet, Spec } from '../model/api/types.js';
import { isOlder } from '../model/api/versions.js';
import type { Owner } from '../model/render/render.js';
import { storedLedger } from '../model/state/annotation.js';
import type { JobSetView } from '../model/state/jobset-view.js';
import type { Preconditions, Reply } from '../model/state/replies.js';
import type { Cluster, Task } from './context.js';
import { getJobSet, inspect } from './read.js';

/** A task whose requests go out only while a recent live read bears out its preconditions. */
export interface FencedTask extends Task {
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
const MAX_READ_AGE_MS = 750;

/** With the spec only if the workflow lacks it. */
export function viewFor(cluster: Cluster, expected: Preconditions, jobSet: JobSet): JobSetView {
  const { view, spec } = inspect(cluster, jobSet);
  return view.generation > expected.generation && view.specDigest !== expected.specDigest ? { ...view, spec } : view;
}

export async function withFence<R extends Reply>(
  task: Task,
  expected: Preconditions,
  work: (fenced: FencedTask) => Promise<R>,
): Promise<R | Reply> {
  const confirm = async (call: CallOptions): Promise<JobSet> => {
    const jobSet = await getJobSet({ ...task, call }, expected);
    if (!jobSet) throw new Overtaken(null);
    const view = viewFor(task, expected, jobSet);
    const holds = view.generation === expected.generation && view.revision <= expected.revision;
    if (!holds || isOlder(view.version, expected.version ?? 0) || view.deleting || view.foreign)
      throw new Overtaken(view);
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
        // One that fails stays, and so stops every later request.
        renewal.catch(() => (readAt = -Infinity));
      }
      if (now - readAt <= MAX_READ_AGE_MS) return;
      await renewal;
      await task.call.before?.();
    };
    const { view, spec } = inspect(task, jobSet);
    const { namespace, name, uid, annotations } = jobSet.metadata;
    // In a closed namespace, a spec that came through Temporal counts only if the object vouches for it.
    const accepted = storedLedger(jobSet)?.accepted;
    const isVouched = expected.spec && accepted !== undefined && !holdsRefusedEdit(expected.spec, accepted);
    const held = view.closed && !isVouched ? undefined : expected.spec;
    const owner = { namespace, name, uid, annotations };
    return await work({ ...task, call: { ...task.call, before }, jobSet, view, spec: held ?? spec, owner });
  } catch (error) {
    if (error instanceof Overtaken) return { jobSet: error.jobSet, obstacles: [{}] };
    throw error;
  }
}
