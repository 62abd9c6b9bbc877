/** The steps that a workflow tries, and what can stand in their way. */
import type { Symptom } from '../detectors/symptom.js';
import type { Immutable } from '../json.js';
import type { Cause } from '../schemas.js';
import type { Position } from './job-view.js';

export type Step =
  | 'create'
  | 'update'
  | 'delete'
  | 'release'
  | 'pods'
  | 'barrier'
  | 'signal'
  | 'inquiry'
  | Symptom['reason']
  | 'record'
  | 'read'
  | 'spec';

/** `Refused`: the API server is there, but turns this request down or lets it hang. `Outage`: it serves none. */
export const REQUEST_FAILURES = ['Refused', 'Outage'] as const;
export type RequestFailure = (typeof REQUEST_FAILURES)[number];

/** It stands in the way of one Job, of a role if it has no index, or of the whole step if it has no role. */
export type Obstacle = Partial<Position> &
  Immutable<{
    /** Absent where a moment's wait is normal and not worth reporting. */
    cause?: Cause;
    /** A time at which trying again is known to be of use. */
    retryBy?: number;
    /** The whole step failed on a request. */
    failure?: RequestFailure;
  }>;

export type Retry = Obstacle &
  Immutable<{
    step: Step;
    tries: number;
    retryAt: number;
    /** How often in a row the step was refused, and over what time. */
    refused?: { times: number; since: number; until: number };
  }>;
