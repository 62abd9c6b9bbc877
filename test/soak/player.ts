/** Acts out one history on the cluster. A step waits only for what it needs, so that steps race with the workers. */
import { deepStrictEqual } from 'node:assert';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { unless } from '../../kube/errors.js';
import { PREFIX, RESTARTED_AT_ANNOTATION } from '../../model/api/names.js';
import { jobs, pods } from '../../model/api/resources.js';
import { FAULTS, landsLate } from '../support/faults.js';
import { reset, unlessUnknown } from '../support/histories.js';
import { prefixed, SANDBOX } from '../support/manifests.js';
import { controllerOf, hasEnded, hasFailed, holds, isCurrent, isDeleting } from '../support/objects.js';
import type { Call } from '../support/proxy-calls.js';
import type { Fault } from '../support/proxy.js';
import type { Run } from '../support/run.js';
import type { Scene } from '../support/scene.js';
import { QUIET_MS } from '../support/site.js';
import { Agents } from './agents.js';
import type { Crew } from './crew.js';
import type { History, Step } from './history.js';
import { type Counts, countsOf } from './oracle.js';
import type { Restore } from './restore.js';
import { manifestOf, place } from './shape.js';

const PATIENCE_MS = 150_000;

export class Player {
  private run!: Run;
  private agents?: Agents;
  private readonly injections: { remove: () => void }[] = [];
  /** The faults that are still to play out. */
  private readonly pending: Promise<unknown>[] = [];
  private readonly refusals: Promise<void>[] = [];

  constructor(
    private readonly scene: Scene,
    private readonly crew: Crew,
  ) {}

  /** With a `restore`, a few steps in the middle are played, undone by it, and played again. */
  async play(history: History, restore?: Restore) {
    // One step can span several restarts, while the workers are busy with other histories or being killed.
    this.scene.stream.patienceMs = PATIENCE_MS;
    this.run = await this.scene.submit(manifestOf(history.shape), history.door);
    if (history.shape.inPlace) this.agents = new Agents(this.run);
    await this.playSteps(history, restore).finally(() => this.agents?.stop());
  }

  private async playSteps(history: History, restore?: Restore) {
    const { steps, seed } = history;
    const half = steps.length >> 1;
    await this.takeAll(steps.slice(0, half), steps);
    if (restore) {
      await this.rest(steps[half]!.before);
      restore.streams.add(this.scene.stream);
      await restore.backup.attend(seed);
      await this.takeAll(steps.slice(half, half + 1 + (seed % 4)), steps);
      await this.stopFaults();
      await restore.restore.attend(seed);
    }
    await this.takeAll(steps.slice(half), steps);
    await this.expectEnd(history);
  }

  private async takeAll(some: Step[], all: Step[]) {
    for (const step of some) {
      await sleep(step.pauseMs);
      await this.take(step).catch((error) => {
        error.message = `at step ${all.indexOf(step)} (${step.do}): ${error.message}`;
        throw error;
      });
    }
  }

