import type { Draft, JobSpec } from '../model/api/kubernetes.js';
import type { Role } from '../model/api/types.js';
import type { Avoided } from '../model/render/placement.js';
import { jobRenderer } from '../model/render/render.js';
import type { Position } from '../model/state/job-view.js';
import type { FencedTask } from './fence.js';

export type Render = (
  job: Position & { attempt: number; jobAttempt: number; round?: number; avoid?: Avoided; executionAttempt?: number },
) => Draft<JobSpec>;

/** Renders the Jobs at `positions` from the spec that the fence has read. */
export async function rendererFor(fenced: FencedTask, positions: Position[]): Promise<Render> {
  const wanted = new Set(positions.map(({ role }) => role));
  const priorities = new Map<string, number>();
  for (const role of fenced.spec.replicatedJobs) {
    if (wanted.has(role.name)) priorities.set(role.name, await fenced.priorities.of(fenced, role));
  }
  const render = jobRenderer(fenced.owner, fenced.spec, fenced.view.options);
  return (job) => render({ ...job, round: job.round ?? 0, priority: priorities.get(job.role) ?? 0 });
}

export function roleOf({ spec }: FencedTask, target: Position): Role {
  const role = spec.replicatedJobs.find(({ name }) => name === target.role);
  if (!role) throw new Error(`the JobSet has no role called ${target.role}`);
  return role;
}
