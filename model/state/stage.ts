/** Where a JobSet stands in its life. The ledger stores it, and a run that takes the JobSet up enters there. */
import type { Cause } from '../schemas.js';

/** The failure that is put off. A hook's hold needs no `hold-on-failure`. */
export type Hold = Cause & Readonly<{ since: number; byHook?: true }>;

export type End = Cause & Readonly<{ state: 'Completed' | 'Failed' }>;

/** The stages between two attempts, in their order. */
export const RECOVERY = ['stopping', 'barrier', 'hook', 'backoff'] as const;

export type Recovery = {
  name: (typeof RECOVERY)[number];
  /** No new Job is created until every old Job and pod is gone. */
  blocking: boolean;
  /** A failure led here, and the recovery hook has not answered for it. */
  asksHook?: true;
};

export type Stage = Readonly<
  (
    | { name: 'starting' | 'running' | 'suspended' }
    /** The pods that a suspension told to stop are not all gone. */
    | { name: 'resuming' }
    | Recovery
    | { name: 'inPlace'; since: number; forFailure: boolean; counted: boolean }
    | { name: 'held'; hold: Hold }
    /** `started`: it was running until then. */
    | { name: 'ended'; end: End; started?: true }
  ) & {
    /** Why the JobSet restarted, from that decision until it is running again. */
    restarting?: Cause;
    /** In a recovery, this means that it leads to `held` and not to `starting`. */
    hold?: Hold;
    end?: End;
  }
>;

export function isRecovery(stage: Stage): stage is Stage & Recovery {
  return RECOVERY.some((name) => name === stage.name);
}

/** Whether the JobSet is to have Jobs. */
export function hasJobs(stage: Stage): boolean {
  return !isRecovery(stage) && !stage.hold && !stage.end;
}

export function hasStarted(stage: Stage): boolean {
  return stage.name === 'running' || (stage.name === 'ended' && stage.started === true);
}
