import type { Position } from '../model/job-view.js';
import type { Draft, JobSpec } from '../model/kubernetes.js';
import { jobRenderer } from '../model/render.js';
import type { Lease } from './lease.js';

export type Render = (job: Position & { attempt: number; jobAttempt: number; round?: number }) => Draft<JobSpec>;

/** Renders the Jobs at `positions` from the leased spec. */
export async function rendererFor(lease: Lease, positions: Position[]): Promise<Render> {
  const wanted = new Set(positions.map(({ role }) => role));
  const priorities = new Map<string, number>();
  for (const role of lease.spec.replicatedJobs) {
    if (wanted.has(role.name)) priorities.set(role.name, await lease.priorities.of(lease, role));
  }
  const render = jobRenderer(lease.owner, lease.spec);
  return (job) => render({ ...job, round: job.round ?? 0, priority: priorities.get(job.role) ?? 0 });
}
