/** A pod's status, from those of its containers. */
import type { Pod } from '../../model/api/kubernetes.js';
import { LOOPBACK } from '../ports.js';
import type { ContainerRun } from './container-run.js';

export type PodStatus = NonNullable<Pod['status']>;

export interface Progress {
  containers: ContainerRun[];
  /** No container runs, and none will. */
  over: boolean;
  /** Why the kubelet failed the pod, if it did. */
  reason?: string;
}

/** With any other reason the node has rejected the pod, and says nothing of its containers. */
const MESSAGES = new Map([
  ['DeadlineExceeded', 'The pod was active for longer than its deadline'],
  ['Evicted', 'The pod was evicted by its node'],
]);

export function podStatus(pod: Pod, { containers, over, reason }: Progress): PodStatus {
  const message = reason && MESSAGES.get(reason);
  if (reason && !message) return { phase: 'Failed', reason, message: 'The pod was rejected by its node' };
  const main = containers.filter(({ kind }) => kind === 'main');
  const init = containers.filter(({ kind }) => kind !== 'main');
  const statuses = main.map(({ status }) => status);
  const begun = statuses.map(({ state, lastState }) =>
    Boolean(state?.running ?? state?.terminated ?? lastState?.terminated),
  );
  const succeeded = !reason && main.every((container) => container.succeeded);
  const endPhase = succeeded ? 'Succeeded' : 'Failed';

  const initialized = begun.includes(true) || init.every(({ status }) => status.ready);
  const containersReady = !over && containers.every(({ status }) => status.ready);
  const gatesOpen = (pod.spec.readinessGates ?? []).every(({ conditionType }) =>
    pod.status?.conditions?.some(({ type, status }) => type === conditionType && status === 'True'),
  );
  const unready = over ? (succeeded ? 'PodCompleted' : 'PodFailed') : 'ContainersNotReady';
  return {
    phase: over ? endPhase : begun.includes(false) ? 'Pending' : 'Running',
    ...(reason && { reason, message }),
    conditions: [
      condition('Initialized', initialized, 'ContainersNotInitialized'),
      condition('ContainersReady', containersReady, unready),
      condition('Ready', containersReady && gatesOpen, containersReady ? 'ReadinessGatesNotReady' : unready),
    ],
    hostIP: LOOPBACK,
    podIP: LOOPBACK,
    containerStatuses: statuses,
    ...(init.length > 0 && { initContainerStatuses: init.map(({ status }) => status) }),
  };
}

function condition(type: string, holds: boolean, reasonIfNot: string): NonNullable<PodStatus['conditions']>[number] {
  // A patch merges conditions field by field, so an old reason has to be overwritten.
  return { type, status: holds ? 'True' : 'False', reason: holds ? '' : reasonIfNot };
}
