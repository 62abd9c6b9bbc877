/** Reads the end of a container's log, and what that says of a failure. */
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { KubeError } from '../kube/errors.js';
import { stampedLines } from '../kube/log.js';
import { pods } from '../model/api/resources.js';
import { STARTING_IN_PLACE } from '../model/pods/agent-annotations.js';
import { type ErrorLines, errorLinesOf, type LogEntry } from '../model/pods/error-lines.js';
import { containersOf } from '../model/pods/pod-view.js';
import type { Suspect } from '../model/pods/suspects.js';
import { runsAgent } from '../model/render/agent.js';
import type { KeptLog } from '../model/state/evidence.js';
import { clip } from '../model/text.js';
import { END_OF_STACKS, type Stack, STACK_LINE, stackIn } from '../model/verdict/stacks.js';
import type { Witness } from '../model/verdict/witness.js';
import type { Task } from './context.js';
import type { FencedTask } from './fence.js';
import { eventsOf } from './pods.js';

/** A log comes from a node, which may be dead. At the end of a JobSet no restart is waiting. */
const WAIT_MS = { restart: 3000, end: 10_000 };
const STACKS_POLL_MS = 200;
const LINES_READ = 1000;
/** Of the culprit, and of the next two. */
const KEPT = [
  { lines: 500, bytes: 64 * 1024 },
  { lines: 50, bytes: 4096 },
  { lines: 50, bytes: 4096 },
];
/** What stopping a healthy rank makes it or its loaders print. */
const STOPPED = /Terminated|SIGTERM|signal 15/;

export type Heard = Omit<Suspect, 'witness'> & { witness: Witness; log: LogEntry[]; stacks: Stack[] };

interface Wanted {
  probe?: boolean;
  /** Wait for the agent's. */
  stacks?: boolean;
  /** A pod that has not failed may have survived an earlier error, and a later one may be our doing. */
  errorsWithin?: [from: number, until: number];
}

export async function listenTo(fenced: FencedTask, suspect: Suspect, wanted: Wanted): Promise<Heard> {
  const { pod, witness } = suspect;
  const keepLogs = fenced.view.options.keepLogs !== 'off';
  const waitMs = fenced.view.finished ? WAIT_MS.end : WAIT_MS.restart;
  const runsOn = witness.fate === 'running' || witness.fate === 'stopped';
  const awaitsStacks = wanted.stacks && witness.fate === 'running' && runsAgent(pod.spec);
  const address = {
    namespace: pod.metadata.namespace,
    pod: witness.pod,
    container: witness.container,
    previous: suspect.previous,
  };
  const [{ log: whole = [], unanswered } = {}, probe] = await Promise.all([
    keepLogs && witness.fate !== 'waiting'
      ? (awaitsStacks ? readWithStacks : readLog)(fenced, address, waitMs)
      : undefined,
    wanted.probe ? failedProbe(fenced, suspect, waitMs) : undefined,
  ]);
  const log = whole.filter(({ text }) => !text.includes(STACK_LINE) && !text.includes(END_OF_STACKS));
  const [from, until] = wanted.errorsWithin ?? [Infinity, 0];
  const said = log.length > 0 ? errorLinesOf(log) : undefined;
  const { failedAt = 0, error = '' } = said ?? {};
  const isOwn = runsOn ? failedAt >= from && failedAt <= until && !STOPPED.test(error) : Boolean(error);
  const words = said && wordsOf(said, isOwn);
  const told: Witness = {
    ...witness,
    ...words,
    ...(runsOn && words?.log === 'own' && { at: failedAt }),
    ...(!said && unanswered === false && { log: 'nothing' }),
    ...(unanswered && pod.status?.phase !== 'Failed' && { log: 'unanswered' }),
    // A probe's Event quotes what it printed.
    podMessage: witness.podMessage ?? (keepLogs ? probe : probe?.replace(/( probe \w+).*/s, '$1')),
  };
  return { ...suspect, witness: told, log, stacks: whole.flatMap(({ text }) => stackIn(text) ?? []) };
}

