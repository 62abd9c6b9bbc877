/** What has to be done to a Job that exists, to bring it in line with its role. */
import type { Role } from '../api/types.js';
import type { JobView } from '../state/job-view.js';

/** `track` adds our finalizer to a Job that another controller made. */
export type JobChange = 'suspend' | 'resume' | 'resize' | 'track';

export interface Wanted {
  role: Role;
  /** The role's `schedulingDigest`. */
  template: string;
  /** Its `resourcesDigest`. */
  resources: string;
  suspended: boolean;
  /** The roles that it depends on have got far enough. */
  mayStart: boolean;
}

export function changeFor(job: JobView, wanted: Wanted): JobChange | undefined {
  const { role, template, resources, suspended, mayStart } = wanted;
  // A running Job has an outdated template if the JobSet was suspended and resumed before we could act.
  const outdated = (job.template ?? template) !== template || (job.resources ?? resources) !== resources;
  if (!job.suspended && (suspended || outdated)) return 'suspend';
  if (!job.tracked) return 'track';
  const { parallelism, completions, completionMode } = role.template.spec;
  const elastic = completionMode === 'Indexed' && parallelism !== undefined && parallelism === completions;
  if (elastic && job.parallelism !== parallelism) return 'resize';
  return job.suspended && !suspended && mayStart && !job.active ? 'resume' : undefined;
}
