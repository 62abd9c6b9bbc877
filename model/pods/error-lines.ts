/** Picks the lines that tell why a program failed out of the end of its log. */
import { clip } from '../text.js';
import { type Finding, type Kind, kindOf, messageOf, TIMEOUT } from './findings.js';
import { type Line, linesOf, type LogEntry } from './log-lines.js';
import { torchrunReportIn, type Worker } from './torchrun-report.js';
import { tracebacksIn } from './tracebacks.js';

export type { LogEntry };

export type ErrorLines = Readonly<{
  lastLines: string[];
  /** The one line to show where there is room for no more. */
  error?: string;
  /** The error says that another rank went away or fell silent. */
  peerFailed?: true;
  /** It is of the second kind; and a process under the same launcher said nothing. */
  timedOut?: true;
  hasSilentRank?: true;
  /** When the program failed by itself, if the error shows that and not merely that it logged one. */
  failedAt?: number;
  /** After a timeout: when the program last wrote before it. */
  silentSince?: number;
}>;

const TAIL = { lines: 10, length: 200 };
const ERROR_LENGTH = 400;
/** An error further than this from the end was survived. NCCL's watchdog waits a minute before it aborts. */
const RECENT_MS = 120_000;
/** torchrun's own complaint that a worker failed, or that it was told to stop. */
const LAUNCHER = /ChildFailedError|SignalException/;
/** The kinds run from the one that explains least to the one that explains most. */
const MERIT: Kind[] = ['echo', 'logged', 'symptom', 'peer', 'killed', 'own'];

