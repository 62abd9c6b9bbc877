/** Weighs all that is known of a failure. The budget, the rules, the nodes' record and the messages read only this. */
import type { FaultKind } from '../api/report.js';
import { count, listSome } from '../text.js';
import { isNoEcho, nodeFaultIn, onlyLostPeer } from './signs.js';
import type { Witness } from './witness.js';

export type Evidence = Readonly<{
  /** Why and when the Job failed, by Kubernetes or by a detector. */
  reason: string;
  at: number;
  /** For a hang: since when there has been no progress. */
  began?: number;
  /** Those that failed come first, the likeliest at the front. */
  witnesses: readonly Witness[];
  /** No pod of their roles is missing from them. */
  complete?: true;
}>;

export type Verdict = Readonly<{
  kind: FaultKind;
  /** Absent where nothing points anywhere. */
  culprit?: Witness;
  /** Later evidence may yet point elsewhere. */
  likely?: true;
  /** What the failure rules are to see in place of the Job's reason. */
  reason?: 'NodeLost' | 'Disrupted';
  /** In a sentence, which quotes nothing that a container wrote. */
  why: string;
}>;

/** Kubernetes calls a node NotReady up to 55 s after it fell silent. */
const NOT_READY_MS = 65_000;
/** How long a rank may take to notice that another is gone. One that waits for a timeout takes longer. */
export const ECHO_MS = 30_000;
/** A failure that Kubernetes reports can follow from a pod that was deleted. These do not, or not at once. */
const TIMEOUTS = ['DeadlineExceeded', 'StartupTimeout', 'NoProgress', 'NodeLost'];

export function verdictOf(evidence: Evidence): Verdict {
  const failed = ownFailures(evidence);
  const disrupted = disruption(evidence, failed[0]);
  return (
    warnedNode(evidence) ??
    lostNode(evidence, failed[0], disrupted?.culprit) ??
    (evidence.reason === 'NoProgress' ? unstarted(evidence) : undefined) ??
    disrupted ??
    ownFailure(failed) ??
    unstarted(evidence) ??
    hungRank(evidence) ??
    nobody(evidence)
  );
}

/** The pods that failed, and neither for a peer nor because they were told to stop. */
export function ownFailures({ witnesses }: Evidence): Witness[] {
  return witnesses.filter((each) => {
    if (each.toldAt !== undefined && each.toldAt <= (each.at ?? Infinity) && each.fate !== 'crashedEarlier')
      return false;
    return ['running', 'waiting', 'stopped'].includes(each.fate) ? each.log === 'own' : !onlyLostPeer(each);
  });
}

function warnedNode({ witnesses }: Evidence): Verdict | undefined {
  const culprit = witnesses.find(({ nodeWarning }) => nodeWarning);
  return (
    culprit && {
      kind: 'node',
      culprit,
      why: `the node ${culprit.node} of ${culprit.pod} reported ${culprit.nodeWarning}`,
    }
  );
}

/** A node that is lost beside a failure or an eviction which cannot have followed from that is not the cause. */
function lostNode({ reason, at, witnesses }: Evidence, first?: Witness, told?: Witness): Verdict | undefined {
  // A node that did not answer when the Job failed was dead by then, however late Kubernetes says so.
  const isLost = ({ nodeLostAt, log, podReason }: Witness): boolean =>
    podReason === 'DeletionByPodGC' ||
    (nodeLostAt !== undefined && (log === 'unanswered' || nodeLostAt <= at + NOT_READY_MS));
  const culprit = told && isLost(told) ? told : witnesses.find(isLost);
  const isBeside = (told && told !== culprit) || (!told && first && first !== culprit && isNoEcho(first));
  // If the pods that failed are gone unheard, nothing ties their failure to the node.
  const isTied =
    TIMEOUTS.includes(reason) ||
    told !== undefined ||
    witnesses.some(({ fate }) => fate !== 'running' && fate !== 'waiting');
  if (!culprit || !isTied || reason === 'DeadlineExceeded' || (isBeside && reason !== 'NodeLost')) return undefined;
  return { kind: 'node', reason: 'NodeLost', culprit, why: `the node ${culprit.node} of ${culprit.pod} was lost` };
}