  private async take(step: Step): Promise<unknown> {
    const { run, scene } = this;
    switch (step.do) {
      case 'succeed':
        await this.untilCounted(step.before, 'restarts');
        return this.endJobs([step.job], 0, (job) => holds(job, 'Complete'));
      case 'fail':
        await this.untilCounted(step.before, 'restarts');
        return this.endJobs(step.jobs, 1, hasFailed);
      case 'failCommand': {
        await this.untilCounted(step.before, 'restarts', 'succeeded', 'ready');
        const running = step.before.ready.reduce((sum, count) => sum + count);
        const attempt = await this.agents!.failCommand(step.job, running);
        return run.until(
          ({ status }) => status.terminalState ?? this.agents!.attempts.current > attempt,
          'the barrier lifts',
        );
      }
      case 'suspend':
        // The client's own write would be refused too.
        if (run.door === 'client') await Promise.all(this.refusals);
        if (!step.awaited) return run.suspend();
        await this.untilCounted(step.before, 'restarts');
        await run.until((jobSet) => !holds(jobSet, 'Suspended'), 'the last resume is seen');
        await run.suspend();
        return run.untilCondition('Suspended');
      case 'resume':
      case 'edit':
        return run.edit((jobSet) => {
          jobSet.spec.suspend = step.do === 'edit';
          place(jobSet, step.placement, jobSet.spec.suspend);
        });
      case 'resize':
        return run.edit(({ spec }) =>
          Object.assign(spec.replicatedJobs[step.role].template.spec, {
            parallelism: step.pods,
            completions: step.pods,
          }),
        );
      case 'deleteJob':
        // A failure in the very second of the deletion could be put down to it.
        await this.untilCounted(step.before, 'restarts');
        if (run.job(step.job)) await run.deleteJob(step.job, step.cascade);
        return scene.stream.catchUp();
      case 'delete':
        return run.delete(step.cascade);
      case 'restart':
        await this.untilCounted(step.before, 'restarts');
        if (run.door === 'client') return run.handle.restart({ timeoutMs: PATIENCE_MS });
        await run.patch({ metadata: { annotations: { [RESTARTED_AT_ANNOTATION]: randomUUID() } } });
        return run.untilAttempt(step.before.restarts[0]! + 1);
      case 'stop':
        await this.untilCounted(step.before, 'restarts');
        return run.handle.stop({ timeoutMs: PATIENCE_MS });
      case 'expire':
        await this.untilCounted(step.before, 'restarts');
        return run.patch({ metadata: { annotations: prefixed(PREFIX, { deadline: '1s' }) } });
      case 'starve':
        await this.rest(step.before);
        await scene.simulate({ 'waiting-reason': 'ImagePullBackOff' });
        await run.patch({ metadata: { annotations: prefixed(PREFIX, { 'startup-timeout': '1s' }) } });
        return scene.kube.delete(jobs, run.jobs().find((job) => !hasEnded(job)).metadata, {
          propagationPolicy: 'Foreground',
        });
      case 'rest':
        return this.rest(step.before);
      case 'terminateWorkflow':
        await run.until(async () => (await unlessUnknown(run.workflow.describe()))?.status.name === 'RUNNING');
        return unlessUnknown(run.workflow.terminate());
      case 'resetWorkflow':
        await this.untilRecorded();
        return reset(run.workflow, step.point);
      case 'breakWrites':
        return this.inject(FAULTS[step.fault], 0, step.times);
      case 'delayWrite':
        return this.inject(
          (exchange) => this.pending.push(landsLate(() => sleep(step.ms))(exchange) as Promise<unknown>),
          step.skip,
          1,
        );
      case 'breakWatches':
        for (const watch of scene.site.proxy.watchesOf(scene.namespace)) {
          watch.stall();
          this.pending.push(sleep(step.ms).then(() => watch[step.how]()));
        }
        return;
      case 'breakWorker':
        return this.crew.suffer(step.how);
      case 'refuse':
        return this.refusals.push(this.refuse(step.request, step.ms));
    }
  }

  /** The writes that a client asks for are spared, since their failure is the client's to handle. */
  private inject(fault: Fault, skip: number, times: number) {
    const isOwn = ({ kind, body }: Call) =>
      !/^(read|dry run|delete jobsets)$/.test(kind) && !(kind === 'patch jobsets' && body.spec);
    const when = (call: Call) => call.namespace === this.scene.namespace && isOwn(call) && skip-- <= 0;
    this.injections.push(this.scene.site.proxy.inject(when, fault, times));
  }

  /** Ends the refusal once it is named, or no worker meets it any more. The checker judges one that ends otherwise. */
  private async refuse(request: string, ms: number) {
    const { proxy } = this.scene.site;
    const lift = proxy.refuse(request, this.scene.namespace, FAULTS.refused);
    const refusal = proxy.refusals.at(-1)!;
    for (let met = -1; refusal.times > met && Date.now() < refusal.from + PATIENCE_MS;) {
      met = refusal.times;
      const named = await this.run.untilNamed(request, 12_000).then(
        () => sleep(ms, true),
        () => false,
      );
      if (named) break;
    }
    lift();
  }

  private async stopFaults() {
    for (const { remove } of this.injections) remove();
    await Promise.allSettled([...this.pending, ...this.refusals]);
  }

