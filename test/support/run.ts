/** One JobSet under test. All that it tells comes from the API server's stream, except `status` and `result`. */
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowFailedError } from '@temporalio/client';
import { hasCode, unless } from '../../kube/errors.js';
import { jobName, Label } from '../../model/api/names.js';
import type { JobSetReport } from '../../model/api/report.js';
import type { Cascade } from '../../model/api/requests.js';
import { events, jobs, jobSets, pods } from '../../model/api/resources.js';
import { unlessUnknown } from './histories.js';
import { prefixed, SANDBOX } from './manifests.js';
import * as is from './objects.js';
import type { Scene } from './scene.js';
import type { Kind } from './stream.js';

export type Door = 'client' | 'kubectl';

const PROPAGATION = { background: 'Background', foreground: 'Foreground', orphan: 'Orphan' } as const;

/** A `target` is a role (`workers`), one of its Jobs (`workers-1`) or, when left out, every Job. */
export class Run {
  readonly namespace: string;

  constructor(
    readonly scene: Scene,
    readonly name: string,
    readonly uid: string,
    readonly door: Door,
  ) {
    this.namespace = scene.namespace;
  }

  /** The JobSet as last seen. */
  get object() {
    return this.scene.stream.last(this.uid)!.object;
  }

  get gone() {
    return this.scene.stream.last(this.uid)!.type === 'DELETED';
  }

  /** The library's handle. */
  get handle() {
    return this.scene.client.handle(this.name, { namespace: this.namespace });
  }

  /** Temporal's handle, for signals, Cancel and Terminate. */
  get workflow() {
    return this.scene.site.temporal.workflow.getHandle(this.scene.workflowId(this.name));
  }

  jobs = (target?: string) => this.scene.stream.existing('Job').filter((job) => this.matches(job, target));
  job = (target: string) => this.jobs(target).sort((a, b) => is.indexOf(a) - is.indexOf(b))[0];
  pods = (target?: string) => this.scene.stream.existing('Pod').filter((pod) => this.matches(pod, target));
  counters = (role: string) => is.countersOf(this.object, role);
  condition = (type: string) => this.object.status?.conditions?.find((condition) => condition.type === type);
  timesCreated = (target?: string) => this.changes('Job', target).filter(({ type }) => type === 'ADDED').length;

  /** Every change so far of the JobSet, or of its Jobs or pods, in order. */
  changes(kind: Kind, target?: string) {
    const isMine = (object) => (kind === 'JobSet' ? object.metadata.uid === this.uid : this.matches(object, target));
    return this.scene.stream.changes.filter((change) => change.kind === kind && isMine(change.object));
  }

  async events() {
    const query = { fieldSelector: `involvedObject.uid=${this.uid}` };
    return (await this.scene.kube.list(events, { namespace: this.namespace }, { query })).items;
  }

  /** Waits until `check`, which is given the JobSet, returns something truthy, and gives that. */
  until = <T>(check: (jobSet) => T | Promise<T>, what = String(check), patienceMs?: number) =>
    this.scene.until(what, () => check(this.object), patienceMs);

  untilEvent = (reason: string) =>
    this.until(async () => (await this.events()).find((event) => event.reason === reason), `an Event ${reason}`);

  untilCondition = (type: string, status = 'True') =>
    this.until(() => this.condition(type)?.status === status && this.condition(type), `${type} is ${status}`);

  untilAttempt = (attempt: number) => this.until((js) => is.restartsOf(js) >= attempt, `restarts is ${attempt}`);
  untilEnded = () => this.until((js) => js.status?.terminalState && js.status, 'the JobSet has ended');
  untilDeleted = () => this.until(() => this.gone && this.jobs().length + this.pods().length === 0, 'nothing is left');

  untilGone = (target?: string) =>
    this.until(
      () => this.timesCreated(target) > 0 && this.jobs(target).length === 0,
      `${target ?? 'every Job'} is gone`,
    );

  /** Until the present attempt's Jobs are ready or have succeeded, and the JobSet's status says so. */
  untilReady(target?: string) {
    const isUp = ({ name, role }) => {
      const { ready = 0, succeeded = 0 } = this.counters(role.name) ?? {};
      const counted = ready + succeeded >= (target && target !== role.name ? 1 : (role.replicas ?? 1));
      const job = this.current(name);
      return (
        counted &&
        job &&
        (is.hasSucceeded(job) || (is.isReady(job) && this.jobs().includes(job) && !is.isDeleting(job)))
      );
    };
    return this.until(() => this.slots(target).every(isUp), `${target ?? 'every Job'} is ready`);
  }

