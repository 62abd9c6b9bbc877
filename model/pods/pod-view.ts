/** The few fields that the watcher keeps of a pod. */
import type { ContainerStatus, Pod, PodSpec } from '../api/kubernetes.js';
import { COMPLETION_INDEX, JOB_UID_LABEL, Label } from '../api/names.js';
import type { Cause } from '../schemas.js';
import { clip } from '../text.js';
import { inPlaceAttemptOf } from './agent-annotations.js';

export type PodView = Readonly<{
  uid: string;
  name: string;
  /** The UIDs of its JobSet and its Job. */
  jobSet: string;
  job: string;
  attempt: number;
  role: string;
  /** The one whose log `kubectl logs` shows. */
  container: string;
  node?: string;
  phase: 'Pending' | 'Running' | 'Succeeded' | 'Failed' | 'Terminating';
  /** Why it is not ready, in words that leave out its name, so that pods with one cause can be counted. */
  wait?: Cause;
  /** It is ready, or has been. */
  wasReady?: boolean;
  /** It outlasted its grace period. */
  killed?: boolean;
  inPlaceAttempt?: number;
  /** Of `container`. A sidecar's restarts say nothing of the program. */
  containerRestarts?: number;
  startedAt?: number;
  /** `container` has exited with 0, and another keeps the pod running. */
  finished?: boolean;
  /** And those others are proxies, which have no work of their own to finish. */
  onlyProxies?: boolean;
  /** Its Job's index, and its own completion index. */
  jobIndex: number;
  index: number;
  /** Why Kubernetes stops it, if that is an eviction, a preemption or the like. */
  disruption?: string;
  deleted?: true;
  /** The latest exit of `container` with another code than 0. `isPrevious`: it runs again. */
  crash?: Readonly<{ exitCode: number; reason?: string; at: number; isPrevious: boolean }>;
  /** Its Job has yet to count how it ends. */
  counts: boolean;
}>;

/** Every pod passes through these, so they are news only if they last. */
export const ORDINARY_WAITS = ['Pending', 'ContainerCreating', 'PodInitializing', 'ContainersNotReady', 'PodsUnknown'];

const JOB_TRACKING = 'batch.kubernetes.io/job-tracking';
const PROXY = /(^|-)(proxy|envoy)$/;
const DEFAULT_CONTAINER = 'kubectl.kubernetes.io/default-container';

export function viewPod(pod: Pod): PodView {
  const { uid, name, labels = {}, annotations = {}, deletionTimestamp } = pod.metadata;
  const ended = pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
  const phase = (deletionTimestamp && !ended ? 'Terminating' : (pod.status?.phase ?? 'Pending')) as PodView['phase'];
  const wait = phase === 'Pending' || phase === 'Running' ? waitOf(pod) : undefined;
  const container = defaultContainerOf(pod.spec, annotations);
  const main = containersOf(pod).find(({ name }) => name === container);
  const unfinished = pod.status?.containerStatuses?.filter(({ state }) => state?.terminated?.exitCode !== 0) ?? [];
  return {
    uid,
    name,
    jobSet: labels[Label.jobSetUid] ?? '',
    job: labels[JOB_UID_LABEL] ?? '',
    attempt: Number(labels[Label.attempt]) || 0,
    role: labels[Label.role] ?? '',
    container,
    node: pod.spec.nodeName,
    phase,
    wait: wait && { reason: wait.reason, message: clip(wait.message.replaceAll(name, '…'), 400) },
    wasReady: wasReady(pod),
    killed: wasKilled(pod),
    inPlaceAttempt: inPlaceAttemptOf(pod),
    containerRestarts: main?.restartCount ?? 0,
    startedAt: Date.parse((main?.state?.running ?? main?.state?.terminated)?.startedAt ?? '') || undefined,
    finished: phase === 'Running' && main?.state?.terminated?.exitCode === 0,
    // The kubelet reports the last exit a moment before it ends the pod, and then nothing keeps that running.
    onlyProxies: unfinished.length > 0 && unfinished.every(({ name }) => PROXY.test(name)),
    jobIndex: Number(labels[Label.jobIndex]) || 0,
    index: Number(labels[COMPLETION_INDEX]) || 0,
    disruption: pod.status?.conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True')
      ?.reason,
    deleted: deletionTimestamp ? true : undefined,
    crash: crashOf(main),
    counts: pod.metadata.finalizers?.includes(JOB_TRACKING) ?? false,
  };
}

function crashOf(container: ContainerStatus | undefined): PodView['crash'] {
  const { state, lastState } = container ?? {};
  const { exitCode, reason, finishedAt = '' } = state?.terminated ?? lastState?.terminated ?? {};
  return exitCode
    ? { exitCode, reason, at: Date.parse(finishedAt) || 0, isPrevious: state?.running !== undefined }
    : undefined;
}

