/** Plays the agents in one JobSet's pods, which the stand-in nodes do not run. */
import { EXIT_ANNOTATION, IN_PLACE_ATTEMPT_ANNOTATION } from '../../model/api/names.js';
import { pods } from '../../model/api/resources.js';
import { formatExit } from '../../model/pods/agent-annotations.js';
import { inPlaceAttemptOf, isDeleting } from '../support/objects.js';
import type { Run } from '../support/run.js';

export class Agents {
  private readonly written = new WeakSet();
  private readonly timer = setInterval(() => this.act(), 100);

  constructor(private readonly run: Run) {}

  stop = () => clearInterval(this.timer);

  /** Once all `count` pods run their commands, fails that of one Job. Gives the attempt that it was in. */
  async failCommand(job: string, count: number) {
    const exit = formatExit({ container: 'main', exitCode: 1, at: new Date().toISOString() });
    const attempt = async () => {
      const { current, previous } = this.attempts;
      const running = this.pods().filter((pod) => current > previous && inPlaceAttemptOf(pod) === current);
      const [pod] = this.pods(job);
      return running.length === count && pod && (await this.leave(pod, exit)) && { current };
    };
    return ((await this.run.until(attempt, 'every command runs')) as { current: number }).current;
  }

  get attempts() {
    const { currentInPlaceRestartAttempt: current = -1, previousInPlaceRestartAttempt: previous = -1 } =
      this.run.object.status ?? {};
    return { current, previous };
  }

  private pods = (job?: string) =>
    this.run.pods(job).filter((pod) => pod.status.phase === 'Running' && !isDeleting(pod));

  private act() {
    const { current, previous } = this.attempts;
    for (const pod of this.pods()) {
      const attempt = inPlaceAttemptOf(pod) ?? -1;
      if ((attempt <= previous || attempt < current) && !this.written.has(pod)) void this.leave(pod, null);
    }
  }

  /** The version keeps a pod that the stream is late about from leaving twice. */
  private leave(pod, exit: string | null) {
    const { current, previous } = this.attempts;
    const annotations = {
      [IN_PLACE_ATTEMPT_ANNOTATION]: `${Math.max(current, previous) + 1}`,
      [EXIT_ANNOTATION]: exit,
    };
    const patch = { metadata: { resourceVersion: pod.metadata.resourceVersion, annotations } };
    this.written.add(pod);
    return this.run.scene.kube.patch(pods, pod.metadata, 'merge', patch).catch(() => void this.written.delete(pod));
  }
}