function disruption(evidence: Evidence, first: Witness | undefined): Verdict | undefined {
  const { reason, at, began = at, witnesses } = evidence;
  if (reason === 'DeadlineExceeded' || reason === 'StartupTimeout') return undefined;
  const failedAt = first?.fate === 'crashedEarlier' ? at : (first?.at ?? at);
  // The last progress is known to within a third of the timeout.
  const stoodStillAt = Math.min(
    failedAt,
    began - (at - began) / 3,
    ...witnesses.flatMap(({ silentSince }) => silentSince ?? []),
  );
  const cameFirst = ({ toldAt = Infinity, evicted, fate, at: endedAt = toldAt }: Witness): boolean => {
    // Our own deletes follow a timeout, maybe within the same whole second.
    if (toldAt > (evicted || !TIMEOUTS.includes(reason) ? failedAt : failedAt - 2000)) return false;
    // Its Job bore the loss, and so did the run if it went on.
    return fate !== 'replaced' || (!(first && isNoEcho(first)) && endedAt >= stoodStillAt - ECHO_MS);
  };
  const [culprit = witnesses.find(({ cutShort }) => cutShort && reason === 'Disrupted')] = witnesses
    .filter(cameFirst)
    .sort((a, b) => (a.toldAt ?? 0) - (b.toldAt ?? 0));
  if (!culprit) return undefined;
  const how = culprit.evicted ? `told to stop (${culprit.podReason})` : 'deleted';
  return { kind: 'disruption', reason: 'Disrupted', culprit, why: `${culprit.pod} was ${how} before any pod failed` };
}

function ownFailure(failed: readonly Witness[]): Verdict | undefined {
  const faulty = failed.filter(nodeFaultIn);
  const [atNode] = faulty;
  // What several nodes do at once is no fault of one of them.
  if (atNode && faulty.every(({ node }) => node === atNode.node)) {
    return { kind: 'node', culprit: atNode, why: `the node ${atNode.node} of ${atNode.pod} ${nodeFaultIn(atNode)}` };
  }
  const [culprit] = failed;
  if (!culprit) return undefined;
  const runsOn = culprit.fate === 'running' || culprit.fate === 'stopped';
  const why = `${culprit.pod} ${runsOn ? 'has an error of its own in its log' : 'was the first to fail by itself'}`;
  return { kind: 'program', culprit, likely: isNoEcho(culprit) ? undefined : true, why };
}

function unstarted({ reason, witnesses }: Evidence): Verdict | undefined {
  const waitedFor = (role: string): boolean =>
    reason === 'NoProgress' || witnesses.some((each) => each.role === role && onlyLostPeer(each));
  const culprit = witnesses.find(({ fate, role }) => fate === 'waiting' && waitedFor(role));
  return (
    culprit && {
      kind: 'hang',
      culprit,
      why: `${culprit.pod} has not started (${culprit.podReason}), and the others wait for it`,
    }
  );
}

function hungRank({ reason, witnesses, complete }: Evidence): Verdict | undefined {
  const timedOut = witnesses.filter(({ log }) => log === 'timedOut' || log === 'partlySilent');
  if (reason !== 'NoProgress' && timedOut.length === 0) return undefined;
  const stuck = witnesses.find((each) => each.stuck);
  if (stuck) return { kind: 'hang', culprit: stuck, why: `in ${stuck.pod}, ${stuck.stuck}` };

  // A pod that was not heard may be as silent.
  const quiet = witnesses.filter(
    ({ role, log }) => timedOut.some((each) => each.role === role) && log !== 'timedOut' && log !== 'lostPeer',
  );
  const [silent] = quiet;
  if (complete && quiet.length === 1 && (silent?.log === 'nothing' || silent?.log === 'partlySilent')) {
    const what = silent.log === 'nothing' ? silent.pod : `a process of ${silent.pod}`;
    return { kind: 'hang', culprit: silent, likely: true, why: `${what} stayed silent while its peers timed out` };
  }
  const [killed, ...more] = witnesses.filter((each) => each.killed);
  const hasPeers = witnesses.some((each) => each !== killed && each.role === killed?.role);
  if (!killed || more.length > 0 || !hasPeers || onlyLostPeer(killed)) return undefined;
  return { kind: 'hang', culprit: killed, likely: true, why: `${killed.pod} alone did not stop when it was told to` };
}

function nobody({ reason, witnesses }: Evidence): Verdict {
  const hangs = reason === 'NoProgress' || witnesses.some(({ log }) => log === 'timedOut' || log === 'partlySilent');
  return { kind: hangs ? 'hang' : 'unknown', likely: true, why: 'nothing points to any one pod' };
}

/** The verdict's sentence, and then what was seen of the other pods. */
export function evidenceLines({ witnesses }: Evidence, { culprit, why }: Verdict): string[] {
  const others = witnesses.filter((each) => each !== culprit);
  const line = (found: readonly Witness[], what: string): string[] =>
    found.length > 0
      ? [
          `${count(found.length, 'pod')} ${what}: ${listSome(
            found.map(({ pod, node }) => `${pod} on ${node}`),
            3,
          )}`,
        ]
      : [];
  return [
    why,
    ...line(others.filter(onlyLostPeer), 'only lost a peer, or timed out waiting for one'),
    ...line(
      others.filter(({ log }) => log === 'unanswered'),
      'could not be reached',
    ),
  ];
}
