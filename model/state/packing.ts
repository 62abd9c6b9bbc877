/** Job views in a form small enough to carry 20,000 of them in one Temporal payload. */
import type { JobView } from './job-view.js';

/**
 * Jobs that stand alike. Each entry of `jobs` is `<index step>:<uid>::<version>`, with the step in base 36.
 * Format 1 has `<index step>:<uid>:<version in base 36>`.
 */
export type JobGroup = Omit<JobView, 'index' | 'uid' | 'version'> & { jobs: string };

const UUID = /^(\w{8})-(\w{4})-(\w{4})-(\w{4})-(\w{12})$/;
const BARE_UUID = /^(\w{8})(\w{4})(\w{4})(\w{4})(\w{12})$/;

export function packJobs(jobs: Iterable<JobView>): JobGroup[] {
  const groups = new Map<string, { entries: string[]; index: number }>();
  for (const { index, uid, version, ...rest } of [...jobs].sort((a, b) => a.index - b.index)) {
    const shape = JSON.stringify(rest);
    const group = groups.get(shape) ?? { entries: [], index: 0 };
    group.entries.push(`${(index - group.index).toString(36)}:${uid.replace(UUID, '$1$2$3$4$5')}::${version}`);
    groups.set(shape, { entries: group.entries, index });
  }
  return [...groups].map(([shape, { entries }]) => ({ ...(JSON.parse(shape) as JobGroup), jobs: entries.join(' ') }));
}

export function unpackJobs(groups: JobGroup[]): JobView[] {
  return groups.flatMap(({ jobs, ...rest }) => {
    let index = 0;
    return jobs.split(' ').map((entry) => {
      const [step = '', uid = '', number = '', version = parseInt(number, 36)] = entry.split(':');
      index += parseInt(step, 36);
      return { ...rest, index, uid: uid.replace(BARE_UUID, '$1-$2-$3-$4-$5'), version };
    });
  });
}