  /** Until the status says so, and no pod runs. */
  untilSuspended() {
    const isIdle = (js) => js.status.replicatedJobsStatus.every(({ active }) => active === 0);
    const noPodRuns = () => this.pods().every((pod) => ['Succeeded', 'Failed'].includes(pod.status.phase));
    return this.until((js) => is.holds(js, 'Suspended') && isIdle(js) && noPodRuns(), 'the JobSet is suspended');
  }

  /** Lets the pods of the present attempt's Jobs exit with 0, as soon as they run, and waits for those Jobs to complete. */
  async succeed(target?: string) {
    const how = { 'run-for': '0s', 'exit-code': 0 };
    await Promise.all(this.slots(target).map(({ name }) => this.drive(name, how, (job) => is.holds(job, 'Complete'))));
  }

  /** Waits for the target's first Job to run, then fails its pods one by one until the Job has failed. */
  async fail(target: string, { exitCode = 1, reason, log }: { exitCode?: number; reason?: string; log?: string } = {}) {
    const how = {
      'run-for': '0s',
      'exit-code': exitCode,
      ...(reason && { 'exit-reason': reason }),
      ...(log && { log }),
    };
    const { name } = this.slots(target)[0]!;
    const isFresh = (job) => job && !is.hasEnded(job) && !is.isDeleting(job);
    const { metadata } = await this.until(() => isFresh(this.current(name)) && this.current(name), `${name} runs`);
    const job = () => this.scene.stream.last(metadata.uid)!.object;
    await this.drive(name, how, is.hasFailed, job, 1);
  }

  /** Sets the simulation's annotations on the pods that exist now, such as `{ 'stop-after': '0s' }`. */
  async simulate(target: string | undefined, how: Record<string, unknown>) {
    await Promise.all(this.pods(target).map((pod) => this.annotate(pod, how)));
  }

  suspend = () => (this.door === 'client' ? this.handle.suspend() : this.patch({ spec: { suspend: true } }));
  resume = () => (this.door === 'client' ? this.handle.resume() : this.patch({ spec: { suspend: false } }));

  async delete(cascade: Cascade = 'background') {
    if (this.door === 'client') await this.handle.delete({ cascade });
    else await this.scene.kube.delete(jobSets, this, { propagationPolicy: PROPAGATION[cascade] });
  }

  deleteJob(target: string, cascade: Cascade = 'background') {
    return this.scene.kube.delete(jobs, this.job(target).metadata, { propagationPolicy: PROPAGATION[cascade] });
  }

  /** A merge patch, straight to the API server. */
  async patch(patch: object) {
    await this.seen(await this.scene.kube.patch(jobSets, this, 'merge', patch));
  }

  /** Reads the object, lets `change` alter it, and writes it back, as Kueue does. */
  async edit(change: (jobSet) => void) {
    for (;;) {
      const object = await this.scene.kube.get(jobSets, this);
      change(object);
      try {
        return await this.seen(await this.scene.kube.replace(jobSets, this, object!));
      } catch (error) {
        if (!hasCode(error, 409)) throw error;
      }
    }
  }

  /** A JSON patch that the admission policy does not look at, as on a cluster that lacks it. */
  async editUnchecked(path: string, value: unknown, restart = false) {
    const user = ['--as', 'test:kueue-controller-manager', '--as-group', 'system:masters'];
    const mark = { op: 'add', path: '/metadata/annotations/temporal-jobset.dev~1restarted-at', value: 'unchecked' };
    const patch = JSON.stringify([{ op: 'add', path, value }, ...(restart ? [mark] : [])]);
    await this.scene.kubectl(['patch', 'jobset', this.name, '--type', 'json', '-p', patch, ...user]);
    await this.scene.stream.catchUp();
  }

  /** Until the report, or else an Event, says that the worker cannot make this request. */
  async untilNamed(request: string, patienceMs?: number) {
    const isNamed = (text?: string) => text?.includes(`cannot ${request}:`);
    const named = async () => {
      const report = await this.workflow.query<JobSetReport>('status').catch(() => undefined);
      const blocked = is.holds(this.object, 'Blocked')?.message;
      return (
        [blocked, report?.unrecorded, ...(await this.events()).map(({ message }) => message)].find(isNamed) ||
        sleep(500)
      );
    };
    this.scene.told.push((await this.until(named, `"${request}" is named`, patienceMs)) as string);
  }

