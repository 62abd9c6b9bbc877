import { RE2JS } from 're2js';
import type { FailureAction, Rule, Spec } from '../api/types.js';
import { OWN_REASONS } from '../detectors/symptom.js';
import type { JobFailure, JobRef } from '../state/job-view.js';

/** A rule may name one of `alsoReasons` in place of `reason`. `began` is for a failure that took a while to notice. */
export type FailedJob = JobRef & JobFailure & Readonly<{ alsoReasons?: string[]; began?: number }>;

export type FailureReason = 'FailedJobs' | 'ReachedMaxRestarts' | 'FailJobSetFailurePolicyAction';

type Consequence = { kind: 'fail'; reason: FailureReason } | { kind: 'restartAll' | 'restartJob'; counted: boolean };

export type Ruling = Consequence & { culprit: FailedJob; action: FailureAction; rule?: string };

/** The first rule that matches any failed Job wins, and the earliest such Job is the culprit. */
export function judgeFailure(
  policy: Spec['failurePolicy'],
  failed: readonly FailedJob[],
  restartsUsed: number,
): Ruling | undefined {
  const inOrder = [...failed].sort((a, b) => a.at - b.at);
  const [earliest] = inOrder;
  if (!earliest) return undefined;
  if (!policy) return { kind: 'fail', reason: 'FailedJobs', action: 'FailJobSet', culprit: earliest };

  const spent = restartsUsed >= policy.maxRestarts;
  for (const rule of policy.rules) {
    const culprit = inOrder.find(matcher(rule));
    if (culprit) return { ...consequence(rule.action, spent), action: rule.action, rule: rule.name, culprit };
  }
  return { ...consequence('RestartJobSet', spent), action: 'RestartJobSet', culprit: earliest };
}

/** Undefined unless the rule that applies singles the failure out by its reason or its message. */
export function judgeByReason(policy: Spec['failurePolicy'], job: FailedJob, restartsUsed: number): Ruling | undefined {
  const { onJobFailureReasons = [], onJobFailureMessagePatterns = [] } =
    policy?.rules.find((rule) => matcher(rule)(job)) ?? {};
  return onJobFailureReasons.length + onJobFailureMessagePatterns.length > 0
    ? judgeFailure(policy, [job], restartsUsed)
    : undefined;
}

function consequence(action: FailureAction, budgetSpent: boolean): Consequence {
  switch (action) {
    case 'FailJobSet':
      return { kind: 'fail', reason: 'FailJobSetFailurePolicyAction' };
    case 'RestartJobSet':
      return budgetSpent ? { kind: 'fail', reason: 'ReachedMaxRestarts' } : { kind: 'restartAll', counted: true };
    case 'RestartJob':
      return budgetSpent ? { kind: 'fail', reason: 'ReachedMaxRestarts' } : { kind: 'restartJob', counted: true };
    case 'RestartJobSetAndIgnoreMaxRestarts':
      return { kind: 'restartAll', counted: false };
    case 'RestartJobAndIgnoreMaxRestarts':
      return { kind: 'restartJob', counted: false };
  }
}

function matcher(rule: Rule): (job: FailedJob) => boolean {
  const patterns = rule.onJobFailureMessagePatterns.map(compile);
  const allows = (list: readonly string[], value: string): boolean => list.length === 0 || list.includes(value);
  // Upstream's webhook refuses our own reasons, so a pattern can single one out too.
  const textsOf = ({ reason, message }: FailedJob): string[] =>
    OWN_REASONS.includes(reason) ? [message, reason] : [message];
  return (job) =>
    allows(rule.targetReplicatedJobs, job.role) &&
    [job.reason, ...(job.alsoReasons ?? [])].some((reason) => allows(rule.onJobFailureReasons, reason)) &&
    (patterns.length === 0 || patterns.some((pattern) => textsOf(job).some((text) => pattern?.matcher(text).find())));
}

/** A JobSet that was taken up in mid-run was never validated. A broken pattern of its matches nothing. */
function compile(pattern: string): RE2JS | undefined {
  try {
    return RE2JS.compile(pattern);
  } catch {
    return undefined;
  }
}
