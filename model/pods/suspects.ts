/** Which container a failure began with. */
import type { ContainerStatus, Pod } from '../api/kubernetes.js';
import { COMPLETION_INDEX, JOB_UID_LABEL, Label } from '../api/names.js';
import type { FailureCause } from '../api/report.js';
import { clip } from '../text.js';
import { exitOf } from './agent-annotations.js';
import { containersOf, isSidecar } from './pod-view.js';

export type PodCause = Omit<FailureCause, 'job' | 'reason' | 'message' | 'rule' | 'action'>;

/** From the likeliest to have caused the failure to the least. */
const ORDER = ['failed', 'crashedEarlier', 'replaced', 'stopped', 'sidecar'] as const;

export type Suspect = Readonly<{
  pod: Pod;
  cause: PodCause;
  how: (typeof ORDER)[number];
  /** The container has been started again since, so its log is the previous one. */
  previous?: boolean;
  at: number;
}>;

/** How long a rank may take to notice that another is gone. One that waits for a timeout takes longer. */
const ECHO_MS = 30_000;
/** With these the container never ran or was lost, and the message is not its own. */
const KUBELETS_OWN = ['StartError', 'ContainerCannotRun', 'ContainerStatusUnknown'];

const timeOf = (timestamp?: string): number => Date.parse(timestamp ?? '') || Infinity;
const labelOf = ({ metadata }: Pod, label: string): string | undefined => metadata.labels?.[label];
const brief = (message?: string): string | undefined => (message?.trim() ? clip(message.trim(), 500) : undefined);

export function jobUidOf(pod: Pod): string | undefined {
  return labelOf(pod, JOB_UID_LABEL);
}

function suspectsIn(pod: Pod, siblings: readonly Pod[]): Suspect[] {
  const { metadata, spec, status } = pod;
  const disruption = status?.conditions?.find((each) => each.type === 'DisruptionTarget' && each.status === 'True');
  const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = metadata;
  const toldToStopAt = disruption ? Infinity : timeOf(deletionTimestamp) - deletionGracePeriodSeconds * 1000;
  const ofPod = {
    pod: metadata.name,
    node: spec.nodeName,
    podReason: status?.reason ?? disruption?.reason,
    podMessage: brief(status?.message ?? disruption?.message),
  };
  const howAt = (at: number): Suspect['how'] => {
    if (deletionTimestamp && at >= toldToStopAt && !disruption) return 'stopped';
    return siblings.some((other) => replaces(other, pod, at)) ? 'replaced' : 'failed';
  };
  const exits = ({ name, state, lastState }: ContainerStatus): Suspect[] =>
    [state?.terminated, lastState?.terminated].flatMap((exit, previous) => {
      if (!exit?.exitCode) return [];
      const at = timeOf(exit.finishedAt);
      const ran = !KUBELETS_OWN.includes(exit.reason ?? '');
      const cause = {
        ...ofPod,
        container: name,
        exitCode: exit.exitCode,
        podReason: ofPod.podReason ?? exit.reason,
        podMessage: ofPod.podMessage ?? (ran ? undefined : brief(exit.message)),
        terminationMessage: ran ? brief(exit.message) : undefined,
      };
      const how = isSidecar(pod, name) ? 'sidecar' : previous ? 'crashedEarlier' : howAt(at);
      return [{ pod, cause, how, previous: previous === 1 && !state?.waiting, at }];
    });
  const found = containersOf(pod).flatMap(exits);
  const { at: exitedAt, ...exit } = exitOf(pod) ?? {};
  // Our agent's command failed, and its container runs on.
  if (exitedAt) found.push({ pod, cause: { ...ofPod, ...exit }, how: 'failed', at: timeOf(exitedAt) });
  const explained = found.some(({ how }) => how === 'failed' || how === 'replaced' || how === 'stopped');
  if (explained || (!disruption && status?.phase !== 'Failed')) return found;
  const at = timeOf(disruption?.lastTransitionTime ?? status?.startTime);
  return [...found, { pod, cause: ofPod, how: deletionTimestamp && !disruption ? 'stopped' : howAt(at), at }];
}

/** The Job bore that failure, and made another pod for the same index. */
function replaces(other: Pod, pod: Pod, failedAt: number): boolean {
  const createdAt = timeOf(other.metadata.creationTimestamp);
  const inPlace = other !== pod && labelOf(other, COMPLETION_INDEX) === labelOf(pod, COMPLETION_INDEX);
  return inPlace && createdAt >= failedAt && createdAt > timeOf(pod.metadata.creationTimestamp);
}

/** A rank that loses its peer raises an error or aborts. It is not killed, nor evicted. */
function diedHard({ cause: { exitCode, podReason } }: Suspect): boolean {
  return exitCode === undefined || (exitCode > 128 && exitCode !== 134) || (podReason ?? 'Error') !== 'Error';
}

/**
 * The likeliest first, and one for each pod. `own` are the pods of the Job that failed, and `others` the failed pods of
 * the whole attempt. Times have whole seconds, so ranks that fail together are told apart by how they died.
 */
export function suspectsOf(own: readonly Pod[], others: readonly Pod[]): Suspect[] {
  // Of crashes that the Job bore, the last is the one that it could not.
  const when = ({ how, at }: Suspect): number => (how === 'failed' || how === 'stopped' ? at : -at);
  const byEvidence = (a: Suspect, b: Suspect): number =>
    ORDER.indexOf(a.how) - ORDER.indexOf(b.how) || when(a) - when(b) || Number(diedHard(b)) - Number(diedHard(a));
  const inJob = own.flatMap((pod) => suspectsIn(pod, own)).sort(byEvidence);
  const [first] = inJob;
  if (!first) return [];
  const elsewhere = others
    .flatMap((pod) => (jobUidOf(pod) === jobUidOf(first.pod) ? [] : suspectsIn(pod, [])))
    .filter(({ how, at }) => how === first.how && how === 'failed' && at >= first.at - ECHO_MS);
  const inOtherRole = ({ pod }: Suspect): number => Number(labelOf(pod, Label.role) !== labelOf(first.pod, Label.role));
  const all = [...inJob.filter(({ how }) => how === first.how), ...elsewhere];
  all.sort((a, b) => inOtherRole(a) - inOtherRole(b) || byEvidence(a, b));
  const seen = new Set<Pod>();
  return all.filter(({ pod }) => !seen.has(pod) && seen.add(pod));
}
