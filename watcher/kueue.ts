/**
 * Keeps a JobSet's Workload in step with holds and mends. Kueue would evict a held JobSet for its missing pods, admit
 * it again, and preempt others for it each time. And it takes no notice of most edits of a template.
 *
 * The annotation `placement` is on the JobSet for as long as something here is left to do.
 */
import { namingFailures } from '../activities/failures.js';
import { getJobSet } from '../activities/read.js';
import { findWorkloads, type Workload } from '../activities/workload.js';
import { unless } from '../kube/errors.js';
import { withDefaults } from '../model/api/defaults.js';
import { differences } from '../model/api/differences.js';
import { NO_PLACEMENT, withPlacement } from '../model/api/kueue.js';
import { PLACEMENT_ANNOTATION } from '../model/api/names.js';
import { jobSets } from '../model/api/resources.js';
import type { JobSet, JobSetRef, JobSetSpec } from '../model/api/types.js';
import { withoutNulls } from '../model/json.js';
import { holds } from '../model/state/status.js';
import type { CachedJobSet } from './cache.js';
import { warner, type Watch } from './context.js';
import { needsWorkflow } from './signals.js';
import { WorkQueue } from './work-queue.js';

/** Workloads are not watched, so Kueue's next move is looked for. */
const LOOK_MS = 1000;

export class Workloads {
  private readonly queue: WorkQueue<JobSetRef>;

  constructor(private readonly watch: Watch) {
    const work = async (ref: JobSetRef): Promise<void> => {
      const isSettled = await namingFailures(watch, ref, unless([404, 409], this.step(ref)));
      if (!isSettled) this.queue.add(ref.uid, ref, LOOK_MS);
    };
    this.queue = new WorkQueue(work, warner(watch, "cannot change Kueue's Workload; trying again"), watch.signal);
  }

  consider({ ref, view, needsRequeue }: CachedJobSet): void {
    if (needsRequeue && needsWorkflow(view)) this.queue.add(ref.uid, ref);
  }

  /** Gives true if nothing is to do until the JobSet changes. */
  private async step(ref: JobSetRef): Promise<boolean> {
    const { kube, call } = this.watch;
    const jobSet = await getJobSet(this.watch, ref);
    if (!jobSet || jobSet.status?.terminalState) return true;
    const held = holds(jobSet.status, 'Held') !== undefined;
    const placement = jobSet.metadata.annotations?.[PLACEMENT_ANNOTATION];
    if (placement === undefined) return !held || this.write(jobSet, NO_PLACEMENT);

    const found = await findWorkloads(this.watch, jobSet);
    if (!found) return held || this.write(jobSet, null);
    const workload = found.items.find(({ metadata }) => !metadata.deletionTimestamp);
    if (!workload) return false;
    const setActive = async (active: boolean): Promise<void> => {
      if ((workload.spec?.active ?? true) === active) return;
      await kube.patch(found.resource, workload.metadata, 'merge', { spec: { active } }, call);
    };
    const wanted = withPlacement(jobSet.spec, placement);
    const isFinished = holds(workload.status, 'Finished') !== undefined;
    // While the JobSet is admitted its templates hold Kueue's part too, so only the annotation can be compared.
    const isKnown = jobSet.spec.suspend === true || placement !== NO_PLACEMENT;
    const fits = !isFinished && (!isKnown || isMadeFrom(workload, wanted));
    if (fits && !held) {
      await setActive(true);
      return this.write(jobSet, null);
    }

    await setActive(false);
    const isOut =
      jobSet.spec.suspend &&
      (isFinished || (workload.spec?.active === false && !holds(workload.status, 'QuotaReserved')));
    if (!isOut) return false;
    if (placement !== NO_PLACEMENT) return this.write(jobSet, NO_PLACEMENT, wanted);
    // Kueue makes a new one, from the templates as they are now.
    if (!held) await kube.delete(found.resource, workload.metadata, {}, call);
    return held || this.write(jobSet, null);
  }

  /** The change comes back through the watch, for the next step. */
  private async write({ metadata }: JobSet, placement: string | null, spec?: JobSetSpec): Promise<true> {
    const patch = {
      metadata: { resourceVersion: metadata.resourceVersion, annotations: { [PLACEMENT_ANNOTATION]: placement } },
      spec: spec && { replicatedJobs: spec.replicatedJobs },
    };
    await this.watch.kube.patch(jobSets, metadata, 'merge', patch, this.watch.call);
    return true;
  }
}

function isMadeFrom({ spec: { podSets = [] } = {} }: Workload, spec: JobSetSpec): boolean {
  return withDefaults(spec, '').replicatedJobs.every(({ name, template }) => {
    const podSet = podSets.find((each) => each.name === name);
    return differences(withoutNulls(podSet?.template), template.spec.template).next().done;
  });
}