  /** Applies a manifest again, through the run's door. */
  async apply(manifest) {
    if (this.door === 'client') await this.scene.client.apply(this.scene.place(manifest));
    else await this.scene.kubectl(['apply', '-f', '-'], { input: manifest });
  }

  status = () => this.handle.status();

  /** The workflow's final report, whether the JobSet completed, failed, was stopped or was deleted. */
  async result(): Promise<JobSetReport> {
    await this.until((js) => js.status?.terminalState ?? this.gone, 'the JobSet has ended');
    const isClosed = async () => {
      const state = (await unlessUnknown(this.workflow.describe()))?.status.name;
      return state && !['RUNNING', 'CONTINUED_AS_NEW'].includes(state);
    };
    await this.until(isClosed, 'the workflow has closed');
    return this.workflow.result().catch((error) => {
      if (!(error instanceof WorkflowFailedError)) throw error;
      return (error.cause as any)?.details?.[0] ?? this.status();
    });
  }

  /** Until nothing has changed in the namespace, and no worker has written through the proxy, for that long. */
  async untilQuiet(quietMs: number) {
    const lastStir = () => {
      const writes = this.scene.site.proxy?.writes.filter((call) => call.namespace === this.namespace) ?? [];
      return Math.max(...[...this.scene.stream.changes, ...writes].map(({ at }) => at));
    };
    await sleep(quietMs);
    await this.until(() => Date.now() - lastStir() >= quietMs, 'the writing has stopped');
  }

  /** The length of the history once the workflow rests. A task's events come only at its end, well after its writes. */
  idleHistoryLength() {
    return this.until(async () => {
      const { raw, historyLength } = await this.workflow.describe();
      return !raw.pendingWorkflowTask && !raw.pendingActivities?.length && historyLength;
    }, 'the workflow rests');
  }

  private async seen({ metadata }) {
    await this.until(
      (js) => Number(js.metadata.resourceVersion) >= Number(metadata.resourceVersion),
      'the edit is seen',
    );
  }

  private matches(object, target?: string) {
    if (object.metadata.labels?.[Label.jobSetUid] !== this.uid) return false;
    return !target || target === is.roleOf(object) || target === `${is.roleOf(object)}-${is.indexOf(object)}`;
  }

  private slots(target?: string) {
    const all = this.object.spec.replicatedJobs.flatMap((role) =>
      Array.from({ length: role.replicas ?? 1 }, (_, i) => ({
        role,
        index: i,
        name: jobName(this.name, role.name, i),
      })),
    );
    const chosen = all.filter(({ role, index }) => !target || [role.name, `${role.name}-${index}`].includes(target));
    if (target && chosen.length === 0) throw new Error(`JobSet ${this.name} has no Job "${target}"`);
    return chosen as { role: any; name: string }[];
  }

  /** The latest Job of that name as last seen, unless a restart has replaced it. */
  private current(name: string) {
    const job = this.changes('Job').findLast(({ object }) => object.metadata.name === name)?.object;
    return job && is.isCurrent(job, this.object) ? job : undefined;
  }

  private async drive(name: string, how, isDone, find = () => this.current(name), atOnce = Infinity) {
    const steered = new Set<string>();
    const step = async () => {
      const job = find();
      if (!job || isDone(job)) return job;
      const own = this.pods().filter((pod) => is.controllerOf(pod)?.uid === job.metadata.uid && !is.isDeleting(pod));
      const isSteered = (pod) => steered.has(pod.metadata.uid);
      // With a backoff limit, the next pod fails only once the Job has counted the last.
      const pending = atOnce === Infinity ? 0 : steered.size - (job.status?.failed ?? 0);
      const next = own.filter((pod) => pod.status.phase === 'Running' && !isSteered(pod));
      for (const pod of next.slice(0, Math.max(0, atOnce - Math.max(0, pending)))) {
        steered.add(pod.metadata.uid);
        await this.annotate(pod, how);
      }
      return false;
    };
    await this.until(step, `${name} has ${how['exit-code'] ? 'failed' : 'succeeded'}`);
  }

  private annotate({ metadata }, how) {
    const patch = { metadata: { annotations: prefixed(SANDBOX, how) } };
    return unless([404], this.scene.kube.patch(pods, metadata, 'merge', patch));
  }
}
