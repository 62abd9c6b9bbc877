/** What pods say of why their Job failed or does not start. */
import type { Pod } from '../api/kubernetes.js';
import type { FailureCause } from '../api/report.js';
import { clip } from '../text.js';

export type PodCause = Pick<FailureCause, 'pod' | 'node' | 'container' | 'exitCode' | 'podReason' | 'lastLines'>;

interface Suspect extends PodCause {
  /** The container has been started again since, so its log is the previous one. */
  previous?: boolean;
  /** It was told to stop, which makes its failure an effect rather than the cause. */
  stopped: boolean;
  at: number;
}

function containersOf({ status }: Pod): NonNullable<NonNullable<Pod['status']>['containerStatuses']> {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

function suspects(pod: Pod): Suspect[] {
  const disruption = pod.status?.conditions?.find(
    ({ type, status }) => type === 'DisruptionTarget' && status === 'True',
  );
  const podReason = pod.status?.reason ?? disruption?.reason;
  const stopped = pod.metadata.deletionTimestamp !== undefined && !disruption;
  const where = { pod: pod.metadata.name, node: pod.spec.nodeName };
  const crashed = containersOf(pod).flatMap(({ name, state, lastState }): Suspect[] => {
    const previous = Boolean(lastState?.terminated?.exitCode) && (stopped || !state?.terminated);
    const exit = previous ? lastState?.terminated : state?.terminated;
    if (!exit?.exitCode) return [];
    const at = Date.parse(exit.finishedAt ?? '') || Infinity;
    const what = { container: name, exitCode: exit.exitCode, podReason: podReason ?? exit.reason };
    return [{ ...where, ...what, previous, stopped: stopped && !previous, at }];
  });
  if (crashed.length > 0 || (!disruption && pod.status?.phase !== 'Failed')) return crashed;
  return [{ ...where, podReason, stopped, at: Date.parse(disruption?.lastTransitionTime ?? '') || Infinity }];
}

/** The container that failed first of its own accord. */
export function firstToFail(pods: Pod[]): (PodCause & { previous?: boolean }) | undefined {
  const [first] = pods.flatMap(suspects).sort((a, b) => Number(a.stopped) - Number(b.stopped) || a.at - b.at);
  if (!first) return undefined;
  const { stopped, at, ...cause } = first;
  return cause;
}

export function whyNotReady(pods: Pod[]): string {
  const unready = pods.filter(
    ({ status }) =>
      status?.phase !== 'Succeeded' && !status?.conditions?.some((c) => c.type === 'Ready' && c.status === 'True'),
  );
  for (const pod of unready) {
    const unscheduled = pod.status?.conditions?.find(
      ({ type, status }) => type === 'PodScheduled' && status === 'False',
    );
    const { reason, message } =
      unscheduled ?? containersOf(pod).find(({ state }) => state?.waiting)?.state?.waiting ?? {};
    if (reason) return clip(`pod ${pod.metadata.name}: ${reason}${message ? `: ${message}` : ''}`, 300);
  }
  const [first] = unready;
  return first
    ? `pod ${first.metadata.name} is ${first.status?.phase} and not ready`
    : 'its pods have not all been created';
}
