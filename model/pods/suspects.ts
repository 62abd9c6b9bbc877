/** What a pod's object says of how it ended, and which containers a failure most likely began with. */
import type { ContainerStatus, Pod } from '../api/kubernetes.js';
import { COMPLETION_INDEX, JOB_UID_LABEL, Label } from '../api/names.js';
import { clip } from '../text.js';
import { diedHard } from '../verdict/signs.js';
import { ECHO_MS } from '../verdict/verdict.js';
import { ENDINGS, type Witness } from '../verdict/witness.js';
import { exitOf } from './agent-annotations.js';
import { containersOf, isSidecar, viewPod } from './pod-view.js';

/** `previous`: the container has been started again since, so its log is the previous one. */
export type Suspect = Readonly<{ pod: Pod; witness: Witness; previous?: boolean }>;

type Ending = (typeof ENDINGS)[number];

/** With these the container never ran or was lost, and the message is not its own. */
const KUBELETS_OWN = ['StartError', 'ContainerCannotRun', 'ContainerStatusUnknown'];

const timeOf = (timestamp?: string): number => Date.parse(timestamp ?? '') || Infinity;
const createdAt = ({ metadata }: Pod): number => timeOf(metadata.creationTimestamp);
const labelOf = ({ metadata }: Pod, label: string): string | undefined => metadata.labels?.[label];
const brief = (message?: string): string | undefined => (message?.trim() ? clip(message.trim(), 500) : undefined);

const known = (time: number): number | undefined => (time > 0 && time < Infinity ? time : undefined);

function deletedAt({ metadata: { deletionTimestamp, deletionGracePeriodSeconds = 0 } }: Pod): number {
  return timeOf(deletionTimestamp) - deletionGracePeriodSeconds * 1000;
}

/** A pod as one that has not ended. A deletion before `failedAt` was not its Job's doing, nor ours. */
export function bystander(pod: Pod, failedAt = 0): Suspect {
  const { status, metadata } = pod;
  const { name, job, role, index, node, container, wait } = viewPod(pod);
  const disruption = status?.conditions?.find((each) => each.type === 'DisruptionTarget' && each.status === 'True');
  // Once the kubelet has confirmed the stop, the time of the deletion is no longer in the object.
  const wasDeleted = metadata.deletionGracePeriodSeconds && deletedAt(pod) + 1000 <= failedAt;
  const waits = status?.phase === 'Pending' && !disruption;
  const witness = {
    ...{ pod: name, job, role, jobIndex: Number(labelOf(pod, Label.jobIndex)) || 0, index, node, container },
    fate: waits ? 'waiting' : 'running',
    podReason: waits ? (wait?.reason ?? 'Pending') : (status?.reason ?? disruption?.reason),
    podMessage: brief(waits ? wait?.message : (status?.message ?? disruption?.message)),
    toldAt: known(disruption ? timeOf(disruption.lastTransitionTime) : wasDeleted ? deletedAt(pod) : 0),
    evicted: disruption && true,
  } as const;
  return { pod, witness };
}