export function defaultContainerOf({ containers }: PodSpec, annotations: Record<string, string> = {}): string {
  return (containers.find(({ name }) => name === annotations[DEFAULT_CONTAINER]) ?? containers[0])?.name ?? '';
}

export function containersOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function isSidecar({ spec }: Pod, container: string): boolean {
  return (
    spec.initContainers?.some(({ name, restartPolicy }) => name === container && restartPolicy === 'Always') ?? false
  );
}

/** `Ready` is first set before any container starts, so a later change can only have been from `True`. */
function wasReady({ status }: Pod): boolean {
  const { status: ready, lastTransitionTime = '' } = status?.conditions?.find(({ type }) => type === 'Ready') ?? {};
  const starts = (status?.containerStatuses ?? []).flatMap(({ state, lastState }) =>
    [state?.running, state?.terminated, lastState?.terminated].flatMap((run) => run?.startedAt ?? []),
  );
  return ready === 'True' || starts.some((at) => Date.parse(at) > 0 && Date.parse(at) < Date.parse(lastTransitionTime));
}

/** Until the kubelet confirms the stop, `deletionTimestamp` is the end of the grace period. Both times are rounded. */
function wasKilled({ metadata, status }: Pod): boolean {
  const graceEndsAt = metadata.deletionGracePeriodSeconds ? Date.parse(metadata.deletionTimestamp ?? '') : Infinity;
  return (status?.containerStatuses ?? []).some(
    ({ state }) =>
      state?.terminated?.exitCode === 137 && Date.parse(state.terminated.finishedAt ?? '') >= graceEndsAt - 1000,
  );
}

function waitOf(pod: Pod): Cause | undefined {
  const condition = (name: string) => pod.status?.conditions?.find(({ type }) => type === name);
  if (condition('Ready')?.status === 'True') return undefined;
  if (!pod.spec.nodeName) {
    const { reason = 'Pending', message = 'the scheduler has yet to look at it' } = condition('PodScheduled') ?? {};
    return { reason, message };
  }
  const unfinished = containersOf(pod).filter(({ ready, state }) => !ready && state?.terminated?.exitCode !== 0);
  const trouble = unfinished.map((container) => troubleOf(pod, container)).find(Boolean);
  if (trouble) return trouble;

  const [{ name, state } = { name: undefined }] = unfinished;
  if (containersOf(pod).length === 0) return { reason: 'Pending', message: 'its node has yet to start it' };
  if (pod.status?.containerStatuses?.some((each) => each.state?.terminated)) return exitBesideOthers(pod);
  if (!name)
    return { reason: 'ContainersNotReady', message: `its node ${pod.spec.nodeName} does not report it as ready` };
  if (!state?.running) {
    return { reason: 'ContainerCreating', message: `container ${name} is being created, or its image pulled` };
  }
  return pod.status?.phase === 'Pending'
    ? { reason: 'PodInitializing', message: `init container ${name} is still running` }
    : { reason: 'ContainersNotReady', message: `container ${name} runs, but is not ready` };
}

/** Kubernetes ends a pod only with its last container, so one that was injected can hide the program's exit for ever. */
function exitBesideOthers({ metadata, spec, status }: Pod): Cause | undefined {
  const { containerStatuses = [] } = status ?? {};
  const main = defaultContainerOf(spec, metadata.annotations);
  const exited = containerStatuses.find(
    ({ name, state }) => state?.terminated && (name === main || state.terminated.exitCode),
  );
  const running = containerStatuses.find(({ state }) => state?.running);
  const message = `container ${exited?.name} has exited with code ${exited?.state?.terminated?.exitCode}, and ${running?.name} keeps the pod running`;
  return exited && running && { reason: 'ContainerExited', message };
}

/** The kubelet alternates between a fault and its back-off. Both get the back-off's name, so that a rule can match it. */
function troubleOf({ spec }: Pod, { name, image, state, lastState }: ContainerStatus): Cause | undefined {
  const { reason, message = '' } = state?.waiting ?? {};
  if (reason === 'ErrImagePull' || reason === 'ImagePullBackOff') {
    const detail = message.replace(/^Back-off pulling image "[^"]*"(: ErrImagePull: )?/, '');
    return { reason: 'ImagePullBackOff', message: `container ${name}: cannot pull ${image}${detail && `: ${detail}`}` };
  }
  const crash = spec.restartPolicy === 'Never' ? undefined : state?.terminated;
  if (crash ?? reason === 'CrashLoopBackOff') {
    const { exitCode } = crash ?? lastState?.terminated ?? {};
    return { reason: 'CrashLoopBackOff', message: `container ${name} keeps failing, last with exit code ${exitCode}` };
  }
  return reason && !ORDINARY_WAITS.includes(reason) ? { reason, message: `container ${name}: ${message}` } : undefined;
}
