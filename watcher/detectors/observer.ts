/** What the watcher needs of a detector. docs/architecture.md has its other parts. */
import type { Options } from '../../model/api/options.js';
import type { Health } from '../../model/detectors/symptom.js';
import type { PodView } from '../../model/pods/pod-view.js';
import type { JobView } from '../../model/state/job-view.js';
import type { CachedJobSet } from '../cache.js';

/** A JobSet, with the Jobs that should be running and their pods. There are no pods while those cannot be watched. */
export type Subject = CachedJobSet & Readonly<{ jobs: JobView[]; pods: PodView[] }>;

/** `againInMs` is when to look again if nothing changes. */
export type Observation = Readonly<{ health: Health; againInMs: number }>;

export interface Observer {
  isOn(options: Options): boolean;
  /** Undefined if there is nothing to look at. `wake` asks for another look at once. */
  look(subject: Subject, wake: () => void): Promise<Observation | undefined>;
  /** Drops what it keeps for the JobSet with that UID. */
  forget(uid: string): void;
}