/** The ways in which the pod or its containers have ended other than well. */
export function suspectsIn(pod: Pod, newest: Pod | undefined, failedAt?: number): Suspect[] {
  const { metadata, status } = pod;
  const { witness: ofPod } = bystander(pod, failedAt);
  // Of a pod that has not started, those say what it waits for.
  const { podReason, podMessage } = ofPod.fate === 'waiting' ? {} : ofPod;
  const fateAt = (at: number): Ending => {
    if (metadata.deletionTimestamp && at >= deletedAt(pod) && !ofPod.evicted) return 'stopped';
    return newest && replaces(newest, pod, ofPod.toldAt ?? at) ? 'replaced' : 'failed';
  };
  const exits = ({ name, state, lastState }: ContainerStatus): Suspect[] =>
    [state?.terminated, lastState?.terminated].flatMap((exit, previous) => {
      if (!exit?.exitCode) return [];
      const at = timeOf(exit.finishedAt);
      const ran = !KUBELETS_OWN.includes(exit.reason ?? '');
      const witness: Witness = {
        ...ofPod,
        fate: isSidecar(pod, name) ? 'sidecar' : previous ? 'crashedEarlier' : fateAt(at),
        at: known(at),
        container: name,
        exitCode: exit.exitCode,
        podReason: podReason ?? exit.reason,
        podMessage: podMessage ?? (ran ? undefined : brief(exit.message)),
        terminationMessage: ran ? brief(exit.message) : undefined,
      };
      return [{ pod, witness, previous: previous === 1 && !state?.waiting }];
    });
  const found = containersOf(pod).flatMap(exits);
  const { at: exitedAt, ...exit } = exitOf(pod) ?? {};
  // Our agent's command failed, and its container runs on.
  if (exitedAt) found.push({ pod, witness: { ...ofPod, ...exit, fate: 'failed', at: known(timeOf(exitedAt)) } });
  const explained = found.some(
    ({ witness: { fate } }) => fate === 'failed' || fate === 'replaced' || fate === 'stopped',
  );
  if (explained || (ofPod.toldAt === undefined && status?.phase !== 'Failed')) return found;
  const at = ofPod.toldAt ?? timeOf(status?.startTime);
  const fate = metadata.deletionTimestamp && !ofPod.toldAt ? 'stopped' : fateAt(at);
  return [...found, { pod, witness: { ...ofPod, podReason, podMessage, container: undefined, fate, at: known(at) } }];
}

/** Gives for a pod the latest that its Job has made for the same index. */
export function newestAmong(pods: readonly Pod[]): (pod: Pod) => Pod | undefined {
  const placeOf = (pod: Pod): string => `${labelOf(pod, JOB_UID_LABEL)}/${labelOf(pod, COMPLETION_INDEX)}`;
  const newest = new Map(pods.toSorted((a, b) => createdAt(a) - createdAt(b)).map((pod) => [placeOf(pod), pod]));
  return (pod) => newest.get(placeOf(pod));
}

/** The Job bore that failure, and made another pod in its place. */
function replaces(other: Pod, pod: Pod, failedAt: number): boolean {
  return createdAt(other) >= failedAt && createdAt(other) > createdAt(pod);
}

/** The likeliest first. Times have whole seconds, so ranks that fail together are told apart by how they died. */
export function byLikelihood({ witness: a }: Suspect, { witness: b }: Suspect): number {
  // Of crashes that the Job bore, the last is the one that it could not.
  const when = ({ fate, at = Infinity }: Witness): number => (fate === 'failed' || fate === 'stopped' ? at : -at);
  const rank = ({ fate }: Witness): number => ENDINGS.indexOf(fate as Ending);
  return rank(a) - rank(b) || when(a) - when(b) || Number(diedHard(b)) - Number(diedHard(a));
}

/** One for each pod, the likeliest first. `own` are the pods of the Job that failed, and `others` the attempt's failed pods. */
export function suspectsOf(own: readonly Pod[], others: readonly Pod[], failedAt?: number): Suspect[] {
  const newest = newestAmong(own);
  const inJob = own.flatMap((pod) => suspectsIn(pod, newest(pod), failedAt)).sort(byLikelihood);
  const { witness: first } = inJob[0] ?? {};
  if (!first) return [];
  const elsewhere = others
    .flatMap((pod) => (labelOf(pod, JOB_UID_LABEL) === first.job ? [] : suspectsIn(pod, undefined, failedAt)))
    .filter(
      ({ witness: { fate, at = Infinity } }) =>
        fate === first.fate && fate === 'failed' && at >= (first.at ?? Infinity) - ECHO_MS,
    );
  const inOtherRole = ({ witness }: Suspect): number => Number(witness.role !== first.role);
  const all = [...inJob.filter(({ witness }) => witness.fate === first.fate), ...elsewhere];
  all.sort((a, b) => inOtherRole(a) - inOtherRole(b) || byLikelihood(a, b));
  const seen = new Set<Pod>();
  return all.filter(({ pod }) => !seen.has(pod) && seen.add(pod));
}
