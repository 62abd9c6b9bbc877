/** What an undisturbed JobSet does, worked out naively. It knows nothing of faults, since they must change nothing. */
import type { RoleShape, Shape } from './shape.js';

export class Oracle {
  restarts = 0;
  counted = 0;
  suspended: boolean;
  end?: { terminalState: 'Completed' | 'Failed'; reason: string } | 'deleted';
  readonly succeeded = new Set<string>();
  readonly jobRestarts = new Map<string, number>();
  private budgetUsed = 0;

  constructor(readonly shape: Shape) {
    this.suspended = shape.suspend;
  }

  get recreates() {
    return this.shape.options['suspend-strategy'] === 'Recreate';
  }

  get restartsLeft() {
    return (this.shape.maxRestarts ?? 0) - this.budgetUsed;
  }

  /** Jobs are written `<role>-<index>`. */
  jobsOf({ name, replicas }: RoleShape) {
    return Array.from({ length: replicas }, (_, index) => `${name}-${index}`);
  }

  /** The Jobs that will be running once all has settled. */
  get running() {
    const open = this.suspended ? [] : this.shape.roles.filter((role) => this.mayStart(role));
    return open.flatMap((role) => this.jobsOf(role)).filter((job) => !this.succeeded.has(job));
  }

  actionFor(job: string) {
    return this.shape.roles.find((role) => this.jobsOf(role).includes(job))!.action ?? 'RestartJobSet';
  }

  succeed(job: string) {
    this.succeeded.add(job);
    const { operator, targetReplicatedJobs: names } = this.shape.success;
    const targets = this.shape.roles.filter(({ name }) => names.length === 0 || names.includes(name));
    const done = targets.flatMap((role) => this.jobsOf(role)).map((each) => this.succeeded.has(each));
    if (operator === 'Any' ? done.includes(true) : !done.includes(false)) {
      this.end = { terminalState: 'Completed', reason: 'AllJobsCompleted' };
    }
  }

  fail(job: string) {
    const action = this.actionFor(job);
    const counts = !action.endsWith('IgnoreMaxRestarts');
    if (this.shape.maxRestarts === undefined) return this.giveUp('FailedJobs');
    if (action === 'FailJobSet') return this.giveUp('FailJobSetFailurePolicyAction');
    if (counts && this.restartsLeft === 0) return this.giveUp('ReachedMaxRestarts');
    this.budgetUsed += Number(counts);
    if (action.startsWith('RestartJobSet')) {
      this.counted += Number(counts);
      this.restart();
    } else {
      this.jobRestarts.set(job, (this.jobRestarts.get(job) ?? 0) + 1);
    }
  }

  /** A role that has finished in part needs new pods. */
  failCommand() {
    if (this.restartsLeft === 0) return this.giveUp('ReachedMaxRestarts');
    this.budgetUsed++;
    const outcomes = this.shape.roles.map((role) => new Set(this.jobsOf(role).map((job) => this.succeeded.has(job))));
    if (outcomes.some(({ size }) => size > 1)) this.restart();
  }

  restart() {
    this.restarts++;
    this.succeeded.clear();
  }

  suspend() {
    this.suspended = true;
    if (this.recreates) this.succeeded.clear();
  }

  giveUp(reason: string) {
    this.end = { terminalState: 'Failed', reason };
  }

  /** In the form of `countsOf`. */
  counts() {
    const { restarts, counted, running } = this;
    const perRole = (count: (job: string) => number) =>
      this.shape.roles.map((role) => this.jobsOf(role).reduce((sum, job) => sum + count(job), 0));
    return {
      restarts: [restarts, counted, ...perRole((job) => this.jobRestarts.get(job) ?? 0)],
      succeeded: perRole((job) => Number(this.succeeded.has(job))),
      ready: perRole((job) => Number(running.includes(job))),
      active: perRole((job) => Number(running.includes(job))),
    };
  }

  /** A role with no Jobs is met at once, whatever it depends on itself. */
  private mayStart({ dependsOn }: RoleShape): boolean {
    const other = this.shape.roles.find(({ name }) => name === dependsOn?.name);
    if (!other || other.replicas === 0) return true;
    return dependsOn!.status === 'Ready'
      ? this.mayStart(other)
      : this.jobsOf(other).every((j) => this.succeeded.has(j));
  }
}

export type Counts = ReturnType<Oracle['counts']>;

export function countsOf({ status = {} as any }): Counts {
  const roles = status.replicatedJobsStatus ?? [];
  const jobRestarts = roles.map((role) => (role.jobRestarts ?? []).reduce((sum, count) => sum + count, 0));
  return {
    restarts: [status.restarts, status.restartsCountTowardsMax, ...jobRestarts],
    succeeded: roles.map((role) => role.succeeded),
    ready: roles.map((role) => role.ready),
    active: roles.map((role) => role.active),
  };
}
