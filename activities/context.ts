/** What activities are given to work with. */
import type { CallOptions, Kube } from '../kube/client.js';
import type { Installation } from '../model/api/requests.js';
import type { JobSetName } from '../model/api/types.js';
import type { Keys } from './keys.js';
import type { Openness } from './openness.js';
import type { Ownership } from './ownership.js';
import { Priorities } from './priorities.js';

export interface ActivitySettings extends Installation {
  ownNamespace: string;
  maxHistoryEvents: number;
  /** Run only the JobSets whose label names this task queue. */
  assignedOnly: boolean;
  /** The user's codec is on. */
  encrypted?: boolean;
}

export interface Observer {
  finished(jobSet: JobSetName, state: 'Completed' | 'Failed'): void;
  restarted(jobSet: JobSetName): void;
  recovered(jobSet: JobSetName, seconds: number): void;
  undelivered(receiver: string): void;
}

export interface Cluster {
  kube: Kube;
  settings: ActivitySettings;
  ownership: Ownership;
  openness: Openness;
  keys: Keys;
  observer: Observer;
  /** By the name of each receiver. They are secrets, and never leave the worker. */
  urls: ReadonlyMap<string, string>;
}

/** The cluster, for one run of one activity. Every request is made with `call`, so that it ends with that run. */
export interface Task extends Cluster {
  call: CallOptions;
  priorities: Priorities;
}

/** As much of a task as answers a client's request. A client with a kubeconfig has one of its own. */
export interface Caller extends Pick<Task, 'kube' | 'call' | 'ownership'> {
  settings: Installation & Pick<ActivitySettings, 'encrypted'>;
}
