/** Picks the lines that tell why a program failed out of the end of its log. */
import { clip } from '../text.js';

export type LogEntry = Readonly<{ time: string; text: string }>;

export type ErrorLines = Readonly<{
  lastLines: string[];
  /** The one line to show where there is room for no more. */
  error?: string;
  /** The error says that another rank went away or fell silent. */
  peerFailed?: true;
  /** After a timeout: when the program last wrote before it. */
  silentSince?: number;
}>;

interface Finding {
  /** The indexes of its first line and its last. */
  start: number;
  end: number;
  lines: string[];
  error: string;
  /** As PyTorch writes it before each line. */
  rank?: string;
  isTraceback?: true;
}

const TAIL = { lines: 10, length: 200 };
const ERROR_LENGTH = 400;
const FRAME_LINES = 6;
/** An error further than this from the end was survived. NCCL's watchdog waits a minute before it aborts. */
const RECENT_MS = 120_000;

/** Such as `[rank3]: ` or torchrun's `[default0]:`. */
const PREFIX = /^(\[(?!rank)[a-z]+\d+\]:)?(\[rank\d+\]: ?)?/;
const EXCEPTION = /^[A-Za-z_][\w.]*(: |:$|(Error|Exception|Interrupt|Exit)$)/;
const CHAINED = /During handling of the above exception|The above exception was the direct cause/;
/** torchrun's own complaint that a worker failed, or that it was told to stop. */
const LAUNCHER = /ChildFailedError|SignalException/;
const TIMEOUT = /collective operation timeout|Timed out waiting \d+ms for|Barrier timed out|heartbeat timeout/i;
const LOST_PEER =
  /Connection (closed|reset) by (remote )?peer|ncclRemoteError|remote process exited|another task (died|has failed)|RendezvousConnectionError|Failed to recv, got 0 bytes/i;

/** What begins an error that is no Python traceback, and how many of the lines after it belong to it. */
const MARKS: [RegExp, number][] = [
  [/CUDA (error|out of memory|failure)|cudaError[A-Z]|CU(BLAS|DNN)_STATUS_(?!SUCCESS)|uncorrectable ECC/, 0],
  [/NCCL (WARN|error)|nccl[A-Z]\w+Error|Watchdog caught collective/, 0],
  [/(Xla|Jax)RuntimeError|RESOURCE_EXHAUSTED|^F\d{4} [\d:.]+ |: F \S+:\d+\] /, 0],
  [/^(panic|fatal error|Fatal Python error): |^Exception in thread "/, 5],
  [/^thread '.*' .*panicked at |^terminate called after throwing/, 1],
  [/Segmentation fault|Bus error/, 0],
];

const prefixOf = (line: string): string => PREFIX.exec(line)?.[0] ?? '';
const rankOf = (line: string): string | undefined => /\[rank(\d+)\]/.exec(prefixOf(line))?.[1];
const bodyOf = (line: string): string => line.slice(prefixOf(line).length);
const blamesPeer = ({ lines }: Finding): boolean => lines.some((line) => TIMEOUT.test(line) || LOST_PEER.test(line));

/** The ranks of one container write at once, so a traceback is made of the lines that have its prefix. */
function tracebackAt(lines: readonly string[], start: number, header: string): Finding | undefined {
  const frames: string[] = [];
  for (const [offset, line] of lines.slice(start + 1, start + 500).entries()) {
    const body = bodyOf(line);
    if (prefixOf(line) !== prefixOf(header) || /^\s*[~^]*\s*$/.test(body)) continue;
    if (/^\s/.test(body)) frames.push(line);
    if (frames.length === 0 || !EXCEPTION.test(body)) continue;
    const end = start + 1 + offset;
    const after = lines.slice(end + 1, end + 4);
    const detail = after.filter((each, i) =>
      [each, after[i - 1] ?? ''].some((text) => /nccl\w+Error|Last error:/.test(text)),
    );
    const shown = [header, ...frames.slice(-FRAME_LINES), line, ...detail];
    return { start, end: end + detail.length, lines: shown, error: body, rank: rankOf(header), isTraceback: true };
  }
  return undefined;
}

