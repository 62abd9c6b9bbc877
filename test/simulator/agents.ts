/** A model of the agents in the pods of a JobSet that restarts in place. */
import { EXIT_ANNOTATION, IN_PLACE_ATTEMPT_ANNOTATION } from '../../model/api/names.js';
import { formatExit } from '../../model/pods/agent-annotations.js';
import { inPlaceAttemptOf, isDeleting } from '../support/objects.js';
import { now } from './clock.js';
import type { Cluster } from './cluster.js';

export class Agents {
  /** The UIDs of the pods whose command runs. */
  private readonly running = new Set<string>();

  constructor(private readonly cluster: Cluster) {}

  private get jobSet() {
    const jobSet = this.cluster.get('JobSet', 'js');
    return jobSet?.spec.failurePolicy?.restartStrategy === 'InPlaceRestart' ? jobSet : undefined;
  }

  runsCommand = (pod) => !this.jobSet || this.running.has(pod.metadata.uid);

  act() {
    if (!this.jobSet) return;
    const { currentInPlaceRestartAttempt: current = -1, previousInPlaceRestartAttempt: previous = -1 } =
      this.jobSet.status ?? {};
    for (const pod of this.cluster.all('Pod')) {
      if (pod.status.phase !== 'Running' || isDeleting(pod) || !this.cluster.nodes.isUp(pod.spec.nodeName)) continue;
      const attempt = inPlaceAttemptOf(pod) ?? -1;
      if (attempt <= previous || attempt < current) this.leave(pod, null);
      else if (attempt === current && !this.runsCommand(pod)) this.start(pod);
    }
  }

  fail(pod, text: string) {
    // Its pods can outlive the JobSet.
    if (!this.jobSet) return;
    this.logOf(pod).error = { at: now(), text };
    this.leave(pod, formatExit({ container: 'main', exitCode: 1, at: new Date(now()).toISOString() }));
  }

  private start(pod) {
    this.running.add(pod.metadata.uid);
    this.cluster.nodes.logs.set(pod.metadata.uid, {
      ...this.logOf(pod),
      from: now(),
      hungAt: Infinity,
      error: undefined,
    });
    this.cluster.patch(pod, { metadata: { annotations: { [EXIT_ANNOTATION]: null } } });
  }

  private leave(pod, exit: string | null) {
    const { currentInPlaceRestartAttempt: current = -1, previousInPlaceRestartAttempt: previous = -1 } =
      this.jobSet.status ?? {};
    this.running.delete(pod.metadata.uid);
    this.logOf(pod).hungAt = Math.min(this.logOf(pod).hungAt, now());
    const annotations = {
      [IN_PLACE_ATTEMPT_ANNOTATION]: `${Math.max(current, previous) + 1}`,
      [EXIT_ANNOTATION]: exit,
    };
    this.cluster.patch(pod, { metadata: { annotations } });
  }

  private logOf = (pod) => this.cluster.nodes.logs.get(pod.metadata.uid)!;
}
