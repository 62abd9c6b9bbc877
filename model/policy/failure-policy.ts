import { RE2JS } from 're2js';
import type { FailureAction, Rule, Spec } from '../api/types.js';
import { OWN_REASONS } from '../detectors/symptom.js';
import type { PodCause } from '../pods/suspects.js';
import type { JobFailure, JobRef } from '../state/job-view.js';

/** A rule may name `alsoReason` in place of `reason`. `known` is what the pods need not be asked for. */
export type FailedJob = JobRef & JobFailure & Readonly<{ alsoReason?: string; known?: PodCause }>;

export type FailureReason = 'FailedJobs' | 'ReachedMaxRestarts' | 'FailJobSetFailurePolicyAction';

type Consequence = { kind: 'fail'; reason: FailureReason } | { kind: 'restartAll' | 'restartJob'; counted: boolean };

export type Verdict = Consequence & { culprit: FailedJob; action: FailureAction; rule?: string };

/** The first rule that matches any failed Job wins, and the earliest such Job is the culprit. */
export function judgeFailure(
  policy: Spec['failurePolicy'],
  failed: readonly FailedJob[],
  restartsUsed: number,
): Verdict | undefined {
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
    [job.reason, job.alsoReason ?? job.reason].some((reason) => allows(rule.onJobFailureReasons, reason)) &&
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