function findingsIn(lines: readonly string[]): Finding[] {
  const found: Finding[] = [];
  for (const [start, line] of lines.entries()) {
    if (line.endsWith('Traceback (most recent call last):') && !/^\s/.test(bodyOf(line))) {
      const traceback = tracebackAt(lines, start, line);
      const earlier = found.findLast(({ rank, isTraceback }) => isTraceback && rank === traceback?.rank);
      const link = lines.slice(earlier?.end ?? start, start).find((each) => CHAINED.test(each));
      const chain = earlier && link ? [lines[earlier.end] ?? '', link] : [];
      if (traceback) found.push({ ...traceback, lines: [...chain, ...traceback.lines] });
      continue;
    }
    const [, more] = MARKS.find(([mark]) => mark.test(bodyOf(line))) ?? [];
    if (more === undefined) continue;
    const shown = lines.slice(start, start + more + 1).filter((each) => each.trim());
    const error = shown.slice(0, more === 1 ? 2 : 1).map((each) => bodyOf(each).trim());
    found.push({ start, end: start + more, lines: shown, error: error.join(' '), rank: rankOf(line) });
  }
  return found.filter(({ error }) => !LAUNCHER.test(error));
}

/** The worker that torchrun's footer names, in one line. */
function rootCauseIn(lines: readonly string[]): { rank: string; line: string; signalled: boolean } | undefined {
  const at = lines.findLastIndex((line) => line.includes('Root Cause (first observed failure)'));
  const footer = lines.slice(at, at + 10).join('\n');
  const [, rank, code] = (at >= 0 && /rank\s*: (\d+).*\n.*exitcode\s*: (-?\d+)/.exec(footer)) || [];
  if (!rank) return undefined;
  const how = /Signal \d+ \((\w+)\)/.exec(footer)?.[1];
  const line = `torchrun: rank ${rank} failed first, with ${how ?? `exit code ${code}`}`;
  return { rank, line, signalled: how !== undefined && how !== 'SIGABRT' };
}

export function errorLinesOf(log: readonly LogEntry[]): ErrorLines {
  const lines = log.map(({ text }) => text.slice(0, 2000));
  const timeAt = (index: number): number => Date.parse(log.at(index)?.time ?? '');
  const recent = findingsIn(lines).filter(({ start }) => !(timeAt(-1) - timeAt(start) > RECENT_MS));
  const root = rootCauseIn(lines);
  // The other ranks of a worker that was killed have errors, and it has none.
  const candidates = root?.signalled
    ? recent.filter((each) => !blamesPeer(each) && (each.rank ?? root.rank) === root.rank)
    : recent;
  const merit = (each: Finding): number =>
    4 * Number(!blamesPeer(each) && (each.isTraceback ?? !recent.some(blamesPeer))) +
    2 * Number(each.isTraceback ?? blamesPeer(each)) +
    Number(each.rank === root?.rank);
  const best = candidates.toSorted((a, b) => merit(a) - merit(b)).at(-1);

  const tail = lines.slice(-TAIL.lines).map((line) => clip(line, TAIL.length));
  if (!best) return root ? { lastLines: [root.line], error: root.line } : { lastLines: tail };
  // An error that is not at the end may have been survived, so the end is shown too.
  const rest = lines.length - 1 - best.end;
  const ending = root ? [root.line] : [...(rest > 3 ? ['…'] : []), ...(rest > 0 ? tail.slice(-Math.min(rest, 3)) : [])];
  const firstAt = recent[0]?.start ?? 0;
  const timedOut = best.lines.some((line) => TIMEOUT.test(line)) && firstAt > 0;
  return {
    lastLines: [...best.lines.map((line) => clip(line, ERROR_LENGTH)), ...ending],
    error: clip(best.error, ERROR_LENGTH),
    peerFailed: blamesPeer(best) || undefined,
    silentSince: (timedOut && timeAt(firstAt - 1)) || undefined,
  };
}
