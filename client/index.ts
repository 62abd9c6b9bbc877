/** The library's public face. */
export { JobSetClient } from './client.js';
export {
  JobSetConnectionError,
  JobSetDeletedError,
  JobSetError,
  JobSetFailedError,
  JobSetInvalidError,
  JobSetNotAllowedError,
  JobSetNotFoundError,
  JobSetNoWorkerError,
  JobSetTimeoutError,
} from './errors.js';

export type { Attempt, FailureCause, JobSetReport, JobSetState, RunSummary } from '../model/api/report.js';
export type { JobSetChange } from '../model/api/requests.js';
export type { JobSet, JobSetInput, JobSetManifest, JobSetSpec, Problem, ReplicatedJob } from '../model/api/types.js';
export type {
  AppliedJobSet,
  ApplyOptions,
  ConnectOptions,
  ListOptions,
  ReportOptions,
  ScheduleOptions,
} from './client.js';
export type { WaitGoal } from './goals.js';
export type { DeleteOptions, GoalOptions, JobSetHandle, WaitOptions } from './handle.js';
export type { LogLine, LogOptions } from './logs.js';
export type { JobSetSchedule } from './schedule.js';
export type { Report } from './report.js';
