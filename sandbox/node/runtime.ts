/** What stands where a container runtime would. */
import type { Pod, PodSpec } from '../../model/api/kubernetes.js';
import type { Alarm } from './alarm.js';
import type { ContainerLog } from './container-log.js';
import type { Exit, Script } from './script.js';

export type Container = PodSpec['containers'][number];
export type ContainerKind = 'init' | 'sidecar' | 'main';

/** A pod as it is now. The alarm rings whenever any of this changes. */
export interface LivePod {
  readonly pod: Pod;
  readonly script: Script;
  readonly alarm: Alarm;
}

/** One run of one container. */
export interface Launch {
  live: LivePod;
  container: Container;
  kind: ContainerKind;
  log: ContainerLog;
  startedAt: number;
  /** It was running when an earlier node process ended. */
  inherited: boolean;
}

export interface Task {
  exited: Promise<Exit>;
  signal(name: 'SIGTERM' | 'SIGKILL'): void;
}

/** Rejects if the container cannot be set up yet, as when a ConfigMap is missing. */
export type Runtime = (launch: Launch) => Promise<Task>;
