/** What activities are given to work with. */
import type { CallOptions, Kube } from '../kube/client.js';
import type { HookTarget, JobSetName, Options } from '../model/api/types.js';
import type { WorkflowSettings } from '../model/state/jobset-view.js';
import type { Ownership } from './ownership.js';
import type { Priorities } from './renderer.js';

export interface ActivitySettings extends WorkflowSettings {
  /** Absent for all of them. */
  namespaces?: string[];
  defaultController: boolean;
  defaults: Options;
  hooks: HookTarget[];
}

export interface Observer {
  finished(jobSet: JobSetName, state: 'Completed' | 'Failed'): void;
  restarted(jobSet: JobSetName): void;
  recovered(jobSet: JobSetName, seconds: number): void;
}

export interface Cluster {
  kube: Kube;
  settings: ActivitySettings;
  ownership: Ownership;
  observer: Observer;
}

/** The cluster, for one run of one activity. Every request is made with `call`, so that it ends with that run. */
export interface Task extends Cluster {
  call: CallOptions;
  priorities: Priorities;
}
