/** What the watcher concludes of a JobSet that looks out for hangs or lost nodes. Of a healthy one there is nothing. */
import type { Node } from '../api/kubernetes.js';
import type { Cause } from '../state/ledger.js';
import { compareNames } from '../text.js';
import type { PodView } from './pod-view.js';

/** `head` is how its log began. Another beginning means that the log was rotated, and lines were lost. */
export type ReadLog = Readonly<{ pod: string; container: string; head?: string }>;

/** `job` is the UID of the Job to fail, and `forMs` how long it has been so. A live read must bear it out. */
export type Symptom = Readonly<
  { job: string; pod: string; forMs: number; since: number } & (
    { reason: 'NoProgress'; logs: readonly ReadLog[]; inPlaceAttempt?: number } | { reason: 'NodeLost'; node: string }
  )
>;

/** `paused` is why a hang or a lost node would go unnoticed. */
export type Health = Readonly<{ symptom?: Symptom; paused?: Cause }>;

const MOST_LOGS_READ = 8;

/** The lowest ranks first, each role in its turn. */
export function podsToRead(pods: readonly PodView[], wanted: string | undefined): PodView[] {
  const running = pods.filter(({ phase, role }) => phase === 'Running' && (wanted ?? role) === role);
  const turns = new Map<string, number>();
  return running
    .sort((a, b) => compareNames(a.name, b.name))
    .map((pod) => ({ pod, turn: turns.set(pod.role, (turns.get(pod.role) ?? 0) + 1).get(pod.role) ?? 0 }))
    .sort((a, b) => a.turn - b.turn)
    .slice(0, MOST_LOGS_READ)
    .map(({ pod }) => pod);
}

export function isNodeReady({ status }: Node): boolean {
  return status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
}

/** So many nodes do not fail at once: more likely the control plane cannot hear them. */
export function isMassOutage(down: number, all: number): boolean {
  return down >= 3 && down > all / 2;
}
