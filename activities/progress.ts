/** Looks for progress in a container's log. The kubelet measures the window by its own clock, so no skew matters. */
import { text } from 'node:stream/consumers';
import { stripVTControlCharacters } from 'node:util';
import { KubeError } from '../kube/errors.js';
import { pods } from '../model/api/resources.js';
import type { ReadLog } from '../model/detectors/symptom.js';
import type { Task } from './context.js';
import { match } from './matching.js';

const SILENCE_MS = 10_000;
/** For one read of one log. */
export const MATCHING_MS = 5000;
/** And for one that is followed, this share of the time besides. */
export const FOLLOWING_SHARE = 0.25;
const LONGEST_LINE = 64 * 1024;

export type LogWindow = Readonly<{ namespace: string; pattern?: string; ms: number }>;

/**
 * `head` is the time of the log's first line. If that has changed, the log was `rotated`, and the lines that went may
 * have been progress. A window of Infinity is the whole log. Throws if the log cannot be read.
 */
export async function readProgress(
  { kube, call }: Task,
  { namespace, pattern = '', ms }: LogWindow,
  { pod: name, container, head: before }: ReadLog,
): Promise<{ matched: boolean; rotated: boolean; head: string }> {
  const open = (query: object) =>
    kube.stream(
      pods,
      { namespace, name, subresource: 'log' },
      { ...call, lane: `${call.lane}/logs`, timeoutMs: SILENCE_MS, query: { container, ...query } },
    );
  try {
    const recent = await open(ms < Infinity ? { sinceSeconds: Math.ceil(ms / 1000) } : {});
    const matched = await hasMatch(recent.setEncoding('utf8'), pattern);
    // Read last, so that a rotation during the first read shows too.
    const start = await text(await open({ timestamps: true, limitBytes: 200 }));
    const [head] = /^(\d{4}-\d\d-\d\dT\S+|$)/.exec(start) ?? [];
    // A kubelet that has lost the container says so in the body of a success.
    if (head === undefined) throw new Error(start);
    if (before && !head) throw new Error('it is empty, and had lines before');
    return { matched, rotated: Boolean(before) && head !== before, head };
  } catch (error) {
    call.signal?.throwIfAborted();
    const why = error instanceof KubeError ? error.explanation : (error as Error).message;
    throw new UnreadableLog(`the log of ${name} cannot be read: ${why}`);
  }
}

/** Reads on through rotations. Gives true at the first progress, and false if the stream ends or breaks before that. */
export function followProgress(
  { kube, call }: Task,
  { namespace, pattern = '' }: Omit<LogWindow, 'ms'>,
  { pod: name, container }: ReadLog,
  signal: AbortSignal,
): Promise<boolean> {
  const options = {
    signal,
    lane: `${call.lane}/logs`,
    timeoutMs: SILENCE_MS,
    query: { container, follow: true, tailLines: 0 },
  };
  return kube
    .stream(pods, { namespace, name, subresource: 'log' }, options)
    .then((stream) => hasMatch(stream.setEncoding('utf8'), pattern, FOLLOWING_SHARE))
    .catch(() => false);
}

export class UnreadableLog extends Error {}

/** A progress bar ends each state with a carriage return, or with nothing. Leaving the loop closes the stream. */
async function hasMatch(chunks: AsyncIterable<string>, pattern: string, share = 0): Promise<boolean> {
  const startedAt = performance.now();
  let [rest, spentMs] = ['', 0];
  for await (const chunk of chunks) {
    const lines = (rest + chunk).split(/[\r\n]/);
    // The pattern is written for what a terminal shows.
    const filled = lines.map((line) => stripVTControlCharacters(line)).filter(Boolean);
    const { found, ms } = pattern && filled.length > 0 ? await match(pattern, filled, 1) : { found: filled, ms: 0 };
    if (found.length > 0) return true;
    if ((spentMs += ms) > MATCHING_MS + share * (performance.now() - startedAt))
      throw new Error(`progress-pattern takes over ${MATCHING_MS / 1000} s on it`);
    rest = lines.at(-1)?.slice(-LONGEST_LINE) ?? '';
  }
  return false;
}