/** What begins an error that is no Python traceback, how many lines after it belong to it, and its usual kind. */
const MARKS: [RegExp, number, Kind][] = [
  [/^thread '.*panicked at |^terminate called after throwing/, 1, 'symptom'],
  [/CUDA (error|out of memory|failure)|cudaError[A-Z]|CU(BLAS|DNN)_STATUS_(?!SUCCESS)|uncorrectable ECC/, 0, 'own'],
  [/Memory access fault by GPU|HIP (error|out of memory)|HSA_STATUS_ERROR/, 0, 'own'],
  [/NCCL (WARN|error)|nccl[A-Z]\w{1,30}Error|Watchdog caught collective/, 0, 'symptom'],
  [/(Xla|Jax)RuntimeError|RESOURCE_EXHAUSTED|^F\d{4} [\d:.]+ |: F \S+:\d+\] /, 0, 'symptom'],
  [/^(panic|fatal error|Fatal Python error): |^Exception in thread "/, 5, 'symptom'],
  [
    /Horovod has been shut down|set to ERROR in coordination service|dump signal due to a collective timeout/,
    0,
    'symptom',
  ],
  [/Segmentation fault|Bus error|Illegal instruction|Floating point exception|^LLVM ERROR: /, 0, 'symptom'],
  [/\b(free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): |double free or corruption/, 0, 'symptom'],
  [/ failed \(exitcode: -(7|9|11)\) local_rank: /, 0, 'killed'],
  [/exits with return code|exited on signal \d|oom[-_]kill event|^srun: error: |\(core dumped\)/, 0, 'echo'],
  [/^[\w.]+(Error|Exception): |\b(CRITICAL|FATAL)\b|\bERROR\b.{0,200}(Error|Exception): /, 0, 'logged'],
  [/^\S+: error: |undefined symbol: |error while loading shared libraries/, 0, 'logged'],
];

function marksIn(lines: readonly Line[]): Finding[] {
  return lines.flatMap((line, start) => {
    const [, more, usual] = MARKS.find(([mark]) => mark.test(line.body)) ?? [];
    if (more === undefined || !usual) return [];
    const following = lines.slice(start + 1, start + 1 + (more || 4));
    const { detail, error } =
      more === 0
        ? messageOf(line, following)
        : {
            detail: following.filter(({ body }) => body.trim()),
            error: `${line.body} ${(more === 1 && following[0]?.body.trim()) || ''}`.trim(),
          };
    const shown = [line, ...detail].map(({ text }) => text);
    const kind = kindOf(error, shown, usual);
    return { start, end: start + (more || detail.length), lines: shown, error, kind, rank: line.rank };
  });
}

function findingsIn(lines: readonly Line[]): Finding[] {
  const tracebacks = tracebacksIn(lines);
  // A traceback has been judged as a whole, so a line of it is no finding of its own.
  const isPart = ({ start: at, rank }: Finding): boolean =>
    tracebacks.some((each) => each.start <= at && at <= each.end && each.rank === rank);
  return [...tracebacks, ...marksIn(lines).filter((each) => !isPart(each))]
    .filter(({ error }) => !LAUNCHER.test(error))
    .sort((a, b) => a.start - b.start);
}

/** A rank that hangs says nothing, so torchrun names one that waited for it as the root cause and stops the other. */
function silentRanks(others: readonly Worker[], found: readonly Finding[], timedOut: boolean): Worker[] {
  // A rank aborts when its own wait runs out, and torchrun sends SIGTERM to healthy ranks after any failure.
  const isSuspect = ({ signal }: Worker): boolean =>
    !!signal && signal !== 'SIGABRT' && (timedOut || signal !== 'SIGTERM');
  return others.filter((worker) => isSuspect(worker) && !found.some(({ rank }) => rank === worker.rank));
}

export function errorLinesOf(log: readonly LogEntry[]): ErrorLines {
  const lines = linesOf(log);
  const timeAt = (index: number): number => lines.at(index)?.at ?? NaN;
  const recent = findingsIn(lines).filter(({ end }) => !(timeAt(-1) - timeAt(end) > RECENT_MS));
  const { root, others } = torchrunReportIn(lines);
  const rootLine = root && `torchrun: rank ${root.rank} failed first, with ${root.signal ?? `exit code ${root.code}`}`;
  // The other ranks of a worker that was killed have errors, and it has none.
  const candidates =
    root?.signal && root.signal !== 'SIGABRT'
      ? recent.filter(({ kind, rank = root.rank }) => ['own', 'symptom'].includes(kind) && rank === root.rank)
      : recent;
  const merit = ({ kind, isTraceback, rank }: Finding): number =>
    4 * MERIT.indexOf(kind) + 2 * Number(isTraceback ?? false) + Number(rank === root?.rank);
  const best = candidates.toSorted((a, b) => merit(a) - merit(b)).at(-1);

  const tail = lines.slice(-TAIL.lines).map(({ text }) => clip(text, TAIL.length));
  if (!best)
    return rootLine
      ? { lastLines: [clip(rootLine, ERROR_LENGTH)], error: rootLine, failedAt: timeAt(-1) || undefined }
      : { lastLines: tail };
  // An error that is not at the end may have been survived, so the end is shown too.
  const rest = lines.length - 1 - best.end;
  const ending = rootLine
    ? [rootLine]
    : [...(rest > 3 ? ['…'] : []), ...(rest > 0 ? tail.slice(-Math.min(rest, 3)) : [])];
  const timedOut = best.lines.some((line) => TIMEOUT.test(line));
  const silent = best.kind === 'peer' ? silentRanks(others, recent, timedOut) : [];
  const named = silent.map(({ rank, signal }) => `rank ${rank} (${signal})`).join(', ');
  if (named) ending.push(`torchrun: ended with no error of its own, and may be the cause: ${named}`);
  const firstAt = recent.find(({ kind }) => kind !== 'logged')?.start ?? 0;
  return {
    lastLines: [...best.lines, ...ending].map((line) => clip(line, ERROR_LENGTH)),
    error: clip(best.error, ERROR_LENGTH),
    peerFailed: (best.kind === 'peer' && !named) || undefined,
    timedOut: (best.kind === 'peer' && timedOut) || undefined,
    hasSilentRank: named ? true : undefined,
    failedAt: (['own', 'killed'].includes(best.kind) && timeAt(best.start)) || undefined,
    silentSince: (timedOut && firstAt > 0 && timeAt(firstAt - 1)) || undefined,
  };
}