export function wordsOf(said: ErrorLines, isOwn: boolean): Partial<Witness> {
  const { lastLines, error, peerFailed, timedOut, hasSilentRank, silentSince } = said;
  const ofPeer = hasSilentRank ? timedOut && 'partlySilent' : peerFailed && (timedOut ? 'timedOut' : 'lostPeer');
  const log = ofPeer ?? (isOwn ? 'own' : 'nothing');
  return { log, lastLines, error: log === 'nothing' ? undefined : error, silentSince };
}

type Address = Readonly<{ namespace: string; pod: string; container?: string; previous?: boolean }>;

/** `unanswered` is false if the log was read to its end, and true if its node gave no answer. */
type Read = { log: LogEntry[]; unanswered?: boolean };

export async function readLog(
  { kube }: Pick<Task, 'kube'>,
  { namespace, pod: name, container, previous }: Address,
  waitMs: number,
): Promise<Read> {
  if (!container) return { log: [] };
  const query = { container, previous, timestamps: true, tailLines: LINES_READ };
  const log: LogEntry[] = [];
  let unanswered: boolean | undefined = false;
  try {
    const stream = await kube.stream(
      pods,
      { namespace, name, subresource: 'log' },
      { query, signal: AbortSignal.timeout(waitMs), tries: 1 },
    );
    for await (const { time, text } of stampedLines(stream.setEncoding('utf8'))) {
      // A progress bar redraws its line after a carriage return, and only its last state is of interest.
      log.push({ time, text: stripVTControlCharacters(clip(text.slice(text.lastIndexOf('\r') + 1), 4000)) });
    }
  } catch (error) {
    // What came in time is better than nothing.
    const isRefusal = error instanceof KubeError && error.code >= 400 && error.code < 500;
    unanswered = (log.length === 0 && !isRefusal) || undefined;
  }
  // What an earlier attempt wrote in the same container is no cause of this one's failure.
  const start = log.findLastIndex(({ text }) => text.includes(`jobset agent: ${STARTING_IN_PLACE}`)) + 1;
  return { log: log.slice(start, log.findLastIndex(({ text }) => text.trim()) + 1), unanswered };
}

async function readWithStacks(task: Task, address: Address, waitMs: number): Promise<Read> {
  const until = performance.now() + waitMs;
  let last = await readLog(task, address, waitMs);
  while (
    last.unanswered === false &&
    !last.log.some(({ text }) => text.includes(END_OF_STACKS)) &&
    performance.now() < until
  ) {
    await sleep(STACKS_POLL_MS);
    const next = await readLog(task, address, waitMs);
    if (next.unanswered !== false) break;
    last = next;
  }
  return last;
}

/** That a probe had the container killed shows in Events alone. */
async function failedProbe(
  task: Task,
  { pod, witness: { container } }: Suspect,
  waitMs: number,
): Promise<string | undefined> {
  const { livenessProbe, startupProbe } = pod.spec.containers.find(({ name }) => name === container) ?? {};
  const events = (livenessProbe ?? startupProbe) ? await eventsOf(task, pod.metadata, waitMs) : [];
  const own = events.filter(({ involvedObject }) => involvedObject.fieldPath?.endsWith(`{${container}}`));
  const probe = own.findLast(
    ({ reason, message = '' }) => reason === 'Unhealthy' && /^(Liveness|Startup)/.test(message),
  );
  // The kubelet's Event for the kill names the probe only if the pod goes on.
  const wasKilled = !pod.metadata.deletionTimestamp && own.some(({ reason }) => reason === 'Killing');
  return wasKilled && probe?.message ? clip(`killed: ${probe.message.trim()}`, 500) : undefined;
}

/** Of the first few. */
export function keptLogsOf(heard: readonly Heard[]): KeptLog[] {
  return heard.slice(0, KEPT.length).map(({ pod, log, witness: { role, jobIndex: index, container = '' } }, i) => {
    const lines: KeptLog['lines'] = [];
    let bytes = 0;
    for (const { time, text } of log.slice(-KEPT[i]!.lines).reverse()) {
      if (bytes >= KEPT[i]!.bytes) break;
      bytes += Buffer.byteLength(text) + 1;
      lines.unshift([time, text]);
    }
    const { restartCount = 0 } = containersOf(pod).find(({ name }) => name === container) ?? {};
    return { role, index, pod: pod.metadata.name, container, restartCount, lines };
  });
}
