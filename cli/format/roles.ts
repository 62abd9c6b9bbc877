/** The Jobs of a role, by state. */
import type { JobState, RoleReport } from '../../model/api/report.js';

export interface JobGroup {
  state: JobState;
  count: number;
  /** Such as `['0-3', '7']`. */
  ranges: string[];
}

/** From the furthest along to the least. */
const ORDER: JobState[] = ['succeeded', 'ready', 'starting', 'suspended', 'deleting', 'failed', 'waiting'];

export function groupsOf({ jobs }: RoleReport): JobGroup[] {
  return ORDER.flatMap((state) => {
    const ranges = jobs[state]?.split(',').filter(Boolean) ?? [];
    return ranges.length > 0 ? [{ state, ranges, count: sizeOf(ranges) }] : [];
  });
}

export function sizeOf(ranges: string[]): number {
  return ranges.reduce((sum, range) => {
    const [first = 0, last = first] = range.split('-').map(Number);
    return sum + last - first + 1;
  }, 0);
}

export function tally(role: RoleReport): string {
  const parts = groupsOf(role).map(({ count, state }) => `${count} ${state}`);
  return parts.join(', ') || (role.replicas === 0 ? 'no Jobs' : 'none running');
}
