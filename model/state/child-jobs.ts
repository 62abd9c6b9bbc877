/** Sets the Jobs that exist against the ones that the spec and the ledger call for. */
import type { Role, RoleStatus, Spec } from '../api/types.js';
import type { PodsNews } from '../pods/waits.js';
import { fromRanges } from '../ranges.js';
import { hasEnded, type JobView, keyOf, type Position } from './job-view.js';
import { isCurrent, type Ledger, roleLedger } from './ledger.js';
import type { State } from './state.js';

/** The place of one Job in the present attempt. */
export interface Slot extends Position {
  jobAttempt: number;
  /** What the ledger has counted. */
  outcome?: 'succeeded' | 'failed';
  /** The Job of this attempt. It may be gone, if it ended. */
  job?: JobView;
  /** The same Job, while it is neither finished nor being deleted. */
  live?: JobView;
  /** That live Job has been ready since it was last started, as seen by this run or an earlier one. */
  wasReady: boolean;
  /** A Job of ours, of this attempt or an earlier one, holds the name. */
  occupied: boolean;
}

export interface RoleJobs {
  role: Role;
  slots: Slot[];
  status: RoleStatus;
}

export interface ChildJobs {
  roles: RoleJobs[];
  slots: Slot[];
  /** Jobs of earlier attempts, and strays from a create that landed late. */
  leftovers: JobView[];
}

/** Keyed by a value that never changes, so workflows can share it. */
const memo = new WeakMap<object, { spec: Spec; ledger: Ledger; result: ChildJobs }>();

export function childJobsOf({ observed: { jobs }, desired: { spec }, decided: { ledger } }: State): ChildJobs {
  const known = memo.get(jobs);
  if (known?.spec === spec && known.ledger === ledger) return known.result;
  const result = childJobs(spec, ledger, jobs);
  memo.set(jobs, { spec, ledger, result });
  return result;
}

export function roleStatusesOf(state: State): RoleStatus[] {
  return childJobsOf(state).roles.map((role) => role.status);
}

export function childJobs(spec: Spec, ledger: Ledger, jobs: ReadonlyMap<string, JobView>): ChildJobs {
  // An invalid spec may call for any number of Jobs.
  const roles = (ledger.stage.end?.reason === 'InvalidSpec' ? [] : spec.replicatedJobs).map((role) =>
    jobsOfRole(role, ledger, jobs),
  );
  const slots = roles.flatMap((role) => role.slots);
  const placed = new Set(slots.map((slot) => slot.job));
  return { roles, slots, leftovers: [...jobs.values()].filter((job) => !job.gone && !placed.has(job)) };
}

function jobsOfRole(role: Role, ledger: Ledger, jobs: ReadonlyMap<string, JobView>): RoleJobs {
  const { name, jobRestarts, jobRestartsCountTowardsMax, ...ended } = roleLedger(ledger, role.name);
  const succeeded = fromRanges(ended.succeeded, role.replicas);
  const failed = fromRanges(ended.failed, role.replicas);
  const ready = fromRanges(ended.ready, role.replicas);

  const slots = Array.from({ length: role.replicas }, (_, index): Slot => {
    const jobAttempt = jobRestarts?.[index] ?? 0;
    const outcome = succeeded.has(index) ? 'succeeded' : failed.has(index) ? 'failed' : undefined;
    const found = jobs.get(keyOf({ role: name, index }));
    const job = found && isCurrent(ledger, found) && (hasEnded(found) || (!found.gone && !outcome)) ? found : undefined;
    const live = job && !hasEnded(job) && !job.deleting ? job : undefined;
    const wasReady = live !== undefined && !live.suspended && (live.wasReady ?? ready.has(index));
    return {
      role: name,
      index,
      jobAttempt,
      outcome,
      job,
      live,
      wasReady,
      occupied: found !== undefined && !found.gone,
    };
  });

  const having = (flag: 'ready' | 'active' | 'suspended'): number => slots.filter(({ live }) => live?.[flag]).length;
  const status = {
    name,
    ready: having('ready'),
    active: having('active'),
    suspended: having('suspended'),
    succeeded: succeeded.size,
    failed: failed.size,
    ...(jobRestarts && {
      jobRestarts: [...jobRestarts],
      jobRestartsCountTowardsMax: jobRestartsCountTowardsMax?.slice(),
    }),
  };
  return { role, slots, status };
}

/** Whether the present attempt has any Job, or had one that ended. */
export function hasBegun({ slots }: ChildJobs): boolean {
  return slots.some((slot) => slot.job ?? slot.outcome);
}

/** What the watcher has concluded of the pods, unless the Jobs show that it is out of date. */
export function podsNewsOf(state: State): PodsNews | undefined {
  const { pods } = state.observed;
  if (pods?.attempt !== state.decided.ledger.restarts || state.desired.spec.suspend) return undefined;
  return childJobsOf(state).slots.some(({ live }) => live && !live.ready && !live.suspended) ? pods : undefined;
}

export function liveJobsOf(state: State): JobView[] {
  return childJobsOf(state).slots.flatMap(({ live }) => live ?? []);
}
