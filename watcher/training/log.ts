/** Turns a container's log into readings, each with its time. */
import { stripVTControlCharacters } from 'node:util';
import { match } from '../../activities/matching.js';
import { FOLLOWING_SHARE, MATCHING_MS } from '../../activities/progress.js';
import { STAMP } from '../../kube/log.js';
import { STARTING_IN_PLACE } from '../../model/pods/agent-annotations.js';
import { KnownFormats, type Reading, readMatch } from '../../model/training/formats.js';

/** `restarts`: the agent has started the program again. */
export type Entry = Readonly<{ at: number; readings: Reading[]; restarts?: true }>;

type Line = Readonly<{ at: number; text: string }>;
type Wanted = Readonly<{ pattern?: string; trainerTotal?: number; after: number }>;

const LONGEST_LINE = 64 * 1024;
/** What has to be waited for so long is no backlog. */
const LIVE_MS = 200;

/**
 * A carriage return ends a line too. The kubelet gives a time only after a line feed, which a progress bar may never
 * write, so what comes later than the start of its line is dated by its arrival.
 */
async function* linesIn(chunks: AsyncIterable<string>, after: number): AsyncGenerator<Line[]> {
  // A log that is read on from within a line begins with no time.
  let [rest, at, startsLine, waitsSince] = ['', after ? after + 1 : NaN, true, performance.now()];
  const lineOf = (whole: string): Line => {
    const [stamp = ''] = (startsLine && STAMP.exec(whole)) || [];
    if (stamp) at = Date.parse(stamp.trim());
    // A kubelet that has lost the container says so in the body of a success.
    if (Number.isNaN(at) || whole.startsWith('unable to retrieve container logs')) throw new Error(whole.slice(0, 500));
    return { at, text: whole.slice(stamp.length) };
  };
  for await (const chunk of chunks) {
    if (at && performance.now() - waitsSince > LIVE_MS) at = Date.now();
    const parts = (rest + chunk).split(/([\r\n])/);
    rest = parts.pop()?.slice(0, LONGEST_LINE) ?? '';
    const lines: Line[] = [];
    for (let i = 0; i < parts.length; i += 2) {
      lines.push(lineOf(parts[i] ?? ''));
      startsLine = parts[i + 1] === '\n';
    }
    yield lines;
    waitsSince = performance.now();
  }
  if (rest) yield [lineOf(rest)];
}

/** Gives the lines from `after` on, a batch at a time. Throws if the pattern takes too long on them. */
export async function* entriesIn(
  chunks: AsyncIterable<string>,
  { pattern, trainerTotal, after }: Wanted,
): AsyncGenerator<Entry[]> {
  const startedAt = performance.now();
  let spentMs = 0;
  let formats = new KnownFormats(trainerTotal);
  for await (const batch of linesIn(chunks, after)) {
    const lines = batch.filter(({ at, text }) => text && at > after);
    // The pattern is written for what a terminal shows.
    const shown = lines.map(({ text }) => stripVTControlCharacters(text));
    const { found = [], ms = 0 } = pattern && lines.length > 0 ? await match(pattern, shown) : {};
    if ((spentMs += ms) > MATCHING_MS + FOLLOWING_SHARE * (performance.now() - startedAt))
      throw new Error('progress-pattern takes too long on it');
    const matched = new Map(found.map(({ line, groups }) => [line, groups]));
    yield lines.map(({ at, text }, i): Entry => {
      if (text.includes(`jobset agent: ${STARTING_IN_PLACE}`)) {
        formats = new KnownFormats(trainerTotal);
        return { at, readings: [], restarts: true };
      }
      const [line = '', groups] = [shown[i], matched.get(i)];
      if (groups && Object.keys(groups).length > 0) return { at, readings: [readMatch(line, groups)] };
      const readings = groups || !pattern ? formats.read(text, line) : [];
      return { at, readings: groups && readings.length === 0 ? [{}] : readings };
    });
  }
}