  /** While the cluster takes no status, the workflow is the only record, and a Reset to a later task is a loss. */
  private async untilRecorded() {
    await Promise.all(this.refusals);
    const isRecorded = async () => {
      const workflow = await unlessUnknown(this.run.workflow.describe());
      return workflow?.status.name === 'RUNNING' && !workflow.memo?.unrecorded;
    };
    return this.run.until(isRecorded, 'a workflow runs, and the cluster has its status');
  }

  private untilCounted(counts: Counts, ...keys: (keyof Counts)[]) {
    const agrees = (jobSet) => keys.every((key) => isDeepStrictEqual(countsOf(jobSet)[key], counts[key]));
    return this.run.until(agrees, `the status has ${keys.map((key) => `${key} ${counts[key].join()}`).join('; ')}`);
  }

  /** Once the faults stop, the JobSet must reach the state of an undisturbed one, and the writing must stop. */
  private async rest(counts: Counts) {
    await this.stopFaults();
    const agrees = () => isDeepStrictEqual(countsOf(this.run.object), counts);
    do {
      await this.untilCounted(counts, 'restarts', 'succeeded', 'ready', 'active');
      await this.run.untilQuiet(QUIET_MS);
    } while (!agrees());
  }

  /** Ends every pod of the Jobs, also those that replace suspended ones, until one of the Jobs is done. */
  private async endJobs(targets: string[], exitCode: number, isDone: (job) => unknown) {
    const { run } = this;
    const steeredJobs = new Set<string>();
    const steeredPods = new Set<string>();
    const patch = { metadata: { annotations: prefixed(SANDBOX, { 'run-for': '0s', 'exit-code': exitCode }) } };
    const { restarts } = countsOf(run.object);
    const step = async () => {
      const isOver = ({ object }) => steeredJobs.has(object.metadata.uid) && isDone(object);
      if (run.changes('Job').some(isOver)) return true;
      const open = targets
        .flatMap((target) => run.jobs(target))
        .filter((job) => isCurrent(job, run.object) && !isDeleting(job));
      // After a restart these would be the next attempt's Jobs, and the failure is about to be seen.
      if (!isDeepStrictEqual(countsOf(run.object).restarts, restarts)) return false;
      const fresh = run
        .pods()
        .filter(({ metadata, status }) => status.phase === 'Running' && !steeredPods.has(metadata.uid));
      const chosen = fresh.filter((pod) => open.some((job) => job.metadata.uid === controllerOf(pod)?.uid));
      for (const pod of chosen) {
        steeredJobs.add(controllerOf(pod).uid);
        steeredPods.add(pod.metadata.uid);
      }
      await Promise.all(
        chosen.map(({ metadata }) => unless([404], this.scene.kube.patch(pods, metadata, 'merge', patch))),
      );
      return false;
    };
    await run.until(step, `${targets.join(' or ')} has exited with ${exitCode}`);
  }

  private async expectEnd({ end, counts, steps, shape }: History) {
    const { run } = this;
    const last = steps.at(-1)!;
    if (last.do === 'delete') {
      await (last.cascade === 'orphan' ? run.until(() => run.gone, 'the JobSet is gone') : run.untilDeleted());
    } else {
      await run.untilEnded();
    }
    await this.stopFaults();
    await run.untilQuiet(QUIET_MS);
    const isOpen = async () => (await unlessUnknown(run.workflow.describe()))?.status.name === 'RUNNING';
    await run.until(async () => !(await isOpen()), 'the workflow has closed');
    if (end === 'deleted') return;

    const { terminalState } = run.object.status;
    const { restarts, succeeded } = countsOf(run.object);
    deepStrictEqual({ terminalState, reason: run.condition(terminalState).reason }, end);
    deepStrictEqual(restarts, counts.restarts);
    // A stop or a deadline may come before the last success has been seen, and a hold forgets successes.
    const wasHeld = terminalState === 'Failed' && shape.options['hold-on-failure'];
    if (last.do !== 'stop' && last.do !== 'expire' && !wasHeld) deepStrictEqual(succeeded, counts.succeeded);
    await run.until(() => run.jobs().every(hasEnded), 'no Job runs on');
  }
}
