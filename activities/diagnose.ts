/** Asks a failed Job's pods, and those that failed with them, what went wrong. It gives what it can learn in time. */
import { stripVTControlCharacters } from 'node:util';
import { gzipSync } from 'node:zlib';
import { orNothing } from '../kube/errors.js';
import { stampedLines } from '../kube/log.js';
import type { Pod } from '../model/api/kubernetes.js';
import { COMPLETION_INDEX, JOB_UID_LABEL, Label } from '../model/api/names.js';
import { pods } from '../model/api/resources.js';
import type { JobSetRef, Spec } from '../model/api/types.js';
import { STARTING_IN_PLACE } from '../model/pods/agent-annotations.js';
import { errorLinesOf, type LogEntry } from '../model/pods/error-lines.js';
import { containersOf } from '../model/pods/pod-view.js';
import { type Suspect, suspectsOf } from '../model/pods/suspects.js';
import type { Explanation, KeptLog } from '../model/state/evidence.js';
import type { Culprit } from '../model/state/state.js';
import { clip } from '../model/text.js';
import type { Task } from './context.js';
import { positionOf } from './old-pods.js';
import { eventsOf, listPods } from './pods.js';

const LOGS_READ = 8;
const LINES_READ = 1000;
/** Of the culprit, and of the next two. */
const KEPT = [
  { lines: 500, bytes: 64 * 1024 },
  { lines: 50, bytes: 4096 },
  { lines: 50, bytes: 4096 },
];

export async function findSuspects(
  task: Task,
  jobSet: JobSetRef,
  { uid: jobUid, pod }: Pick<Culprit, 'uid' | 'pod'>,
  attempt?: number,
): Promise<Suspect[]> {
  const { namespace, uid } = jobSet;
  const list = async (labelSelector: string, more: object): Promise<Pod[]> =>
    (await orNothing(listPods(task, { namespace, labelSelector, ...more }))) ?? [];
  const failed = { fieldSelector: 'status.phase=Failed', cached: true };
  const listOwn = (cached: boolean): Promise<Pod[]> =>
    list(`${JOB_UID_LABEL}=${jobUid}`, { cached, fieldSelector: pod && `metadata.name=${pod}` });
  const [own, others] = await Promise.all([
    listOwn(true),
    attempt === undefined ? [] : list(`${Label.jobSetUid}=${uid},${Label.attempt}=${attempt}`, failed),
  ]);
  const suspects = suspectsOf(own, others);
  // The cache may be behind.
  const found = suspects.length > 0 ? suspects : suspectsOf(await listOwn(false), others);
  return found.slice(0, LOGS_READ);
}

interface Inquiry {
  spec: Spec;
  keepLogs: boolean;
  /** A log comes from a node, which may be dead. */
  waitMs: number;
}

export async function explain(task: Task, suspects: Suspect[], inquiry: Inquiry): Promise<Explanation> {
  const { spec, keepLogs, waitMs } = inquiry;
  const heard = await Promise.all(
    suspects.map(async (suspect, position) => {
      const [log, probe] = await Promise.all([
        keepLogs ? readLog(task, suspect, waitMs) : [],
        position === 0 ? failedProbe(task, suspect, waitMs) : undefined,
      ]);
      return { ...suspect, log, probe, said: log.length > 0 ? errorLinesOf(log) : undefined };
    }),
  );
  heard.sort((a, b) => Number(a.said?.peerFailed ?? false) - Number(b.said?.peerFailed ?? false));
  if (!heard[0]) return { cause: {} };

  const { pod, cause, at, probe, said: { silentSince, ...said } = {} } = heard[0];
  // The exit is rounded down to a whole second.
  const began = silentSince ?? at + 1000;
  const logs = heard
    .slice(0, KEPT.length)
    .flatMap((each, i) => (each.log.length > 0 ? kept(each, each.log, KEPT[i]!) : []));
  return {
    cause: {
      ...cause,
      rank: rankOf(pod, spec),
      // A probe's Event quotes what it printed.
      podMessage: cause.podMessage ?? (keepLogs ? probe : probe?.replace(/( probe \w+).*/s, '$1')),
      // A termination message can be the tail of the log.
      terminationMessage: keepLogs ? cause.terminationMessage : undefined,
      at: Number.isFinite(began) ? new Date(began).toISOString() : undefined,
      ...said,
    },
    logs: logs.length > 0 ? gzipSync(JSON.stringify(logs)).toString('base64') : undefined,
  };
}

export function rankOf(pod: Pod, { replicatedJobs }: Spec): number {
  const { role, index } = positionOf(pod);
  const { completions = 1 } = replicatedJobs.find(({ name }) => name === role)?.template.spec ?? {};
  return index * completions + Number(pod.metadata.labels?.[COMPLETION_INDEX] ?? 0);
}

async function readLog({ kube }: Task, { pod, cause, previous }: Suspect, waitMs: number): Promise<LogEntry[]> {
  const { container } = cause;
  if (!container) return [];
  const query = { container, previous, timestamps: true, tailLines: LINES_READ };
  const log: LogEntry[] = [];
  try {
    const address = { ...pod.metadata, subresource: 'log' };
    const stream = await kube.stream(pods, address, { query, signal: AbortSignal.timeout(waitMs) });
    for await (const { time, text } of stampedLines(stream.setEncoding('utf8'))) {
      // A progress bar redraws its line after a carriage return, and only its last state is of interest.
      log.push({ time, text: stripVTControlCharacters(clip(text.slice(text.lastIndexOf('\r') + 1), 4000)) });
    }
  } catch {
    // What came in time is better than nothing.
  }
  // What an earlier attempt wrote in the same container is no cause of this one's failure.
  const start = log.findLastIndex(({ text }) => text.includes(`jobset agent: ${STARTING_IN_PLACE}`)) + 1;
  return log.slice(start, log.findLastIndex(({ text }) => text.trim()) + 1);
}

/** That a probe had the container killed shows in Events alone. */
async function failedProbe(task: Task, { pod, cause }: Suspect, waitMs: number): Promise<string | undefined> {
  const { livenessProbe, startupProbe } = pod.spec.containers.find(({ name }) => name === cause.container) ?? {};
  const events = (livenessProbe ?? startupProbe) ? await eventsOf(task, pod.metadata, waitMs) : [];
  const own = events.filter(({ involvedObject }) => involvedObject.fieldPath?.endsWith(`{${cause.container}}`));
  const probe = own.findLast(
    ({ reason, message = '' }) => reason === 'Unhealthy' && /^(Liveness|Startup)/.test(message),
  );
  // The kubelet's Event for the kill names the probe only if the pod goes on.
  const wasKilled = !pod.metadata.deletionTimestamp && own.some(({ reason }) => reason === 'Killing');
  return wasKilled && probe?.message ? clip(`killed: ${probe.message.trim()}`, 500) : undefined;
}

function kept({ pod, cause: { container = '' } }: Suspect, log: LogEntry[], most: (typeof KEPT)[number]): KeptLog {
  const lines: KeptLog['lines'] = [];
  let bytes = 0;
  for (const { time, text } of log.slice(-most.lines).reverse()) {
    if (bytes >= most.bytes) break;
    bytes += Buffer.byteLength(text) + 1;
    lines.unshift([time, text]);
  }
  const { restartCount = 0 } = containersOf(pod).find(({ name }) => name === container) ?? {};
  return { ...positionOf(pod), pod: pod.metadata.name, container, restartCount, lines };
}
