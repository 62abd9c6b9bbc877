/** Puts the verdict on record, and has the rule, the budget and the node's record follow it, also when it changes. */
import { jobName } from '../api/names.js';
import type { FailureCause } from '../api/report.js';
import type { Spec } from '../api/types.js';
import { same } from '../digest.js';
import { withEntry } from '../state/attempts.js';
import { announce, note, withDecided } from '../state/decided.js';
import { bookLoss, withoutOutput } from '../state/evidence.js';
import { recounted } from '../state/ledger.js';
import type { Desired, State } from '../state/state.js';
import type { Inquiry } from '../verdict/inquiry.js';
import { onlyLostPeer } from '../verdict/signs.js';
import { evidenceLines, type Verdict, verdictOf } from '../verdict/verdict.js';
import { rankOf, type Witness } from '../verdict/witness.js';
import { blameNode } from './bad-nodes.js';
import { type FailedJob, judgeByReason, type Ruling } from './failure-policy.js';
import { failurePolicyOf } from '../api/unattended.js';

/** The reasons by which a rule may know a pod that was evicted. Its Job would have failed with the second. */
export function reasonsOfEviction(
  { role, evicted }: Pick<Witness, 'role' | 'evicted'>,
  { replicatedJobs }: Spec,
): string[] {
  const { podFailurePolicy } = replicatedJobs.find(({ name }) => name === role)?.template.spec ?? {};
  const failsJob = podFailurePolicy?.rules.some(
    ({ action, onPodConditions = [] }) =>
      action === 'FailJob' && onPodConditions.some(({ type }) => type === 'DisruptionTarget'),
  );
  return evicted ? ['Disrupted', ...(failsJob ? ['PodFailurePolicy'] : [])] : [];
}

/** What a rule that names the verdict's reason says. Without one, the decision for the Job's own reason stands. */
export function rulingOn(
  { job, at, reason: given }: Inquiry,
  verdict: Verdict,
  desired: Desired,
  used: number,
): Ruling | undefined {
  const { reason, culprit, why } = verdict;
  if (!reason || !culprit || reason === given) return undefined;
  const failed: FailedJob = {
    ...job,
    role: culprit.role,
    reason,
    message: why,
    at,
    alsoReasons: reasonsOfEviction(culprit, desired.spec),
  };
  return judgeByReason(failurePolicyOf(desired), failed, used);
}

export function applyVerdict(before: State, now: number): State {
  const { inquiry, attempts, ledger } = before.decided;
  const entry = attempts.findLast(({ startedAt }) => startedAt === inquiry?.decision?.startedAt);
  if (!inquiry?.decision || !entry?.cause) return before;
  const { budget } = inquiry.decision;
  const verdict = verdictOf(inquiry);
  // A restart that has begun is not made into another kind. Where the kind depends on the cause, the decision waits.
  const ruling = budget && rulingOn(inquiry, verdict, before.desired, -Infinity);
  const { action, rule } =
    ruling?.kind === (budget === 'job' ? 'restartJob' : 'restartAll') ? ruling : inquiry.decision.cause;
  const cause = { ...causeOf(before, inquiry, verdict), action, rule };
  const [began] = [entry.cause.at, cause.at].filter(Boolean).sort();
  if (same({ ...cause, at: began }, entry.cause)) return before;

  const counts = (each: FailureCause): number => Number(!each.action.endsWith('IgnoreMaxRestarts'));
  const next = budget ? recounted(ledger, budget, inquiry.job, counts(cause) - counts(entry.cause)) : ledger;
  let state = note(before, { ...next, lastFailure: withoutOutput(cause) });
  if (entry === attempts.at(-1))
    state = bookLoss(state, Date.parse(began ?? '') || now, Date.parse(entry.cause.at ?? '') || now, now);
  state = withDecided(state, { attempts: withEntry(attempts, { ...entry, cause: { ...cause, at: began } }) });
  const wasSaidOtherwise = entry.cause.action !== action || (entry.cause.kind && entry.cause.pod !== cause.pod);
  if (wasSaidOtherwise) {
    const message = `attempt ${entry.attempt}: ${verdict.why}; the action is ${action}`;
    state = announce(state, { type: 'Normal', reason: 'CauseCorrected', message }, now);
  }
  return blameNode(state, inquiry, verdict, now);
}

function causeOf({ ref, desired }: State, inquiry: Inquiry, verdict: Verdict): FailureCause {
  const { cause: first } = inquiry.decision!;
  const { kind, likely, culprit, reason = first.reason, why } = verdict;
  // With no culprit, the words of a pod still show where the run stood.
  const speaker = culprit ?? inquiry.witnesses.find(({ lastLines }) => lastLines);
  const silences = inquiry.witnesses.flatMap(({ silentSince }) => silentSince ?? []);
  // An exit is rounded down to a whole second.
  const began = Math.min(...silences, (culprit?.toldAt ?? culprit?.at ?? Infinity) + 1000);
  const isCorrected = reason !== first.reason && culprit;
  const { pod, node, container, exitCode, podReason, podMessage, terminationMessage, line } = culprit ?? {};
  return {
    ...first,
    ...(isCorrected && { job: jobName(ref.name, culprit.role, culprit.jobIndex), reason, message: why }),
    ...{
      kind,
      likely: culprit && likely,
      pod,
      rank: culprit && rankOf(culprit, desired.spec),
      node,
      container,
      exitCode,
    },
    ...{ podReason, podMessage, terminationMessage, line: kind === 'hang' ? line : undefined, stacks: inquiry.stacks },
    peerFailed: (!culprit && speaker && onlyLostPeer(speaker)) || undefined,
    error: speaker?.error,
    lastLines: speaker?.lastLines && [...speaker.lastLines],
    at: began < Infinity ? new Date(began).toISOString() : undefined,
    evidence: [
      ...evidenceLines(inquiry, verdict),
      ...(isCorrected ? [`as a result, ${first.job} failed with ${first.reason}`] : []),
    ],
  };
}
