import { hasCode } from '../../kube/errors.js';
import { reasonOf } from '../../temporal/errors.js';

export interface Outcome {
  verdict: 'ok' | 'warning' | 'failed' | 'skipped';
  detail: string;
  /** How to mend it. */
  remedy?: string;
}

export interface Finding extends Outcome {
  subject: string;
}

/** By subject. A check changes nothing. */
type Checks<Args extends unknown[]> = Record<string, (...args: Args) => Promise<Outcome>>;

export const ok = (detail: string): Outcome => ({ verdict: 'ok', detail });
export const skipped = (detail: string): Outcome => ({ verdict: 'skipped', detail });
export const warning = (detail: string, remedy: string): Outcome => ({ verdict: 'warning', detail, remedy });
export const failed = (detail: string, remedy?: string): Outcome => ({ verdict: 'failed', detail, remedy });

/** Runs the checks side by side. One that throws spoils no other. */
export function runChecks<Args extends unknown[]>(checks: Checks<Args>, ...args: Args): Promise<Finding[]> {
  return Promise.all(
    Object.entries(checks).map(async ([subject, check]) => ({ subject, ...(await check(...args).catch(outcomeOf)) })),
  );
}

export function skipChecks(checks: Checks<never>, why: string): Finding[] {
  return Object.keys(checks).map((subject) => ({ subject, ...skipped(why) }));
}

function outcomeOf(error: unknown): Outcome {
  if (!hasCode(error, 403)) return failed(reasonOf(error));
  return { ...skipped(error.message), remedy: 'Run `jobset doctor` as a cluster administrator to check this.' };
}
